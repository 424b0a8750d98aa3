"""What the model is told of a page."""

import re

import pytest

from apps.agents.tools.pages import MAX_SHOWN_CHARACTERS
from apps.core import clock
from apps.core.errors import Invalid
from apps.core.text import digest
from apps.fleets import definitions
from apps.memory.models import Snapshot
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool


def log(first, last):
    return "".join(f"<p>Entry number {n} of a very long log</p>" for n in range(first, last))


@pytest.fixture
def visit(crew, outside):
    """Serves a page, and gives each result of a run that reads it to its end."""

    def visit(html, name="watch_page", **source):
        url, results = outside.serve("/page", html), []

        def model(request):
            results.extend(result["content"] for result in request.results)
            if not results:
                return calls(tool(name, url=url))
            outside.serve("/page", "<p>Changed meanwhile</p>")
            cut = re.search(r"offset (\d+)\.$", results[-1])
            return calls(tool(name, url=url, offset=int(cut[1]))) if cut else says("Done.")

        crew.apply({"a": outside.role("a", model, tools=[name], sources=[{"url": f"{url}/", **source}])})
        crew.run("a")
        return results

    return visit


def joined(results):
    return "".join(re.search(r"<outside_data>\n(.*)\n</outside_data>", result, re.S)[1] for result in results)


def test_a_first_visit_returns_the_text_as_well(visit):
    [result] = visit("<p>Pro costs 49 €.</p><p id=ad>Offer</p>", ignore="#ad")
    assert "a baseline was saved" in result
    assert joined([result]) == "Pro costs 49 €."


def test_the_rest_of_a_long_page_can_be_fetched(visit):
    results = visit(log(0, 2000), "fetch_page")
    assert len(results) == 2
    assert len(joined(results[:1])) == MAX_SHOWN_CHARACTERS
    assert joined(results).splitlines() == [f"Entry number {n} of a very long log" for n in range(2000)]


def test_the_rest_of_a_long_change_can_be_fetched_and_is_not_reported_again(visit):
    visit(log(0, 1))
    added = [line for line in joined(visit(log(0, 2000))).splitlines() if line.startswith("+")]
    assert added == [f"+Entry number {n} of a very long log" for n in range(1, 2000)]
    assert "No changes" in visit(log(0, 2000))[0]


def test_a_wall_is_a_tool_error_and_leaves_the_baseline(visit):
    visit(log(0, 3))
    assert visit("<h1>Sign in</h1><input type=password>")[0].endswith(": sign-in wall")
    assert "No changes" in visit(log(0, 3))[0]


def test_what_is_left_of_a_page_that_collapsed_reaches_the_model(visit):
    visit(f"<h1>Log</h1>{log(0, 30)}")
    [error] = visit("<h1>Acme is joining Bolt</h1>")
    assert "most of its text is gone" in error
    assert joined([error]) == "Acme is joining Bolt"


def test_a_baseline_of_format_1_gives_no_false_change_and_is_replaced(visit, crew, outside):
    page = '<ul><li><i class="bi bi-%s"></i> SSO</ul>'
    role, url = crew.apply({"a": outside.role("a")}).roles.get(), f"{outside.url}/page"
    Snapshot.objects.create(role=role, url=url, url_digest=digest(url), text="SSO", published_at=clock.now())
    assert "No changes" in visit(page % "x")[0]
    assert "-✗ SSO\n+✓ SSO" in visit(page % "check")[0]


def test_sources_are_exported_as_they_were_written(db):
    file = "fleet: f\nroles:\n  a:\n    prompt: Go.\n    sources:\n      - https://a.example\n"
    file += "      - {url: https://b.example, select: main, render: true}\n"
    fleet = definitions.apply_file(file, actor=TESTER).fleet
    sources = ["https://a.example", {"url": "https://b.example", "select": "main", "render": True}]
    assert fleet.definition["roles"]["a"]["sources"] == sources
    assert not definitions.apply_file(definitions.export(fleet), actor=TESTER).changed


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [
        ([{"url": "https://a.example", "select": "p >"}], r"sources\[0\].select: 'p >' is not a CSS selector"),
        ([{"url": "https://a.example", "ignore": ["#"]}], r"ignore\[0\]: '#' is not a CSS selector"),
        ([{"url": "https://a.example", "selekt": "p"}], "Did you mean 'select'"),
        ([{"url": "a.example", "render": True}], "is not a URL"),
        ([{"select": "p"}], "url: is required"),
        (["https://a.example", {"url": "https://a.example", "select": "p"}], "twice"),
    ],
)
def test_a_bad_source_is_refused_at_its_field(crew, sources, complaint):
    with pytest.raises(Invalid, match=complaint):
        crew.apply({"a": {"prompt": "Go.", "sources": sources}})
