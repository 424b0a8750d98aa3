from apps.memory.models import Event, Version
from tests.support.outside import calls, says, tool
from tests.support.pages import MARKUP, OWNER, post, shows_as_text, sign_in_as_viewer

MEMORY = "/fleets/crew/memory/"
ENTRY = f"{MEMORY}entries/watch/acme"


def words(client, path):
    return " ".join(client.get(path).text.split())


def test_a_namespace_shows_its_policy_size_and_entries(office, client):
    office.apply(value=MARKUP)
    office.crew.run("scan")
    html = words(client, MEMORY)
    assert all(text in html for text in ("<strong>1</strong> of 10 entries", "For 30 d", ENTRY))
    assert shows_as_text(html)
    assert ENTRY not in words(client, f"{MEMORY}?prefix=Watch/")


def test_an_entry_shows_its_versions_their_diff_and_its_readers(office, client):
    first = office.crew.run("scan")
    office.apply(value="-59 +69")
    office.crew.run("scan")
    response = client.get(ENTRY)
    assert '<span class="added">+-59 +69' in response.text
    assert response.context["users"] == {"write": [("scan", 2)], "read": [("writer", 2)]}
    version = first.memory_writes.get()
    html = words(client, f"{ENTRY}?version={version.pk}")
    assert "-59 +69" not in html
    assert f"/traces/{first.trace_id}/spans/{version.span_id}/" in html


def test_a_key_that_was_never_written_shows_who_missed_it(office, client):
    office.crew.run("scan")
    response = client.get(f"{MEMORY}entries/watch/none")
    assert "Nothing was ever written" in response.text
    assert response.context["users"] == {"miss": [("writer", 1)]}


def test_evictions_denials_and_conflicts_give_their_reason(office, outside, client):
    blocks = [tool("memory_write", key=key, value=1) for key in ("watch/acme", "watch/b?#", "theirs/x")]
    role = outside.role("a", calls(*blocks, tool("memory_list", prefix="")), says("Ok."), memory={"write": ["watch"]})
    fleet = office.crew.apply({"a": role}, owner=OWNER, memory={"watch": {"max_entries": 1}})
    run = office.crew.run("a")
    Event.objects.create(fleet=fleet, op="conflict", key="watch/acme", run=run, other_run=run)
    assert "because the namespace was full:</strong> watch holds at most 1" in words(client, ENTRY)
    assert "watch/b%3F%23" in words(client, MEMORY)
    reasons = {
        "evict": "namespace was full",
        "denied": "may not write there",
        "conflict": "had not read",
        "read": "2 found",
    }
    for log, reason in reasons.items():
        html = words(client, f"{MEMORY}?log={log}")
        assert [text for text in reasons.values() if text in html] == [reason]


def test_the_owner_deletes_an_entry_and_its_page_stays(office, client):
    office.crew.run("scan")
    html = post(client, f"{MEMORY}delete/", ENTRY, key="watch/acme")
    assert all(text in html for text in (f"{OWNER} deleted this entry", "-49 +59"))
    assert not office.crew.fleet.memory_entries.exists()


def test_a_viewer_cannot_delete(office, client):
    office.crew.run("scan")
    sign_in_as_viewer(client, office.crew.fleet)
    assert "memory/delete/" not in client.get(ENTRY).text
    assert client.post(f"{MEMORY}delete/", {"key": "watch/acme"}).status_code == 403


def test_a_huge_value_is_cut_and_can_be_downloaded(office, client):
    office.crew.run("scan")
    Version.objects.update(value="x" * 5_000_000)
    assert max(len(client.get(path).text) for path in (MEMORY, ENTRY)) < 100_000
    assert len(client.get(f"{MEMORY}versions/{Version.objects.get().pk}/download/").content) == 5_000_000
