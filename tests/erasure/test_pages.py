import pytest

from apps.accounts.models import AuditEntry
from apps.erasure import backlog, erasures
from apps.fleets.models import Fleet
from tests.erasure.database import columns_holding
from tests.erasure.shop import OWNER, SURNAME
from tests.support.pages import sign_in

TEXT = "<b>Quaxley</b>"
PAGE = "/fleets/crew/erasing/"


@pytest.fixture
def run(crew, outside, client):
    crew.apply({"clerk": outside.role("clerk")}, owner=OWNER)
    sign_in(client, OWNER)
    return crew.run("clerk", f"I am {TEXT}, hello.")


def test_an_owner_searches_exports_and_erases(run, client):
    path = client.post(PAGE, {"text": TEXT, "form_key": "first"})["Location"]
    assert SURNAME not in path.lower()
    assert "I am <mark>&lt;b&gt;Quaxley&lt;/b&gt;</mark>, hello." in client.get(path).text
    assert TEXT.encode() in client.get(f"{path}export/").getvalue()

    for key in ("second", "a stale tab"):
        page = client.post(f"{path}confirm/", {"form_key": key}, follow=True).text
        assert "Erased from" in page
        assert "Backups" in page
        assert SURNAME not in page.lower()
    assert columns_holding(SURNAME) == set()
    actions = AuditEntry.objects.filter(action__startswith="erasure").order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["erasure.search", "erasure.export", "erasure.erase"]
    assert client.get(f"{path}export/").status_code == 409
    assert "cannot be taken back" in client.post(f"{path}discard/", {"next": path}, follow=True).text


def test_a_long_search_shows_that_it_goes_on_and_cannot_be_confirmed_yet(run, client, monkeypatch):
    monkeypatch.setattr(erasures, "SECONDS_IN_A_REQUEST", 0)
    path = client.post(PAGE, {"text": TEXT})["Location"]
    page = client.post(f"{path}confirm/", {"next": path}, follow=True).text
    assert "has not ended yet" in page
    assert "so far" in page
    backlog.work_off()
    assert "records hold" in client.get(path).text
    assert "is discarded" in client.post(f"{path}discard/", follow=True).text
    assert client.get(path).status_code == 404


def test_a_short_text_is_refused_and_stays_in_the_form(run, client):
    response = client.post(PAGE, {"text": "Kim"})
    assert response.status_code == 400
    assert "at least 5" in response.text
    assert 'value="Kim"' in response.text


def test_a_chain_is_deleted_after_a_confirmation(run, client):
    path = f"/fleets/crew/traces/{run.trace_id}/delete/"
    assert path in client.get(f"/runs/{run.id}/").text
    assert "This deletes 1 run for good" in client.get(path).text
    assert "The chain is deleted." in client.post(path, follow=True).text
    assert client.get(f"/runs/{run.id}/").status_code == 404


def test_a_fleet_is_deleted_once_its_slug_is_typed(run, client):
    assert "Nothing was deleted" in client.post("/fleets/crew/delete/", {"slug": "crow"}).text
    assert Fleet.objects.get().archived_at is None
    assert "crew is deleted." in client.post("/fleets/crew/delete/", {"slug": "crew"}, follow=True).text
    assert not Fleet.objects.exists()
