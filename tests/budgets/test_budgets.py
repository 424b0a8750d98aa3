from datetime import UTC, datetime

import pytest

from apps.budgets.models import SharedBudget
from apps.core import clock
from tests.support.crew import Crew
from tests.support.outside import calls, says, tool

COSTLY = {"input_tokens": 5000, "output_tokens": 10}
LIST = tool("memory_list")
MEMORY = {"read": ["n"]}


def test_the_next_call_is_refused_and_the_last_turn_is_the_answer(crew, outside):
    script = [calls(LIST, usage=COSTLY), calls({"type": "text", "text": "What I have."}, LIST)]
    crew.apply({"a": outside.role("a", *script, memory=MEMORY)}, budgets=[{"tokens": 1000, "per": "run"}])
    run = crew.run("a")
    _, last = outside.requests["a"]
    assert (run.status, run.output, last.body["tool_choice"]) == ("over_budget", "What I have.", {"type": "none"})
    assert last.results[0]["is_error"]
    assert [span.name for span in crew.spans(run, kind="budget")] == ["budget: a's budget of 1,000 tokens a run"]


def test_a_run_with_no_call_refused_succeeds_and_the_next_calls_no_model(crew, outside):
    crew.apply({"a": outside.role("a", says("Done.", usage=COSTLY))}, budgets=[{"usd": 0.01, "per": "month"}])
    assert [crew.run("a").status for _ in range(2)] == ["succeeded", "over_budget"]
    assert len(outside.requests["a"]) == 1


def test_a_period_begins_at_midnight_in_the_fleets_zone(crew, outside):
    roles = {"a": outside.role("a", says("Done.", usage=COSTLY))}
    crew.apply(roles, budgets=[{"tokens": 1000, "per": "day"}], timezone="Asia/Tokyo")
    statuses = []
    for hour in (13, 14, 15):
        with clock.travel(datetime(2027, 3, 1, hour, 30, tzinfo=UTC)):
            statuses.append(crew.run("a").status)
    assert statuses == ["succeeded", "over_budget", "succeeded"]


@pytest.mark.parametrize("per", ["run", "week"])
def test_a_sub_agents_use_counts_for_its_callers_role_and_no_other(crew, outside, per):
    script = [calls(tool("delegate", role="b", task="Go.")), calls(LIST), says("Partial.")]
    crew.apply(
        {
            "a": outside.role("a", *script, delegates=["b"], memory=MEMORY),
            "b": outside.role("b", says("Draft.", usage=COSTLY)),
        },
        budgets=[{"tokens": 1000, "per": per, "role": "a"}],
    )
    assert crew.run("a").status == "over_budget"
    assert outside.requests["a"][1].results[0]["content"] == "Draft."
    assert crew.run("b").status == "succeeded"


def test_an_over_budget_sub_agents_answer_still_reaches_its_caller(crew, outside):
    crew.apply(
        {
            "a": outside.role("a", calls(tool("delegate", role="b", task="Go.")), says("Done."), delegates=["b"]),
            "b": outside.role("b", calls(LIST, usage=COSTLY), says("Half."), memory=MEMORY),
        },
        budgets=[{"tokens": 1000, "per": "run", "role": "b"}],
    )
    assert (crew.run("a").status, crew.runs("b")[0].status) == ("succeeded", "over_budget")
    assert outside.requests["a"][1].results[0]["content"].startswith("Half.")


@pytest.mark.parametrize(("team_only", "outsider"), [(True, "succeeded"), (False, "over_budget")])
def test_team_and_organisation_budgets_span_fleets(crew, outside, team_only, outsider):
    roles, colleague, stranger = (
        {"a": outside.role("a", says("Done.", usage=COSTLY))},
        Crew("colleague"),
        Crew("stranger"),
    )
    team = crew.apply(roles, team="sales").team
    colleague.apply(roles, team="sales")
    stranger.apply(roles)
    SharedBudget.objects.create(team=team if team_only else None, tokens=1000)
    assert [fleet.run("a").status for fleet in (crew, colleague, stranger)] == ["succeeded", "over_budget", outsider]


def test_a_dollar_budget_cannot_be_kept_without_a_price(crew, outside):
    crew.apply({"a": outside.role("a", model="house-model")}, budgets=[{"usd": 50, "per": "month"}])
    run = crew.run("a")
    assert (run.status, outside.requests["a"]) == ("over_budget", [])
    assert "house-model has no known price" in run.error


@pytest.mark.parametrize("bad_call", [tool("no_such_tool"), tool("memory_read", nonsense=1)])
def test_a_malformed_call_buys_no_further_turn(crew, outside, bad_call):
    role = outside.role("a", calls(bad_call, usage=COSTLY), memory=MEMORY)
    crew.apply({"a": role}, budgets=[{"tokens": 1000, "per": "run"}])
    assert (crew.run("a").status, len(outside.requests["a"])) == ("over_budget", 2)
