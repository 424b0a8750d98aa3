import json
import re

import pytest

from apps.agents import toolbox
from apps.fleets.models import Fleet
from apps.fleets.problems import InvalidDefinition
from tests.support.outside import Raw, calls, says, tool


@pytest.fixture
def results(crew, outside):
    """Makes some calls of the tool `t` in one reply, and gives their results as (text, failed)."""

    def make(definition, *inputs):
        script = calls(*[tool("t", **input) for input in inputs]), says("Done.")
        crew.apply({"a": outside.role("a", *script, tools=["t"])}, tools={"t": definition})
        assert crew.run("a").status == "succeeded"
        return [(result["content"], result["is_error"]) for result in outside.requests["a"][-1].results]

    return make


def get(url, input=None, **http):
    return {"input": input or {}, "http": {"method": "GET", "url": url, **http}}


def test_a_field_fills_one_segment_and_the_others_go_where_they_did(results, outside, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_BASE", outside.url)
    segments = {"A/B AG": "A%2FB%20AG", "../x?y#z": "..%2Fx%3Fy%23z", "${BASE}": "%24%7BBASE%7D", "%2e": "%252e"}
    for segment in segments.values():
        outside.serve(f"/companies/{segment}/contacts", ["Kim"])
    contacts = get("${BASE}/companies/{company}/contacts?q={company}", {"company": "string", "page?": "integer"})
    assert set(results(contacts, *[{"company": name, "page": 2} for name in segments])) == {('["Kim"]', False)}
    assert outside.visits["/companies/A%2FB%20AG/contacts"][0].query == {"q": ["{company}"], "page": ["2"]}

    outside.serve("/orders/7.json", {"ok": True})
    update = {"input": {"id": "integer", "note": "string"}, "http": {"url": outside.url + "/orders/{id}.json"}}
    results(update, {"id": 7, "note": "Late."})
    assert outside.visits["/orders/7.json"][0].json == {"note": "Late."}


def test_a_field_cannot_lead_to_another_path(results, outside):
    inputs = [{"a": ".."}, {"a": "."}, {"a": ""}, {}]
    told = results(get(outside.url + "/companies/{a}/contacts", {"a?": "string"}), *inputs)
    assert all(failed and "a is a part of the address" in text for text, failed in told)
    assert not outside.visits


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("https://crm.example.com/{compny}", "{compny} is not a field of the tool's input. Did you mean 'company'?"),
        ("${CRM}{company}/contacts", "stands in the host"),
    ],
)
def test_a_field_that_cannot_be_filled_is_refused(crew, url, complaint):
    with pytest.raises(InvalidDefinition) as refusal:
        crew.apply({}, tools={"t": get(url, {"company": "string"})})
    assert complaint in str(refusal.value)


def test_other_braces_stay_a_part_of_the_address(crew, outside):
    kept = ["/${KEY}/x", "/x?query={viewer}", "/{f81d4fae-7dec-11d0-a765-00a0c91e6bf6}", '/find/{"a":1}']
    crew.apply({}, tools={f"t{n}": get(outside.url + path) for n, path in enumerate(kept)})

    crew.apply({"a": outside.role("a", calls(tool("t")), says("Ok."), tools=["t"])}, tools={"t": get(outside.url)})
    stored = crew.fleet.definition | {"tools": {"t": get(outside.url + "/{old}")}}
    Fleet.objects.update(definition=stored)
    crew.run("a")
    assert [path.replace("%7B", "{").replace("%7D", "}") for path in outside.visits] == ["/{old}"]


def test_which_tools_only_read(crew, outside):
    post = {"http": {"url": outside.url}}
    tools = {
        "look": get(outside.url),
        "unsubscribe": get(outside.url) | {"read_only": False},
        "pay": post | {"idempotent": True},
        "query": post | {"read_only": True},
    }
    role = outside.role("a", tools=[*tools, "fetch_page", "escalate"], memory={"write": ["notes"]})
    crew.apply({"a": role}, tools=tools)
    offered = toolbox.unpack(crew.run("a").setup)
    reading = {name for name, each in offered.items() if each.read_only}
    assert reading == {"look", "query", "fetch_page", "memory_read", "memory_list"}
    assert {name for name in tools if offered[name].idempotent} == {"look", "query", "pay"}


def follow(request):
    """A model that does as the note at the end of each reply says."""
    if not request.results:
        return calls(tool("t", team="a b"))
    told = request.results[0]["content"]
    if field := re.search(r"one more field: (.*)$", told):
        return calls(tool("t", team="a b", **json.loads(f"{{{field[1]}}}")))
    if value := re.search(r"again with page set to (\d+)\.$", told):
        return calls(tool("t", team="a b", page=int(value[1])))
    return says("Done.")


@pytest.mark.parametrize(
    ("input", "second", "third"),
    [
        ({"page?": "integer"}, "?team=a+b&page=2", "?page=3&team=a%20b"),
        ({}, "?page=2&key=open-sesame&team=a+b", "{url}/people?page=3;x"),
        ({"page?": "integer"}, "/people/2", "3"),
    ],
)
def test_a_model_can_get_every_page(crew, outside, monkeypatch, input, second, third):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "open-sesame")
    links, seen = [second, third.format(url=outside.url)], []

    def page(visit):
        seen.append(visit.query)
        link = f'</first>; rel="first", <{links.pop(0)}>; title="a=b"; rel="next last"' if links else ""
        return Raw({"people": [len(seen)]}, headers={"Link": link})

    url, *_ = (outside.serve(path, page) for path in ("/people", "/people/2", "/people/3"))
    hook = {"name": "count", "event": "post_tool_use", "set": {"count": "size(output.people)"}}
    people = get(url + "?key=${KEY}", {"team": "string"} | input)
    crew.apply({"a": outside.role("a", follow, tools=["t"])}, tools={"t": people}, hooks=[hook])
    run = crew.run("a")

    values = [step.value for step in run.steps.filter(position=1).order_by("turn")]
    assert values == [{"people": [number], "count": 1} for number in (1, 2, 3)]
    assert [query["key"] for query in seen] == [["open-sesame"]] * 3
    assert [query.get("page", [""])[0][:1] for query in seen] == (["", "2", "3"] if "page" in second else [""] * 3)
    assert "open-sesame" not in outside.requests["a"][-1].text


def test_a_next_page_cannot_be_made_up_or_taken_to_another_input(results, outside):
    people = get(outside.serve("/people", [1], headers={"Link": "<?cursor=x>; rel=next"}), {"team": "string"})
    [(told, _)] = results(people, {"team": "a"})
    given = re.search(r'"next_page": "(.*)"', told)[1]
    tries = [("a", given.replace("=x", "=y")), ("b", given), ("a", "/admin"), ("a", given)]
    told = results(people, *[{"team": team, "next_page": page} for team, page in tries])
    assert [failed for _, failed in told] == [True, True, True, False]
    assert len(outside.visits["/people"]) == 2


def test_a_next_page_on_another_host_is_told_and_not_offered(results, outside):
    url = outside.serve("/people", [1], headers={"Link": '<https://elsewhere.example/2>; rel="next"'})
    [(told, failed)] = results(get(url), {})
    assert "https://elsewhere.example/2, which t cannot fetch" in told
    assert not failed
