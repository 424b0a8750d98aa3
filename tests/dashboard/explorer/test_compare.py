from unittest.mock import Mock
from uuid import UUID

from apps.runs import creation
from tests.support.newsroom import texts
from tests.support.outside import calls, says, tool
from tests.support.watchlist import run_watchlist


def test_a_run_is_compared_with_its_roles_last_good_one(reader, crew, outside):
    good, _ = run_watchlist(crew, outside)
    worse, _ = run_watchlist(crew, outside, site_down=True, briefing="Written on broken input.")
    latest, writer = run_watchlist(crew, outside, site_down=True, note="\nBe brief.", briefing="Nothing.")
    url = f"/runs/{latest.id}/compare/"
    assert reader.link(url, f"scan {good.short_id}") == f"/runs/{good.id}/"
    text = reader.text(url)
    assert "+Be brief." in text
    assert "/globex HTTP 404 Compared withOK This runError Fails now" in text
    assert "Fails now" not in reader.text(url, **{"with": worse.id})
    assert "-Acme **raised** its price.+Nothing." in reader.text(f"/runs/{writer.id}/compare/")


def test_figures_and_settings_show_what_changed(reader, crew, outside):
    crew.apply({"a": outside.role("a", max_turns=5)})
    crew.run("a")
    crew.apply({"a": outside.role("a", max_turns=9)})
    run = crew.run("a")
    run.change(input_tokens=150, cost=None)
    text = reader.text(f"/runs/{run.id}/compare/")
    assert "max_turns59" in text
    assert "Input tokens100150 +50%" in text
    assert "price unknown" in text


def test_without_another_run_or_with_one_from_elsewhere_it_says_so(reader, crew, fleet, outside):
    run = crew.start("a")
    crew.slug = "other"
    crew.apply({"a": outside.role("a")})
    for wanted in (crew.run("a").id, "nonsense"):
        text = reader.text(f"/runs/{run.id}/compare/", **{"with": wanted})
        assert "This fleet has no run" in text
        assert "No good run to compare with" in text


def compared(reader, crew, outside, *runs):
    """Each run makes its calls in one reply. Gives each row's call and change."""
    tools, made = {"get_order": outside.http_tool("get_order", {"id": "string"})}, []
    for uses in runs:
        role = outside.role("a", calls(*uses), says("Done."), tools=["get_order"], memory={"write": ["notes"]})
        crew.apply({"a": role}, tools=tools)
        made.append(crew.run("a"))
    page = reader.client.get(f"/runs/{made[1].id}/compare/", {"with": made[0].id})
    return list(zip(texts(page, ".call-pair .call"), texts(page, ".call-pair td:last-child"), strict=True))


def orders(*ids):
    return [tool("get_order", id=each) for each in ids]


def test_the_same_calls_in_another_order_are_the_same(reader, crew, outside):
    note = tool("memory_write", key="notes/a", value=1)
    rows = compared(reader, crew, outside, [note, *orders("A1", "B2", "C3")], [*orders("C3", "A1", "B2"), note])
    assert rows[:3] == [(f'get_order {{"id": "{each}"}}', "Same") for each in ("C3", "A1", "B2")]
    assert len(rows) == 4


def test_calls_are_paired_only_by_their_input_or_their_subject(reader, crew, outside):
    old, new = (tool("memory_write", key="notes/a", value=value) for value in (1, 2))
    assert compared(reader, crew, outside, [*orders("A1", "A1", "B2"), old], [new, *orders("D4", "A1")]) == [
        ('memory_write notes/a − {"key": "notes/a", "value": 1} + {"key": "notes/a", "value": 2}', "Other input"),
        ('get_order {"id": "D4"}', "New"),
        ('get_order {"id": "A1"}', "Same"),
        ('get_order {"id": "A1"}', "Not made"),
        ('get_order {"id": "B2"}', "Not made"),
    ]


def test_the_other_run_is_named_by_the_start_of_its_id_or_by_a_link(reader, crew, fleet, monkeypatch):
    run, others = crew.start("a"), []
    for start in ("abcd1234", "abcd5678"):
        monkeypatch.setattr(creation, "uuid", Mock(uuid4=Mock(return_value=UUID(start.ljust(32, "0")))))
        others.append(crew.start("a"))
    url = f"/runs/{run.id}/compare/"
    for wanted in ("abcd5678", "ABCD5", f"https://fleetdash.example/runs/{others[1].id}/"):
        assert reader.link(url, "a abcd5678", **{"with": wanted}) == f"/runs/{others[1].id}/"
    assert "The ids of several runs begin with “abcd”" in reader.text(url, **{"with": "abcd"})
