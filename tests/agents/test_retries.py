"""A model that fails: how long a run waits, when another model takes over, and what Why advises."""

from datetime import timedelta

import pytest
from django.utils.http import http_date

from apps.budgets.models import Spend
from apps.core import clock
from apps.diagnosis import explain
from apps.engine import sweeps
from apps.engine.execution import execute
from apps.runs.models import Run
from apps.traces import reading
from tests.support.crew import claim_next, drain
from tests.support.outside import Raw, api_error, calls, in_order, says, stream_of, tool

OVERLOADED = api_error(529, "overloaded_error", "Overloaded")
WITHDRAWN = api_error(404, "not_found_error", "model: claude-sonnet-5-5")
SPARE = "claude-haiku-4-5"
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
WRITE = tool("memory_write", key="notes/a", value=1)


@pytest.fixture
def start(crew, outside):
    def start(script, fleet=None, **keys):
        crew.apply({"a": outside.role("a", script, memory={"write": ["notes"]}, **keys)}, **fleet or {})
        return crew.start("a")

    return start


def live_through(run):
    """Moves the clock through each of the run's waits, and gives the second of each claim."""
    began, moment, seconds = clock.now(), clock.now(), []
    while not run.is_finished:
        with clock.travel(moment):
            sweeps.wake_waiting_runs()
            execute(claim_next())
        seconds.append((moment - began).total_seconds())
        run.refresh_from_db()
        moment = run.wake_at
    return seconds


def unless_spare(*answers):
    primary = in_order(*answers)
    return lambda request: says("From the spare.") if request.body["model"] == SPARE else primary(request)


def attributes(span):
    return reading.span_detail(span.fleet_id, span.trace_id, span.span_id).attributes


def test_an_overload_is_tried_until_the_deadline_and_ends_as_a_model_error(start):
    run = start(in_order(OVERLOADED), timeout="3m")
    seconds = live_through(run)
    assert (run.status, run.fault) == ("failed", "model_error")
    assert f"Overloaded (Tried {len(seconds)} times" in run.error
    assert (len(seconds) < 20, seconds[-1] > 160) == (True, True)


@pytest.mark.parametrize(
    ("retry_after", "least", "most"),
    [("", 0.75, 1), ("nonsense", 0.75, 1), ("90", 90, 90), (lambda: http_date(clock.now().timestamp() + 90), 80, 90)],
)
def test_a_back_off_frees_the_slot_and_obeys_retry_after(start, retry_after, least, most):
    header = retry_after() if callable(retry_after) else retry_after
    start(in_order(api_error(429, "rate_limit_error", retry_after=header)))
    before = clock.now()
    execute(claim_next())
    run = Run.objects.get()
    assert (run.status, run.wait_reason) == ("waiting", "retry")
    assert (run.wake_at - clock.now()).total_seconds() <= most
    assert (run.wake_at - before).total_seconds() >= least


def test_a_wait_beyond_the_deadline_is_not_begun(start):
    run = start(in_order(api_error(429, "rate_limit_error", retry_after="3600")))
    assert (len(live_through(run)), run.fault) == (1, "model_error")
    assert "a wait of 3600 s" in run.error


@pytest.mark.parametrize(("woken", "fault"), [(False, "model_error"), (True, "timed_out")])
def test_a_deadline_that_passes_is_laid_at_what_took_the_time(start, woken, fault):
    start(in_order(OVERLOADED))
    execute(claim_next())
    with clock.travel(timedelta(hours=1)):
        if woken:  # and then left in the queue
            sweeps.wake_waiting_runs()
        sweeps.time_out_runs()
    assert Run.objects.get().fault == fault


def test_streams_that_break_off_stop_at_the_budget(start):
    run = start(in_order(says("Half", None)), fleet={"budgets": [{"tokens": 250, "per": "run"}]})
    assert (len(live_through(run)), run.status) == (3, "over_budget")


def test_a_run_that_was_waiting_at_an_upgrade_goes_on(start):
    run = start(in_order(OVERLOADED, says("Done.")))
    execute(claim_next())
    assert run.steps.filter(kind="failed").update(kind="discarded", tag="error")  # as the first release wrote it
    drain()
    assert Run.objects.get().output == "Done."


def test_a_summary_is_retried_too(start, outside):
    outside.scripts[""] = in_order(OVERLOADED, says("THE SUMMARY"))
    run = start(in_order(says("", "model_context_window_exceeded"), says("Done.")))
    live_through(run)
    assert (run.output, "THE SUMMARY" in outside.requests["a"][-1].text) == ("Done.", True)


def test_the_fallback_takes_over_after_half_the_time(start, crew, outside):
    script = unless_spare(calls(THINKING, WRITE), OVERLOADED)
    run = start(script, timeout="2m", fallback_model=SPARE, effort="max")
    assert 55 < live_through(run)[-1] < 65
    assert run.output == "From the spare."

    request = outside.requests["a"][-1]
    assert (request.body["max_tokens"], {"thinking", "output_config"} & request.body.keys()) == (16_000, set())
    assert [block["type"] for block in request.messages[1]["content"]] == ["tool_use"]
    assert list(Spend.objects.order_by("pk").values_list("model", flat=True)) == ["claude-sonnet-5-5", SPARE]
    [note] = crew.spans(run, name=f"fall back to {SPARE}")
    assert "failed for half the time" in attributes(note)["fleetdash.note"]
    assert attributes(crew.spans(run, model=SPARE)[0])["fleetdash.fallback_for"] == "claude-sonnet-5-5"


@pytest.mark.parametrize(
    ("fault", "output"),
    [
        (WITHDRAWN, "From the spare."),
        (api_error(429, "rate_limit_error", retry_after="3600"), "From the spare."),
        (api_error(401, "authentication_error"), ""),
    ],
)
def test_the_fallback_does_not_wait_for_what_cannot_mend(start, fault, output):
    run = start(unless_spare(fault), fallback_model=SPARE)
    assert (len(live_through(run)), run.output) == (1, output)


def test_a_fallback_that_fails_too_is_the_one_named(start):
    run = start(in_order(WITHDRAWN), fallback_model=SPARE)
    live_through(run)
    assert (run.fault, run.fault_subjects) == ("model_error", [SPARE])


def test_a_fallback_without_a_price_cannot_pass_a_budget_in_dollars(start, outside):
    run = start(in_order(WITHDRAWN), fallback_model="house-model", fleet={"budgets": [{"usd": 1, "per": "day"}]})
    live_through(run)
    assert (run.status, len(outside.requests["a"]), "house-model" in run.error) == ("over_budget", 1, True)


def test_the_next_turn_returns_to_the_roles_model_without_the_fallbacks_thinking(crew, outside):
    script = in_order(WITHDRAWN, calls(THINKING, *says("One.").content, stop_reason="end_turn"), says("Two."))
    crew.apply({"a": outside.role("a", script, fallback_model=SPARE)})
    assert [crew.run("a", conversation="main").output for _ in range(2)] == ["One.", "Two."]
    request = outside.requests["a"][-1]
    assert (request.body["model"], request.messages[1]["content"]) == ("claude-sonnet-5-5", says("One.").content)


def test_every_call_keeps_its_request_id(start, crew):
    def streamed(answer, request_id):
        return Raw(stream_of(answer, "m").body, content_type="text/event-stream", headers={"request-id": request_id})

    in_the_body = Raw({"error": {"type": "api_error"}, "request_id": "req_2"}, 500, headers={"request-id": ""})
    script = [api_error(529, "x", request_id="req_1"), in_the_body, streamed(says("Ha", None), "req_3")]
    run = start(in_order(*script, streamed(says("Done."), "req_4")))
    live_through(run)
    found = [attributes(span)["anthropic.request.id"] for span in crew.spans(run, kind="model")]
    assert found == ["req_1", "req_2", "req_3", "req_4"]


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (api_error(400, "invalid_request_error", "Your credit balance is too low to access the API."), "Add credit"),
        (api_error(401, "authentication_error"), "set a valid key"),
        (api_error(400, "invalid_request_error", "You have reached your specified API usage limits."), "spend limit"),
        (api_error(400, "invalid_request_error", "anthropic-workspace-id is required"), "ANTHROPIC_WORKSPACE_ID"),
        (WITHDRAWN, "misspelt or withdrawn"),
        (api_error(413, "request_too_large"), "Shorten the input"),
        (Raw({"message": "tools.0: Input tag 'web_search_20250305' does not match any tag"}, 400), "no web search"),
        (OVERLOADED, "fallback_model"),
    ],
)
def test_the_fix_fits_the_error(start, fault, advice):
    run = start(in_order(fault), timeout="30s")
    live_through(run)
    [cause] = explain.explain_run(run).causes
    assert (cause.code, advice in cause.fix) == ("model_error", True)
