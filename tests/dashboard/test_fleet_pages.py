"""What holds for each of the pages below a fleet's overview."""

from apps.engine import decisions
from apps.runs.states import Trigger
from tests.support.crew import TESTER, Crew, claim_next, drain
from tests.support.newsroom import texts
from tests.support.pages import MARKUP, queries, sign_in

QUERIES = {
    "queue": 21,
    "approvals": 12,
    "handoffs": 10,
    "handoff": 11,
    "contract": 12,
    "memory": 11,
    "memory log": 10,
    "memory entry": 14,
    "role": 23,
    "chat": 9,
    "conversations": 11,
    "conversation": 14,
    "knowledge": 12,
}


def fill(office, week):
    office.work(week)
    crew = office.crew
    decisions.decide(crew.run("billing").approvals.get(), approve=True, actor=TESTER)
    drain()
    for _ in range(2 * week):
        crew.start("writer", trigger=Trigger.CHAT, conversation="Prices")
    claim_next()


def test_more_rows_cost_no_more_queries(office, client):
    office.crew.run("scan")
    counts = []
    for week in (1, 2):
        fill(office, week)
        counts.append({name: queries(client, path) for name, path in office.pages().items()})
    assert counts[0] == counts[1] == QUERIES


def test_a_bad_filter_or_cursor_gets_a_message(office, client):
    office.work(1)
    pages = office.pages()
    filters = {
        "approvals": "cursor after",
        "handoffs": "cursor status",
        "contract": "cursor status edits",
        "memory": "cursor log",
        "memory entry": "cursor version v",
        "role": "period edits",
        "conversations": "cursor role",
        "conversation": "turn",
        "knowledge": "cursor collection",
    }
    for name, parameters in filters.items():
        for parameter in parameters.split():
            for value in ("\x00" + MARKUP, "9" * 30):
                html = client.get(pages[name].partition("?")[0], {parameter: value}).text
                assert "was left out" in html or "is not valid" in html, (name, parameter)
                assert MARKUP not in html
    for path in ("memory/?prefix=%00", "memory/?log=all&prefix=%00", "memory/entries/%00", "knowledge/?q=%00%22"):
        assert client.get(f"/fleets/crew/{path}").status_code == 200


def test_the_owner_of_another_fleet_sees_none_of_it(office, client):
    office.work(1)
    Crew("other").apply({"idle": {"prompt": "Wait."}}, owner="outsider@example.com")
    fleet = office.crew.fleet
    run = fleet.runs.filter(conversation__isnull=False).first()
    pages = office.pages()
    by_id = [
        pages["handoff"],
        pages["handoff"] + "download/",
        pages["conversation"],
        f"/fleets/crew/approvals/{fleet.approvals.get().id}/download/",
        f"/fleets/crew/memory/versions/{fleet.memory_entries.get().version_id}/download/",
        f"/runs/{run.id}/turn/download/",
        f"/runs/{run.id}/calls/{run.calls.first().pk}/",
    ]
    assert {client.get(path).status_code for path in by_id} == {200}
    sign_in(client, "outsider@example.com")
    paths = [*pages.values(), *by_id, *(path.replace("/crew/", "/other/") for path in by_id)]
    assert {client.get(path).status_code for path in paths} == {404}


def test_a_title_names_the_fleet_once(office, client):
    fill(office, 1)
    titles = {name: texts(client.get(path), "head title")[0] for name, path in office.pages().items()}
    assert {name: title for name, title in titles.items() if title.count("crew") != 1} == {}
