"""The rows that spans become, in whatever order and however often they arrive."""

import random
from datetime import timedelta
from decimal import Decimal

import pytest

from apps.core import clock
from apps.evals import judging
from apps.evals.models import Grade
from apps.observed import making, outline, payloads
from apps.observed.models import PendingTrace
from apps.retention.purge import purge_expired
from apps.runs.models import Precedence, Run, Step, ToolCall
from apps.traces.models import Trace
from tests.observed.conftest import ROLES, first_cause
from tests.support.crew import Crew
from tests.support.elsewhere import NEWS, OBSERVED, Program, briefing, send, work_off
from tests.support.judges import GROUNDED, rules


def stored(fleet):
    """All that was made of the spans, without the keys that depend on the fleet."""
    return [
        (
            *(run.role.name, run.span_id, run.status, run.input, run.output, run.fault, run.gaps, run.unrecovered),
            *(run.input_tokens, run.cost, run.parent and run.parent.span_id, [it.span_id for it in run.producers]),
            [(call.span_id, call.fault, call.child and call.child.span_id) for call in run.calls.order_by("turn")],
            list(run.steps.order_by("turn", "position").values_list("kind", "content", "value")),
            list(run.grades.values_list("name", "status")),
            list(run.handoffs.values_list("payload", "status")),
        )
        for run in fleet.runs.order_by("created_at")
    ]


def test_each_agent_span_becomes_a_run_with_the_rows_of_our_own(crew, declare):
    program = briefing()
    send(declare(), program.spans)

    researcher, analyst, writer = crew.fleet.runs.order_by("created_at")
    assert (researcher.trigger, researcher.status, researcher.gaps) == ("observed", "succeeded", [])
    assert (researcher.input, researcher.output) == ("What is new?", '["Acme raises Pro to 59 EUR"]')
    assert (researcher.input_tokens, researcher.output_tokens, researcher.cost > 0) == (200, 20, True)
    call = researcher.calls.get()
    assert (call.name, call.state, call.origin) == ("search", "ok", "service")
    assert call.span_id == program.named("search")[0]["spanId"]
    assert researcher.steps.get(kind=Step.Kind.RESULT, turn=call.turn, position=call.position).value == {
        "results": NEWS
    }
    assert [researcher.producers, analyst.producers, writer.producers] == [[], [researcher], [analyst]]
    assert not crew.fleet.spend.exists()
    assert not PendingTrace.objects.exists()


def team():
    program = Program()
    with program.span("main"):
        node = program.span("researcher", {"output.value": "From the node."})
        with node, program.agent("researcher", "Look.", "From the agent."):
            program.model("Look.")
            with program.tool("ask", {"task": "Count."}, "Three."), program.agent("analyst", "Count.", "Three."):
                program.tool("count", {}, error="Timeout").close()
                program.model(says="Three.", tokens=7)
            program.model(says="From the agent.")
        program.answers("writer", "From the node.", "A long enough briefing.")
    return program


def test_nesting_gives_sub_agents_and_a_node_around_its_agent_is_one_run(crew, declare):
    send(declare(), team().spans)

    researcher, analyst, writer = crew.fleet.runs.order_by("created_at")
    assert (researcher.input, researcher.output, researcher.input_tokens) == ("Look.", "From the node.", 200)
    assert (analyst.parent, analyst.root_id, analyst.input_tokens) == (researcher, researcher.id, 7)
    assert (analyst.delegated_by.name, analyst.delegated_by.origin) == ("ask", "sub_agent")
    assert [run.unrecovered for run in (researcher, analyst, writer)] == [1, 1, 0]
    assert (writer.producers, writer.broken_input) == ([researcher], True)


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_arrival_ends_in_the_same_rows(crew, declare, seed):
    handoffs = [{"handoff": "findings", "producer": "researcher", "consumer": "writer"}]
    whole, piecemeal = declare(handoffs=handoffs), Crew("other").apply(ROLES, handoffs=handoffs)
    spans = team().spans
    send(whole, spans)

    random.Random(seed).shuffle(spans)
    for span in [*spans, spans[0]]:
        send(piecemeal, [span])

    assert stored(piecemeal) == stored(whole)


def test_a_late_span_regrades_only_the_run_that_it_changes(crew, declare):
    program = Program()
    with program.span("main"), program.agent("writer"):
        program.model("Write.", "A long enough briefing.")
    send(fleet := declare(), program.named("writer"))
    assert Grade.objects.get().status == "ungraded"

    send(fleet, program.named("chat"))
    grade = Grade.objects.get()
    send(fleet, program.named("main"))

    assert (grade.status, Grade.objects.get().pk, Run.objects.get().gaps) == ("passed", grade.pk, [])


def test_a_role_that_is_declared_later_gets_its_runs(crew, declare, why):
    fleet = crew.apply({})
    send(fleet, [*briefing(ago=900, search_error="Down").spans, *briefing(ago=600).spans])
    assert not Run.objects.exists()

    declare({"writer": OBSERVED})
    work_off()
    [writer] = Run.objects.all()
    declare({"writer": OBSERVED, "scout": {"observed": {"agent": "researcher"}}})
    work_off()

    assert [run.role.name for run in Run.objects.order_by("created_at")] == ["scout", "scout", "writer"]
    assert crew.runs("writer") == [writer]
    assert why().verdict == "healthy"
    assert not fleet.incidents.exists()  # the failure had passed


def test_two_fleets_that_are_sent_one_trace_id_keep_their_chains_apart(crew, declare, why):
    good = briefing()
    send(declare(), good.spans)
    other = briefing(trace_id=good.trace_id, search_error="A secret of the other fleet")
    send(Crew("other").apply(ROLES), other.spans)

    assert why().verdict == "healthy"


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        (lambda program: program.model(error="529 overloaded"), "model_error"),
        (lambda program: program.tool("search", error="Boom").close(), "tool_failed"),
        (lambda program: program.model(says="Not JSON."), "program_failed"),
    ],
)
def test_a_failure_is_laid_at_what_happened_last(crew, declare, why, last, fault):
    program = Program()
    with program.agent("writer", "Write.", error="Boom"):
        program.model(error="429, and tried again")
        program.model("Write.")
        last(program)
    send(declare(), program.spans)

    assert (Run.objects.get().status, Run.objects.get().fault) == ("failed", fault)
    assert first_cause(why()) == ("writer", fault)
    assert why().causes[0].remedies == []
    assert "again" not in why().causes[0].fix


def test_an_answer_that_was_cut_off_is_a_cause(declare, why):
    program = Program()
    with program.agent("writer"):
        program.model("Write.", "The briefing begins, and", **{"gen_ai.response.finish_reasons": ["length"]})
    send(declare(), program.spans)
    assert first_cause(why()) == ("writer", "output_truncated")


def test_model_calls_without_usage_have_an_unknown_cost(declare):
    program = Program()
    with program.agent("writer"):
        program.span("chat", {"gen_ai.operation.name": "chat"}).close()
    with program.agent("analyst"):
        pass
    send(declare(), program.spans)
    assert dict(Run.objects.values_list("role__name", "cost")) == {"writer": None, "analyst": Decimal()}


def test_content_that_no_database_takes_is_still_a_run(declare):
    program = Program()
    with program.agent("writer", '{"a": "\\u0000 \\ud800", "b": NaN}', "[" * 400 + "]" * 400):
        program.tool("deep", "[" * 400 + "]" * 400, '{"x": "\\u0000", "y": Infinity}').close()
    send(declare(), program.spans)
    assert Step.objects.get(kind=Step.Kind.RESULT).value == {"x": "\ufffd", "y": None}


def test_a_long_run_keeps_its_last_calls_and_its_lasting_failure_and_says_so(declare, why, monkeypatch):
    monkeypatch.setattr(payloads, "MAX_CALLS_OF_A_RUN", 20)
    program = Program()
    with program.agent("writer", "Write.", "A long enough briefing."):
        program.tool("page", {"n": -1}, error="Down").close()
        program.tool("page", {"n": 0}, error="Flaky").close()
        for number in range(30):
            program.tool("page", {"n": number}, "Text.").close()
            program.model()
    send(declare(), program.spans)

    assert (ToolCall.objects.count(), Run.objects.get().input_tokens) == (25, 3000)
    assert why().causes[0].aside == "Down"
    assert "Only a part of the work of the writer was read" in why().summary


def test_an_endless_trace_stops_growing_in_runs_and_still_reaches_its_outcome(crew, declare, why, monkeypatch):
    monkeypatch.setattr(outline, "MAX_SPANS", 10)
    monkeypatch.setattr(outline, "MAX_RUNS_OF_A_ROLE", 8)
    monkeypatch.setattr(making, "MAX_CHARACTERS_IN_A_PASS", 1500)
    program = Program()
    with program.span("main"):
        for number in range(12):
            program.answers("researcher", f"Item {number}.", "Found.")
        program.answers("writer", "Found.", "A long enough briefing.")
    send(declare(), program.spans, then=None)
    for _ in range(6):
        work_off()

    assert [run.input for run in crew.runs("researcher")] == [f"Item {number}." for number in range(8)]
    assert why().run.output == "A long enough briefing."
    assert "The trace is too long" in why().summary


def test_a_judge_is_asked_once_and_leaves_the_trace_an_ingested_one(crew, outside, declare):
    outside.role("judge", rules("pass"))
    fleet = declare({"writer": OBSERVED | {"evals": [GROUNDED]}})
    send(fleet, [*briefing(ago=7200).spans, *(program := briefing()).spans])
    with clock.travel(clock.now() + timedelta(seconds=2)):
        judging.judge_due()

    assert list(Grade.objects.order_by("at").values_list("status", flat=True)) == ["ungraded", "passed"]
    assert Trace.objects.get(trace_id=program.trace_id).ingested
    assert fleet.spend.get().purpose == "judge"


def test_old_runs_expire_and_go_like_any_and_a_late_span_does_not_bring_them_back(crew, declare):
    old = briefing()
    send(fleet := declare(retention={"payloads": "1d", "runs": "10d"}), old.spans)
    with clock.travel(clock.now() + timedelta(days=2)):
        send(fleet, briefing().spans)
        purge_expired()
        old.span("late").close()
        send(fleet, old.spans[-1:])
        assert [run.input for run in crew.runs("researcher")] == ["", "What is new?"]
    with clock.travel(clock.now() + timedelta(days=20)):
        purge_expired()
    assert not Run.objects.filter(trace_id=old.trace_id).exists()
    assert not Precedence.objects.exists()
