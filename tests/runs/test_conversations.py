import pytest

from apps.core.errors import Conflict, Invalid
from apps.engine import controls, triggers
from apps.memory import eviction
from apps.runs import conversations
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import Answer, api_error, calls, in_order, says, tool

THOUGHTFUL = Answer([{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, *says("Noted.").content], "end_turn")


@pytest.fixture
def say(crew, outside):
    """Sends a message, and gives the request that answered it."""
    crew.apply({"a": outside.role("a", THOUGHTFUL), "b": outside.role("b")})

    def send(text, conversation="main"):
        assert crew.run("a", text, conversation=conversation).status == "succeeded"
        return outside.requests["a"][-1]

    return send


def asked(request):
    return [message["content"][-1]["text"] for message in request.messages if message["role"] == "user"]


def main(crew):
    return conversations.find(crew.fleet, "main")


def test_history_is_only_ever_appended_to(say):
    first, second = say("one"), say("two")
    assert second.messages[:2] == [*first.messages, {"role": "assistant", "content": THOUGHTFUL.content}]


def test_an_edited_prompt_drops_the_earlier_thinking_only(say, crew, outside):
    say("one")
    crew.apply({"a": {"prompt": "You play a. Be brief."}})
    say("two")
    third = say("three")
    kinds = [[block["type"] for block in message["content"]] for message in third.messages[1::2]]
    assert kinds == [["text"], ["thinking", "text"]]
    assert "Be brief." in third.system


def test_a_fork_leaves_the_original_untouched_also_from_an_earlier_turn(say, crew):
    say("one")
    say("two")
    conversations.fork(main(crew), "whole", actor=TESTER)
    conversations.fork(main(crew), "early", turn=1, actor=TESTER)
    assert asked(say("three")) == ["one", "two", "three"]
    assert asked(say("w", "whole")) == ["one", "two", "w"]
    assert asked(say("e", "early")) == ["one", "e"]
    assert asked(say("four")) == ["one", "two", "three", "four"]


def test_bad_forks_are_refused(say, crew):
    say("one")
    with pytest.raises(Conflict):
        conversations.fork(main(crew), "main", actor=TESTER)
    with pytest.raises(Invalid, match="1 finished turns"):
        conversations.fork(main(crew), "late", turn=2, actor=TESTER)
    with pytest.raises(Invalid, match="200"):
        conversations.fork(main(crew), "n" * 201, actor=TESTER)
    with pytest.raises(Conflict, match="is with a"):
        crew.start("b", conversation="main")


def test_a_restart_is_summarised_once_by_the_model(say, crew, outside):
    outside.scripts[""] = in_order(says("THE SUMMARY"))
    say("the old detail")
    clean = conversations.restart(main(crew), "clean", actor=TESTER)
    say("one", "clean")
    conversations.fork(clean, "branch", actor=TESTER)
    for name in ("clean", "branch"):
        summary, *rest = asked(say("two", name))
        assert (summary.endswith("THE SUMMARY"), rest) == (True, ["one", "two"])
    [summarising] = outside.requests[""]
    assert "the old detail" in summarising.text


def test_a_history_that_has_grown_too_long_goes_on_from_a_summary(say, crew, outside):
    say("the old detail")
    too_long = api_error(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum")
    outside.scripts |= {"a": in_order(too_long, says("Noted.")), "": in_order(says("THE SUMMARY"))}
    assert crew.run("a", "one", conversation="main").status == "succeeded"
    request = say("two")
    assert ("THE SUMMARY" in request.text, "the old detail" in request.text) == (True, False)
    assert (request.text.endswith("one\nNoted.\ntwo"), len(outside.requests[""])) == (True, 1)


def test_one_run_at_a_time(say, crew):
    first, second = (crew.start("a", conversation="main") for _ in range(2))
    assert (claim_next().run, claim_next()) == (first, None)
    assert second.waits.values_list("reason", "holder_ids").get() == ("conversation_busy", [str(first.id)])


def test_the_open_calls_of_a_cancelled_run_get_error_results(crew, outside):
    escalate = calls(tool("escalate", customer="c", cause="?", recommendation="!"))
    crew.apply({"a": outside.role("a", escalate, says("Ok."), tools=["escalate"])})
    controls.cancel(crew.run("a", conversation="main"), actor=TESTER)
    assert crew.run("a", conversation="main").status == "succeeded"
    assert outside.requests["a"][-1].messages[2]["content"][0]["is_error"]


def test_a_resumed_conversation_is_told_what_changed_in_memory(crew, outside):
    def put(*names):
        writes = [tool("memory_write", key=f"n/{name}", value=1) for name in names]
        outside.scripts["b"] = in_order(calls(*writes), says("Ok."))
        crew.run("b")

    reads = calls(*[tool("memory_read", key=f"n/{name}") for name in ("same", "changed", "gone", "new")])
    memory = {"write": ["n"]}
    crew.apply({"a": outside.role("a", reads, says("Ok."), memory=memory), "b": outside.role("b", memory=memory)})
    put("same", "changed", "gone")
    crew.run("a", conversation="main")
    put("changed", "new", "unread")
    eviction.delete(crew.fleet, "n/gone", actor=TESTER)
    crew.run("a", conversation="main")
    notice = outside.requests["a"][-1].messages[-1]["content"][0]["text"].splitlines()[1:]
    assert notice == ["- n/changed has a new version", "- n/gone no longer exists", "- n/new exists now"]


BROKEN = api_error(400, "invalid_request_error")


def ask_again(crew):
    triggers.retry(crew.runs("a")[-1], actor=TESTER)
    drain()


def test_a_question_that_is_asked_again_is_sent_once(say, crew, outside):
    say("one")
    outside.scripts["a"] = in_order(BROKEN, BROKEN, says("Noted."))
    crew.run("a", "two", conversation="main")
    ask_again(crew)
    ask_again(crew)
    assert asked(outside.requests["a"][-1]) == ["one", "two"]
    assert asked(say("three")) == ["one", "two", "three"]


def test_asking_again_keeps_what_the_failed_attempt_did(crew, outside):
    crew.apply({"a": outside.role("a", tools=["pay"])}, tools={"pay": outside.http_tool("pay", {}, {"id": "PAID-7"})})
    outside.scripts["a"] = in_order(calls(tool("pay")), BROKEN, says("Paid."))
    crew.run("a", "Pay the bill.", conversation="main")
    ask_again(crew)
    request = outside.requests["a"][-1]
    assert (request.text.count("Pay the bill."), "PAID-7" in str(request.messages)) == (1, True)
    assert request.messages[-1]["content"][0]["text"].startswith("Your work on the user's last message broke off.")


def test_a_stopped_message_is_marked_as_withdrawn(crew, outside):
    escalate = calls(tool("escalate", customer="c", cause="?", recommendation="!"))
    crew.apply({"a": outside.role("a", escalate, says("Ok."), tools=["escalate"])})
    controls.cancel(crew.run("a", "Delete everything.", conversation="main"), actor=TESTER)
    crew.run("a", "Hello.", conversation="main")
    mark, message = (block["text"] for block in outside.requests["a"][-1].messages[-1]["content"])
    assert ("that message is withdrawn" in mark, message) == (True, "Hello.")


@pytest.mark.parametrize("turn", [None, 2])
def test_the_fork_of_a_restart_that_failed_begins_from_the_summary(say, crew, outside, turn):
    outside.scripts[""] = in_order(BROKEN, says("THE SUMMARY"))
    say("the old detail")
    clean = conversations.restart(main(crew), "clean", actor=TESTER)
    assert crew.run("a", "one", conversation="clean").status == "failed"
    conversations.fork(clean, "branch", turn=turn, actor=TESTER)
    request = say("two", "branch")
    assert ("THE SUMMARY" in request.text, "the old detail" in request.text) == (True, False)
