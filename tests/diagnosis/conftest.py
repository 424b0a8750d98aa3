import pytest

from tests.diagnosis.watchlist import Watchlist


@pytest.fixture
def watchlist(crew, outside):
    return Watchlist(crew, outside)
