"""The pane of a model call tells what was really sent, and by whom it was answered."""

from apps.runs import conversations
from tests.support.crew import TESTER
from tests.support.outside import Raw, api_error, calls, in_order, says, tool
from tests.support.searching import CITED, found, search, searched


def pane(span):
    return f"/fleets/crew/traces/{span.trace_id}/spans/{span.span_id}/pane/"


def test_a_cleared_result_is_shown_as_each_call_got_it(reader, crew, outside):
    page = outside.http_tool("read", {}, in_order(Raw("The first page. " * 500), Raw("The second page.")))
    too_long = api_error(400, "invalid_request_error", "prompt is too long: 3 tokens > 2 maximum", request_id="req_1")
    script = in_order(calls(tool("read")), calls(tool("read")), too_long, says("Done."))
    crew.apply({"a": outside.role("a", script, tools=["read"])}, tools={"read": page})
    run = crew.run("a")
    refused, last = (reader.text(pane(span)) for span in crew.spans(run, kind="model")[2:])
    assert ("The first page." in refused, "was cleared" in refused, "req_1" in refused) == (True, False, True)
    assert ("The first page." in last, "was cleared" in last, "too long" in last) == (False, True, False)
    for span in (run, *crew.spans(run, name="clear tool results")):
        assert "Cleared: 1 result that the model had read." in reader.text(pane(span))


def test_a_fork_shows_the_turns_that_it_inherited(reader, crew, outside):
    crew.apply({"a": outside.role("a", says("An old answer. " * 300), says("A new answer."))})
    source = crew.run("a", "An old question.", conversation="main").conversation
    conversations.fork(source, "other", actor=TESTER)
    [span] = crew.spans(crew.run("a", "A new question.", conversation="other"), kind="model")
    assert "earlier turn An old question." in reader.text(pane(span)).partition("Sent to the model")[2]
    assert reader.html(reader.link(pane(span), "Download")).count("An old answer.") == 300


def test_a_forks_turns_are_counted_on_from_those_that_it_inherited(reader, crew, fleet):
    first, second, _third = (crew.run("a", conversation="main") for _ in range(3))
    conversations.fork(first.conversation, "other", turn=2, actor=TESTER)
    forked = crew.run("a", conversation="other")
    assert "other, turn 3" in reader.text(pane(forked))
    assert reader.link(pane(forked), "the turn before") + "pane/" == pane(second)
    assert "main, turn 1 " in reader.text(pane(first))
    assert "the turn before" not in reader.text(pane(first))


def test_the_fallback_is_named(reader, crew, outside):
    script = in_order(api_error(404, "not_found_error"), says("Done."))
    crew.apply({"a": outside.role("a", script, fallback_model="claude-haiku-5-5")})
    run = crew.run("a")
    assert "so claude-haiku-5-5 takes over" in reader.text(pane(run))
    assert "Fallback forclaude-sonnet-5-5" in reader.text(pane(crew.spans(run, kind="model")[1]))


def test_a_search_shows_its_query_its_pages_and_what_was_cited(reader, crew, outside):
    crew.apply({"a": outside.role("a", searched(search(), found(), *CITED), tools=["web_search"])})
    run = crew.run("a")
    reply, call = (reader.text(pane(crew.spans(run, kind=kind)[0])) for kind in ("model", "tool"))
    for shown in ("acme prices", "https://acme.example/pricing"):
        assert shown in reply
        assert shown in call
    assert "Pro costs $59. Cited sources (1)" in reply
    assert ("Pro is $59 a month." in reply, "c2VjcmV0" in reply) == (True, False)
