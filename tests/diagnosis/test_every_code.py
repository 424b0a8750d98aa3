"""Each code, planted in a generated fleet among harmless noise, as the benchmark does it."""

import pytest

from apps.diagnosis.causes import Code
from benchmarks.diagnosis.cases import HEALTHY, play


@pytest.mark.parametrize("code", [*Code.values, HEALTHY])
def test_the_planted_fault_is_named_first(db, outside, code):
    result = play(code, "tests", outside)

    assert result.is_right, result
