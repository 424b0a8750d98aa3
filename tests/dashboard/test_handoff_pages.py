from apps.dashboard.payload_tables import MAX_ROWS, tabulate
from apps.handoffs.models import Handoff
from tests.support.newsroom import texts
from tests.support.office import FIELDS, FINDING
from tests.support.pages import post, shows_as_text, sign_in_as_viewer


def handed_over(office, **keys):
    office.apply(**keys)
    handoff = office.crew.run("scan").handoffs.first()
    return handoff, f"/fleets/crew/handoffs/{handoff.id}/"


def test_a_payload_is_a_table_whose_storage_keys_lead_to_memory(office, client):
    handoff, page = handed_over(office)
    html = client.get(page).text
    assert 'href="/fleets/crew/memory/entries/watch/acme"' in html
    assert handoff.consumer_runs.get().short_id in html
    assert shows_as_text(html)
    assert "Deliver again" not in html


def test_wrong_missing_and_unknown_fields_are_marked_in_their_cells(office, client):
    _, page = handed_over(office, findings=[FINDING, {"kind": "news", "ref": "watch/acme", "mood": 1}])
    table = client.get(page).context["tables"][0]
    assert table.columns == ["domain", "kind", "ref", "mood"]
    marks = [[(cell.missing, bool(cell.errors)) for cell in cells] for _, cells in table.rows]
    assert marks[0] == [(False, False), (False, False), (False, False), (True, False)]
    assert marks[1] == [(True, True), (False, True), (False, False), (False, True)]


def test_a_long_list_is_cut_but_keeps_its_bad_rows_and_odd_shapes_get_a_cell():
    payload = {"rows": [{"a": 1}] * 500 + ["odd"], "rows_too": [], "inner": {"b": None}}
    errors = [{"field": "rows[500]", "message": "is not an object"}, {"field": "inner.b", "message": "is not text"}]
    fields, rows, empty = tabulate(payload, {"properties": {"rows": True}}, errors, str)
    assert fields.rows[0][1][0].errors == ["b is not text"]
    assert (len(rows.rows), rows.total, rows.rows[-1][1][0].errors) == (MAX_ROWS + 1, 501, ["is not an object"])
    assert (empty.rows, empty.total) == ([], 0)


def test_a_rejected_payload_is_delivered_again_once_the_contract_is_mended(office, client):
    handoff, page = handed_over(office, fields=FIELDS | {"severity": "integer"})
    assert all(text in client.get(page).text for text in ("Deliver again", "It fits v1", "findings[0].severity"))
    assert str(handoff.id) in client.get("/fleets/crew/handoffs/?status=rejected").text
    office.apply()
    assert "now fits its contract" in post(client, f"{page}deliver-again/", page)
    assert str(handoff.id) not in client.get("/fleets/crew/handoffs/?status=rejected").text


def test_a_held_payload_offers_release_to_those_who_may(office, client):
    _, page = handed_over(office, contract={"not_before": "0 9 * * 1"})
    assert all(text in client.get(page).text for text in ("It is held until", f"{page}release/"))
    sign_in_as_viewer(client, office.crew.fleet)
    assert "Release now" not in client.get(page).text


def test_a_contract_shows_each_edit_with_its_author(office, client):
    office.apply(fields=FIELDS | {"severity": "integer"})
    edit = client.get("/fleets/crew/contracts/news/").text.split('id="version-2"')[1].split("</details>")[0]
    assert "By a test" in edit
    assert "severity: integer" in edit.split('class="added"')[1]


def test_a_huge_payload_is_cut_and_can_be_downloaded(office, client):
    _, page = handed_over(office)
    Handoff.objects.update(payload={"findings": [FINDING | {"domain": "x" * 5_000_000}]})
    assert len(client.get(page).text) < 100_000
    assert len(client.get(f"{page}download/").json()["findings"][0]["domain"]) == 5_000_000


def test_an_empty_delivery_is_nowhere_plain_green(newsroom, crew, client):
    handoff = newsroom.bad_week().handoffs.get()
    assert texts(client.get("/fleets/crew/handoffs/"), "td .status:not([role])") == ["Delivered empty"] * 2
    assert texts(client.get(f"/fleets/crew/handoffs/{handoff.id}/"), "h1 .status") == ["Delivered empty"]
