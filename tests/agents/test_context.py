"""A history that outgrows the model's context window."""

import json

import pytest

from apps.agents import retries
from tests.support.outside import Raw, api_error, calls, in_order, says, tool

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
WINDOW = 60_000  # characters


def too_long(sent=61_000, limit=WINDOW):
    return api_error(400, "invalid_request_error", f"prompt is too long: {sent} tokens > {limit} maximum")


def within_window(*answers, refusal=too_long):
    script = in_order(*answers)
    return lambda request: refusal(size) if (size := len(json.dumps(request.messages))) > WINDOW else script(request)


def read(*sizes, **options):
    return calls(THINKING, *(tool("read", size=size) for size in sizes), **options)


def results(request):
    blocks = [block for message in request.messages for block in message["content"]]
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


@pytest.fixture
def play(crew, outside):
    def run(script, text="Go.", conversation=None, **keys):
        reader = outside.http_tool("read", {"size": "integer"}, lambda visit: Raw("x" * visit.json["size"]))
        crew.apply({"a": outside.role("a", script, tools=["read"], **keys)}, tools={"read": reader})
        options = {"conversation": conversation} if conversation else {}
        return crew.run("a", text, **options), outside.requests["a"]

    return run


def test_the_oldest_results_are_cleared_and_the_journal_keeps_them(play, crew):
    run, requests = play(within_window(read(50, 40_000), read(5000), read(20_000), says("Done.")))
    short, oldest, older, newest = results(requests[-1])
    assert (run.status, short, older, newest) == ("succeeded", "x" * 50, "x" * 5000, "x" * 20_000)
    assert "result of 40,000 characters was cleared" in oldest
    assert run.steps.get(turn=1, position=2).content[0]["content"] == "x" * 40_000
    assert len(crew.spans(run, name="clear tool results")) == 1


def test_only_thinking_that_was_signed_over_a_cleared_result_is_dropped(play):
    _, requests = play(within_window(read(50), read(40_000), read(30_000), read(51), says("Done.")))
    replies = [message["content"] for message in requests[-1].messages if message["role"] == "assistant"]
    assert [THINKING in reply for reply in replies] == [True, True, False, True]
    assert requests[-1].messages[:-2] == requests[-2].messages


def test_the_results_of_one_turn_are_shortened_the_longest_first(play):
    run, requests = play(within_window(read(3000, 50_000, 90_000), says("Done.")))
    small, large, largest = results(requests[-1])
    assert (run.status, len(requests), small) == ("succeeded", 3, "x" * 3000)
    assert large.count("xx") == largest.count("xx") > 9000
    assert "of this result's 90,000 characters fit" in largest
    assert run.steps.get(kind="clearing").tag == "unread"


def test_the_note_on_a_shortened_page_is_not_marked_as_outside_data(crew, outside):
    urls = [outside.serve(f"/{n}", f"<p>{'Word ' * 9000}</p>") for n in range(2)]
    script = within_window(calls(*(tool("fetch_page", url=url) for url in urls)), says("Done."))
    crew.apply({"a": outside.role("a", script, tools=["fetch_page"])})
    crew.run("a")
    assert "</outside_data>\n[Only the first" in results(outside.requests["a"][-1])[0]


@pytest.mark.parametrize(
    "refusal",
    [
        Raw({"message": "Input is too long for requested model."}, 400),
        Raw([{"error": {"status": "INVALID_ARGUMENT", "message": "Prompt is too long"}}], 400),
        Raw({"error": {"type": "exceed_context_size_error", "message": "Try increasing it."}}, 400),
        Raw({"error": {"code": "context_length_exceeded", "message": "No."}}, 400),
        api_error(400, "invalid_request_error", "input length and `max_tokens` exceed context limit: 9 + 2 > 10"),
        api_error(400, "None", "This model's maximum context length is 100 tokens. However, you requested 150 tokens"),
        Raw("<html>413 Request Entity Too Large</html>", 413),
    ],
)
def test_each_hosts_wording_is_understood(play, refusal):
    run, _ = play(within_window(read(70_000), says("Done."), refusal=lambda _: refusal))
    assert run.status == "succeeded"


def test_the_size_is_seen_coming_from_the_last_replys_usage(play):
    nearly_full = {"input_tokens": 100, "cache_read_input_tokens": 170_000, "output_tokens": 10}
    script = in_order(read(150_000), read(80_000, usage=nearly_full), says("Done."))
    run, [_, before, after] = play(script, model="claude-haiku-4-5")
    assert results(before) == ["x" * 150_000]
    assert (run.status, "was cleared" in results(after)[0], results(after)[1]) == ("succeeded", True, "x" * 80_000)


def test_what_was_cleared_stays_so_in_the_next_turn_of_a_conversation(play):
    script = within_window(read(50_000), says("One."), says("Two."), says("Three."))
    for text in ("Go.", "y" * 20_000, "And?"):
        run, requests = play(script, text, "main")
    assert (run.output, len(requests)) == ("Three.", 5)
    assert requests[-1].messages[:-2] == requests[-2].messages


def test_talk_is_summarised_within_the_window_and_the_task_stays_whole(play, outside):
    outside.scripts[""] = within_window(says("THE SUMMARY"))
    script = within_window(says("z" * 50_000), says("Done."))
    play(script, conversation="main")
    run, requests = play(script, "y" * 30_000, "main")
    assert (run.output, len(outside.requests[""])) == ("Done.", 1)
    assert ("THE SUMMARY" in requests[-1].text, requests[-1].text.endswith("y" * 30_000)) == (True, True)


def test_a_summary_that_is_too_long_is_asked_for_again_with_less(play, outside):
    outside.scripts[""] = in_order(too_long(), says("THE SUMMARY"))
    run, _ = play(in_order(read(50_000), says("", "model_context_window_exceeded"), says("Done.")))
    first, second = outside.requests[""]
    assert (run.output, len(second.text) < len(first.text)) == ("Done.", True)


def test_an_input_that_cannot_fit_is_a_model_error(play):
    run, [_] = play(within_window(says("Never.")), "y" * 70_000)
    assert (run.fault, "Nothing was left to clear" in run.error) == ("model_error", True)


def test_a_conversation_outlives_a_message_that_could_not_fit(play, outside):
    outside.scripts[""] = within_window(says("THE SUMMARY"))
    script = within_window(says("Done."))
    assert [play(script, text, "main")[0].status for text in ("y" * 70_000, "Sorry.")] == ["failed", "succeeded"]


def test_a_run_that_is_picked_up_again_sends_the_same_cleared_history(play):
    run, requests = play(within_window(read(70_000), api_error(529, "overloaded_error"), says("Done.")))
    assert (run.output, run.attempt, run.steps.filter(kind="clearing").count()) == ("Done.", 2, 1)
    assert requests[-1].messages == requests[-2].messages


def test_a_request_that_no_clearing_mends_is_a_model_error(play):
    run, requests = play(in_order(read(150_000), too_long()))
    assert (run.fault, len(requests)) == ("model_error", 1 + retries.MAX_TOO_LONG)
