"""A turn costs the same statements, and keeps what earlier turns knew, however long its conversation is."""

import pytest

from apps.engine.execution import execute
from apps.followup import ended_runs
from apps.provenance import given, tracing
from tests.support.crew import claim_next
from tests.support.outside import blocks_of, calls, says, tool
from tests.support.statements import statements

PLANS = 6


def look_up_and_answer(request):
    """Each turn reads another entry, and repeats a figure of the first message."""
    last = blocks_of(request.messages[-1]["content"])[-1]
    if last["type"] == "text":
        return calls(tool("memory_read", key=f"prices/{last['text'].split()[-1]}"))
    return says(f"For order 4471, that plan costs {last['content']}.")


@pytest.fixture
def ask(crew, outside):
    prices = [tool("memory_write", key=f"prices/{plan}", value=f"${100 + plan}") for plan in range(PLANS)]
    roles = {
        "clerk": outside.role("clerk", calls(*prices), says("Noted."), memory={"write": ["prices"]}),
        "desk": outside.role("desk", look_up_and_answer, memory={"read": ["prices"]}),
    }
    crew.apply(roles, outcomes={"reply": {"role": "desk"}}, budgets=[{"usd": 50, "per": "month"}])
    crew.run("clerk")

    def one_turn(text):
        with statements() as seen:
            run = crew.start("desk", text, conversation="c")
            execute(claim_next())
            ended_runs.follow_up(run.id)
        run.refresh_from_db()
        assert (run.status, run.followed_up, run.evidence["figures"]["total"]) == ("succeeded", True, 2)
        return run, len(seen)

    return one_turn


def test_a_later_turn_takes_no_more_statements(ask):
    ask("My order is 4471. What about 0")
    counts = [ask(f"And {plan}")[1] for plan in range(1, PLANS)]
    assert counts[1:] == [counts[1]] * (PLANS - 2)


def test_a_repeated_figure_is_followed_back_past_the_turns_that_were_loaded_first(ask, monkeypatch):
    monkeypatch.setattr(given, "MAX_EARLIER_TURNS", 2)
    first, _ = ask("My order is 4471. What about 0")
    *_, (last, _) = (ask(f"And {plan}") for plan in range(1, PLANS))
    order = tracing.trace(last, last.output)[0]
    assert (order.text, order.status, order.subject, order.run_id) == ("4471", "sourced", "input", first.id)
