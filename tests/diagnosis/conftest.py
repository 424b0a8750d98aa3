import pytest

from tests.diagnosis.suppliers import Suppliers
from tests.diagnosis.watchlist import Watchlist


@pytest.fixture
def watchlist(crew, outside):
    return Watchlist(crew, outside)


@pytest.fixture
def suppliers(crew, outside):
    return Suppliers(crew, outside)
