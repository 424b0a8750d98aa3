import sys

import pytest

from tests.support.website import Website


@pytest.fixture(scope="module")
def site():
    with Website() as site:
        yield site


@pytest.fixture
def without_browser(monkeypatch):
    """As in an installation without the extra."""
    monkeypatch.setitem(sys.modules, "playwright", None)
