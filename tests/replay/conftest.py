import pytest

from tests.api.conftest import api  # noqa: F401
from tests.support.briefings import Briefings


@pytest.fixture
def briefings(crew, outside):
    return Briefings(crew, outside)
