"""Why replies are put together by `Assembler`: what the SDK's helper makes of the same streams."""

import pytest

from apps.llm import client, hosts
from apps.llm.failures import ModelFailure
from apps.llm.replies import text_of
from tests.support.outside import Raw, calls, in_order, stream_of, tool

BODY = {"model": "claude-sonnet-5-5", "max_tokens": 10, "messages": [{"role": "user", "content": "Hello."}]}


def by_the_sdk():
    with hosts.client().messages.stream(**BODY) as stream:
        return stream.get_final_message()


def test_an_input_whose_end_was_lost_is_not_taken_for_whole(outside):
    broken = stream_of(calls(tool("refund", order="A1", amount=1500)), "m")
    broken.body = broken.body.replace("1500}", "15")
    outside.scripts[""] = in_order(broken)
    assert by_the_sdk().content[0].input == {"order": "A1", "amount": 15}
    with pytest.raises(ModelFailure, match="could not be read"):
        client.ask(BODY)


def test_half_an_emoji_in_an_input_does_not_cost_the_reply(outside):
    outside.scripts[""] = in_order(calls(tool("note", text="a\ud83e b")))
    with pytest.raises(ValueError, match="Unable to parse tool parameter JSON"):
        by_the_sdk()
    assert client.ask(BODY).content[0]["input"] == {"text": "a\ufffd b"}


def test_a_gateway_that_does_not_stream_is_read(outside):
    outside.scripts[""] = in_order(Raw({"content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"}))
    with pytest.raises((AssertionError, RuntimeError)):
        by_the_sdk()
    assert text_of(client.ask(BODY).content) == "Hello."
