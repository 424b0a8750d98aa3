"""The loop against every stop reason and error of the Messages API."""

from decimal import Decimal

import pytest

from apps.budgets.models import Spend
from tests.support.outside import Answer, Raw, api_error, calls, in_order, says, sse, stream_of, tool

THINKING = {"type": "thinking", "thinking": "", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "b3BhcXVl"}
WRITE = tool("memory_write", key="notes/a", value=1)


@pytest.fixture
def play(crew, outside):
    def run(*answers, **keys):
        crew.apply({"a": outside.role("a", in_order(*answers), memory={"write": ["notes"]}, **keys)})
        return crew.run("a"), outside.requests["a"]

    return run


def test_the_request_streams_caches_and_carries_the_prompt(play):
    run, [request] = play(says("Hello."), sources=["https://acme.example/"], effort="low")
    assert (run.status, run.output) == ("succeeded", "Hello.")
    assert request.body["stream"] is True
    assert request.body["cache_control"] == request.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert request.body["output_config"] == {"effort": "low"}
    assert "You play a." in request.system
    assert "https://acme.example/" in request.system
    assert not {"temperature", "tool_choice"} & request.body.keys()


@pytest.mark.parametrize(
    ("model", "effort", "max_tokens", "sent"),
    [
        ("claude-sonnet-5-5", "max", 128_000, {"thinking", "output_config"}),
        ("claude-opus-4-7", "high", 32_000, {"output_config"}),
        ("house-model", "low", 16_000, {"output_config"}),
    ],
)
def test_the_request_fits_its_model(play, model, effort, max_tokens, sent):
    _, [request] = play(says("Hello."), model=model, effort=effort)
    assert (request.body["max_tokens"], {"thinking", "output_config"} & request.body.keys()) == (max_tokens, sent)


def test_thinking_is_asked_for_until_a_host_refuses(play):
    refusal = api_error(400, "invalid_request_error", "thinking.adaptive.display: Extra inputs are not permitted")
    run, requests = play(refusal, calls(WRITE), says("Done."))
    assert run.status == "succeeded"
    shown = {"type": "adaptive", "display": "summarized"}
    assert [request.body.get("thinking") for request in requests] == [shown, None, None]


def test_calls_in_a_reply_that_says_end_turn_are_not_run(play, crew):
    run, requests = play(calls({"type": "text", "text": "Let me store that."}, WRITE, stop_reason="end_turn"))
    assert (run.status, len(requests), crew.fleet.memory_entries.count()) == ("succeeded", 1, 0)


def test_thinking_goes_back_unchanged_and_blank_text_does_not(play):
    _, [_, second] = play(calls(THINKING, REDACTED, {"type": "text", "text": " "}, WRITE), says("Done."))
    assert second.messages[1]["content"][:2] == [THINKING, REDACTED]
    assert second.messages[1]["content"][2]["type"] == "tool_use"


def test_an_empty_reply_is_nudged_once(play):
    run, requests = play(says(""))
    assert (run.status, run.output, len(requests)) == ("succeeded", "", 2)
    assert "empty" in requests[1].messages[-1]["content"][0]["text"]


def test_a_paused_turn_is_sent_back_as_it_is(play):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "prices"}}
    run, [_, second] = play(Answer([search], "pause_turn"), says("Found."))
    assert second.messages[-1] == {"role": "assistant", "content": [search]}
    assert run.output == "Found."


def test_a_cut_off_reply_runs_nothing_and_is_tried_once_with_more_room(play, crew):
    run, [first, second] = play(calls(WRITE, stop_reason="max_tokens"))
    assert second.body["max_tokens"] > first.body["max_tokens"]
    assert second.messages == first.messages
    assert (run.status, run.fault, run.calls.count()) == ("failed", "output_truncated", 0)


def test_a_reply_that_had_all_the_room_is_not_paid_for_twice(play):
    run, [_] = play(says("Half a sen", "max_tokens"), effort="max")
    assert run.error == "The reply was cut off at 128,000 tokens."


def test_a_roles_own_max_tokens_is_never_raised(play):
    run, [request] = play(says("Half a sen", "max_tokens"), max_tokens=50)
    assert (request.body["max_tokens"], run.fault) == (50, "output_truncated")


def test_a_refusal_fails_the_run_with_its_details(play):
    run, requests = play(says("I", "refusal", stop_details={"category": "cyber", "explanation": "Not this."}))
    assert (run.status, run.fault, len(requests)) == ("failed", "model_refused", 1)
    assert "cyber: Not this." in run.error


def test_a_reply_that_failed_its_schema_is_discarded(play):
    run, [first, second] = play(calls(WRITE, stop_reason="schema_enforcement_failed"), says("Done."))
    assert (run.status, run.calls.count(), second.messages) == ("succeeded", 0, first.messages)


@pytest.mark.parametrize("reason", ["compaction", "server_timeout", "something_new"])
def test_an_unknown_stop_reason_fails_by_name(play, reason):
    run, _ = play(says("So far.", reason))
    assert (run.status, run.fault) == ("failed", "model_error")
    assert reason in run.error


def test_a_full_context_restarts_from_a_summary(play, outside):
    outside.scripts[""] = in_order(says("THE SUMMARY"))
    run, requests = play(calls(WRITE), says("", "model_context_window_exceeded"), says("Done."))
    assert run.status == "succeeded"
    assert "notes/a" in outside.requests[""][0].text
    summary, task = (message["content"][-1]["text"] for message in requests[-1].messages)
    assert (summary.endswith("THE SUMMARY"), task) == (True, "Go.")


def test_a_context_that_no_summary_mends_fails(play):
    run, requests = play(says("", "model_context_window_exceeded"))
    assert (run.fault, len(requests)) == ("output_truncated", 3)


def broken_off(*events):
    return Raw(stream_of(says("Half", None), "m").body + sse(*events), content_type="text/event-stream")


@pytest.mark.parametrize(
    "fault",
    [
        api_error(429, "rate_limit_error"),
        api_error(500, "api_error"),
        api_error(529, "overloaded_error"),
        api_error(400, "invalid_request_error", x_should_retry="true"),
        api_error(429, "rate_limit_error", "Too many tokens, please wait before trying again."),
        Raw("<html>Bad gateway</html>", 502),
        Raw("<html>A sign-in page</html>"),
        Raw("event: message_start\ndata: {nonsense\n\n", content_type="text/event-stream"),
        Raw("event: ping\n", content_type="text/event-stream", headers={"Content-Length": "99", "Connection": "close"}),
        broken_off(),
        broken_off({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ],
)
def test_a_passing_fault_is_retried_with_the_same_history(play, crew, fault):
    run, [first, second] = play(fault, says("Done."))
    assert (run.status, run.output, second.messages) == ("succeeded", "Done.", first.messages)
    assert [span.status for span in crew.spans(run, kind="model")] == ["error", "ok"]


@pytest.mark.parametrize(
    "fault",
    [
        *(api_error(status, "invalid_request_error", "Because.") for status in (400, 401, 402, 403, 404, 413)),
        Raw({"error": {"message": "Because.", "details": {"error_code": "enforced_spend_limit_reached"}}}, 429),
        Raw({"error": {"message": "Because.", "details": {"error_code": "contract_spend_limit_reached"}}}, 429),
        api_error(529, "overloaded_error", "Because.", x_should_retry="false"),
        api_error(200, "authentication_error", "Because."),
        api_error(200, "overloaded_error", "Because.", x_should_retry="false"),
        api_error(400, "half \ud83e", "Because."),
        broken_off({"type": "error", "error": {"type": "invalid_request_error", "message": "Because."}}),
    ],
)
def test_a_lasting_fault_is_not_retried(play, fault):
    run, requests = play(fault)
    assert (run.status, run.fault, len(requests)) == ("failed", "model_error", 1)
    assert "Because." in run.error


def test_a_rejected_signature_drops_the_thinking_and_goes_on(play):
    stale = api_error(400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
    run, requests = play(calls(THINKING, WRITE), stale, says("Done."))
    assert run.status == "succeeded"
    assert [block["type"] for block in requests[-1].messages[1]["content"]] == ["tool_use"]


def test_a_gateway_may_answer_without_streaming(play):
    message = {"content": [{"type": "text", "text": "Plain."}], "stop_reason": "end_turn", "usage": {"input_tokens": 7}}
    run, _ = play(Raw(message))
    assert (run.output, run.input_tokens) == ("Plain.", 7)


def test_usage_keeps_five_counts_and_prices_each(play):
    usage = {"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 10_000}
    usage |= {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    run, _ = play(says("Done.", usage=usage))
    row = Spend.objects.values_list("fresh_input", "cache_read", "cache_write_5m", "cache_write_1h", "output").get()
    assert row == (1000, 10_000, 2000, 1000, 100)
    assert (run.input_tokens, run.output_tokens) == (14_000, 100)
    assert run.cost == Decimal("0.002") + Decimal("0.001") + Decimal("0.005") + Decimal("0.004") + Decimal("0.001")


def test_an_unknown_price_is_unknown_until_the_installation_gives_one(play, crew, settings):
    run, _ = play(says("Done."), model="house-model")
    assert run.cost is None
    settings.FLEETDASH_PRICES = '{"house-model": {"input": 10, "output": 100}}'
    assert crew.run("a").cost == Decimal("0.002")


def test_max_turns_is_a_safety_net_that_fails_the_run(play):
    run, requests = play(*[calls(tool("memory_write", key="notes/a", value=n)) for n in range(9)], max_turns=3)
    assert (run.status, run.fault, len(requests)) == ("failed", "max_turns", 3)


def test_a_repeated_call_is_warned_and_then_stopped(play):
    run, requests = play(calls(WRITE))
    assert ["Warning" in request.results[0]["content"] for request in requests[1:]] == [False, False, True, True]
    assert (run.fault, run.fault_subjects) == ("loop_detected", ["memory_write"])


def test_polling_until_a_result_changes_is_no_loop(crew, outside):
    states = in_order(*[Raw({"done": n}) for n in range(8)])
    script = outside.role("a", *[calls(tool("poll"))] * 8, says("Done."), tools=["poll"])
    crew.apply({"a": script}, tools={"poll": outside.http_tool("poll", {}, states)})
    assert crew.run("a").status == "succeeded"


def test_nul_and_half_an_emoji_are_replaced_everywhere(crew, outside):
    awkward = "a\x00b\ud83e"
    script = [calls(tool("memory_write", key=f"notes/{awkward}", value={awkward: awkward})), says(awkward)]
    crew.apply({"a": outside.role("a", *script, memory={"write": ["notes"]})})
    run, clean = crew.run("a", awkward), "a\ufffdb\ufffd"
    entry = crew.fleet.memory_entries.get()
    assert (run.input, run.output, entry.key, entry.version.value) == (clean, clean, f"notes/{clean}", {clean: clean})


def test_a_missing_key_is_a_clear_error(play, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    run, requests = play(says("Never."))
    assert (run.status, requests) == ("failed", [])
    assert "ANTHROPIC_API_KEY is not set" in run.error


@pytest.mark.parametrize(("count", "charged"), [(-5, 0), ("25", 25), (2.5, 2), ("many", 0), ([], 0), (10**30, 10**9)])
def test_an_odd_token_count_does_not_cost_the_answer(play, count, charged):
    run, _ = play(says("Hello.", usage={"input_tokens": count, "output_tokens": count}))
    assert (run.status, run.input_tokens, run.output_tokens) == ("succeeded", charged, charged)


@pytest.mark.parametrize(("depth", "stored"), [(99, 1), (100, 0), (700, 0)])
def test_a_tool_input_that_is_nested_too_deeply_is_a_tool_error(play, crew, depth, stored):
    value = 1
    for _ in range(depth):
        value = [value]
    run, [_, second] = play(calls(tool("memory_write", key="notes/a", value=value)), says("Done."))
    assert (run.status, crew.fleet.memory_entries.count()) == ("succeeded", stored)
    assert ("nested more than 100" in second.results[0]["content"]) != stored


def test_a_reply_that_cannot_be_read_is_still_charged(play):
    broken = stream_of(calls(WRITE), "claude-sonnet-5-5")
    broken.body = broken.body.replace('1}"', '1"')
    run, requests = play(broken, says("Done."))
    assert (run.status, len(requests), run.input_tokens) == ("succeeded", 2, 200)
