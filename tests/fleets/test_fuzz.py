"""For a longer search: FUZZ_FILES=20000 pytest tests/fleets/test_fuzz.py --timeout 0"""

import os
from random import Random

import pytest

from apps.fleets.merge import differences
from apps.fleets.problems import InvalidDefinition
from apps.fleets.validation import parse_file
from apps.fleets.writer import to_yaml
from tests.fleets import mutations

FILES = int(os.environ.get("FUZZ_FILES", 120))


@pytest.mark.filterwarnings("ignore:Possible .* set:FutureWarning")  # re's remark on a valid pattern such as [[a]
def test_a_damaged_file_gives_a_fleet_that_exports_the_same_or_is_refused_by_line():
    for content in mutations.FILES:
        parse_file(content)
    read = 0
    for seed in range(FILES):
        print("seed", seed)
        try:
            spec = parse_file(mutations.mutated(Random(seed)))
        except InvalidDefinition as refusal:
            problems = refusal.problems
        else:
            problems, read = [], read + 1
            assert differences(spec, parse_file(to_yaml(spec.as_written()))) == []
        assert all(problem.line and len(str(problem).encode()) < 4000 for problem in problems)
    assert 0 < read < FILES
