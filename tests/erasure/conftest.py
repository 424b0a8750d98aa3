import pytest

from apps.background import batches
from apps.erasure import erasures, fleets, search_indexes
from tests.api.conftest import api  # noqa: F401


@pytest.fixture(autouse=True)
def _unhurried(monkeypatch):
    """A request has time for all of it, also on a busy machine."""
    for module in (batches, fleets, search_indexes):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
    for module in (erasures, fleets):
        monkeypatch.setattr(module, "SECONDS_IN_A_REQUEST", 25)


@pytest.fixture
def erase(api):  # noqa: F811
    def erase(text, **options):
        response = api("POST", "F/erasures", {"text": text, **options})
        assert (response.status_code, response.json().get("error")) == (200, None), response.json()
        return response.json()

    return erase
