import json
from datetime import timedelta

import pytest

from apps.core import clock
from apps.runs import spans
from apps.traces import retention
from apps.traces.writer import write_spans
from tests.support.crew import claim_next
from tests.support.outside import calls, says, tool
from tests.support.watchlist import run_watchlist
from tests.traces.spans import TRACE, record, sid

HOSTILE = '<script>alert(1)</script><img src="https://evil.example/x" onerror="alert(1)"> ![x](https://evil.example/y)'
INGESTED = f"/fleets/crew/traces/{TRACE}/spans/{sid(1)}/"


def place(span):
    return f"/fleets/crew/traces/{span.trace_id}/spans/{span.span_id}/"


def pane(span):
    return f"{place(span)}pane/"


def in_order(text, *pieces):
    for piece in pieces:
        assert piece in text
        text = text.partition(piece)[2]


def test_a_run_shows_its_failures_first_and_the_tools_that_it_left_alone(reader, crew, outside):
    scan, _ = run_watchlist(crew, outside, site_down=True)
    text = reader.text(pane(scan))
    in_order(text, "1 failed call", "HTTP 404", "Answer", "Scanned.", "fetch_page ×2, 1 failed")
    in_order(text, "Offered, not used", "escalate", "You play scan.", "User", "Go.", "Calls fetch_page", "Pro costs")


def test_a_model_call_shows_what_it_was_sent_and_nothing_later(reader, crew, outside):
    scan, _ = run_watchlist(crew, outside)
    text = reader.text(pane(crew.spans(scan, kind="model")[1]))
    in_order(text, "Input100", "Output10", "Cost$0.0", "Reply tool_use", "Calls delegate", "Pro costs $59")
    assert "Yes, from $49." not in text


def test_a_failed_call_leads_to_when_it_last_worked_and_to_what_came_of_it(reader, crew, outside):
    good, _ = run_watchlist(crew, outside)
    scan, _ = run_watchlist(crew, outside, site_down=True)
    [failed] = crew.spans(scan, name="execute_tool fetch_page", status="error")
    assert good.calls.get(subject__endswith="globex").span_id in reader.link(pane(failed), "worked")
    in_order(reader.text(pane(failed)), "HTTP 404", "Input", "What the model did next", "Calls delegate")


def test_a_model_call_that_is_no_turn_is_not_shown_with_the_runs_conversation(reader, crew, fleet):
    run = crew.run("a", "The opening words.")
    judge = spans.record(run, "model", "judge grounded", {"gen_ai.evaluation.explanation": "It cites a diff."})
    text = reader.text(f"/fleets/crew/traces/{run.trace_id}/spans/{judge}/pane/")
    assert "It cites a diff." in text
    assert "opening words" not in text


def test_a_read_and_its_write_lead_to_each_other(reader, crew, outside):
    scan, writer = run_watchlist(crew, outside)
    [write], [read] = crew.spans(scan, kind="memory"), crew.spans(writer, kind="memory")
    assert reader.link(pane(crew.spans(writer, kind="tool")[0]), "Written by scan") == place(write)
    assert reader.link(pane(write), "writer") == place(read)
    assert reader.client.get(f"{place(read)}download/value/").json() == {"price": 59}


def test_a_call_shows_the_rules_and_violations_below_it(reader, crew, outside):
    scan, _ = run_watchlist(crew, outside)
    [stored] = crew.spans(scan, name="execute_tool memory_write")
    assert "The rule audit allowed it It is logged." in reader.text(pane(stored))
    rejected, accepted = crew.spans(scan, name="execute_tool handoff_findings")
    in_order(reader.text(pane(rejected)), "breaks the contract", "Rejected", "items[0].site", "Input")
    assert reader.link(pane(rejected), "A later call made up for it") == place(accepted)


def test_a_wait_names_who_held_the_slots(reader, crew, outside):
    crew.apply({"a": outside.role("a")}, limits={"max_parallel_runs": 1})
    holder = crew.start("a")
    claim_next()
    waiting = crew.start("a")
    assert "All of the fleet's slots are taken (the limit was 1)." in reader.text(pane(waiting))
    assert reader.link(pane(waiting), f"a {holder.short_id}") == f"/runs/{holder.id}/"


def test_the_cap_that_fired_is_named(reader, crew, outside):
    costly = calls(tool("memory_list"), usage={"input_tokens": 5000, "output_tokens": 10})
    role = outside.role("a", costly, says("Stopped."), memory={"read": ["n"]})
    crew.apply({"a": role}, budgets=[{"tokens": 1000, "per": "run"}])
    run = crew.run("a")
    assert "was stopped by a's budget of 1,000 tokens a run" in reader.text(f"/runs/{run.id}/")
    in_order(
        reader.text(pane(crew.spans(run, kind="tool")[0])), "A budget was spent", "per run", "5,010 of 1,000 tokens"
    )


def test_a_tool_shows_more_than_its_spans_preview(reader, crew, outside):
    tools = {"dump": outside.http_tool("dump", {"text": "string"}, {"rows": "r" * 5000 + "LAST ROW"})}
    crew.apply(
        {"a": outside.role("a", calls(tool("dump", text="t" * 5000 + "END")), says("Ok."), tools=["dump"])}, tools=tools
    )
    in_order(reader.text(pane(crew.spans(crew.run("a"), kind="tool")[0])), "Input", "tEND", "Result", "rLAST ROW")


def test_a_long_conversation_is_read_backwards_a_page_at_a_time(reader, crew, outside):
    many = calls(*[tool("memory_list", prefix=f"n/{number}") for number in range(35)])
    crew.apply({"a": outside.role("a", many, says("Done."), memory={"read": ["n"]})})
    run = crew.run("a", "The opening words.")
    assert "The opening words." not in reader.text(pane(run))
    assert "The opening words." in reader.text(reader.link(pane(run), "Show earlier"))
    assert "not a position" in reader.text(f"{place(run)}messages/", 400, before="-1")


def test_five_megabytes_are_cut_and_can_be_downloaded(reader, fleet):
    huge = "word " * 1_000_000 + "END"
    sent = json.dumps([{"role": "user", "content": huge}])
    write_spans(fleet.pk, [record(1, attributes={"output.value": huge, "gen_ai.input.messages": sent})])
    assert max(len(reader.html(INGESTED + part)) for part in ("", "attributes/")) < 100_000
    assert "Cut after 20,000 of 5,000,003 characters" in reader.text(INGESTED)
    assert reader.html(f"{INGESTED}download/output/") == huge
    assert huge in reader.html(reader.link(INGESTED, "Download all of it"))
    assert "no such content" in reader.text(f"{INGESTED}download/step-1/", 404)


def test_expired_content_is_said_to_have_expired(reader, fleet):
    write_spans(fleet.pk, [record(1, status="error", error="No route.", attributes={"input.value": "A secret."})])
    retention.expire_payloads(fleet.pk, clock.now() + timedelta(days=999))
    text = reader.text(f"{INGESTED}pane/")
    in_order(text, "No route.", "content has expired")
    assert "A secret." not in text


def test_raw_attributes_are_one_click_deeper(reader, fleet):
    write_spans(fleet.pk, [record(1, attributes={"db.rows": 42})])
    assert "db.rows" not in reader.text(INGESTED)
    assert "db.rows42" in reader.text(f"{INGESTED}attributes/")


def test_what_anyone_wrote_stays_text(reader, crew, outside):
    crew.apply({"a": outside.role("a", calls(tool(HOSTILE, **{HOSTILE: HOSTILE})), says(HOSTILE))})
    earlier, run = crew.run("a"), crew.run("a", HOSTILE)
    sent = [{"role": HOSTILE, "name": HOSTILE, "content": HOSTILE, "tool_calls": [{"name": HOSTILE}]}]
    attributes = {HOSTILE: HOSTILE, "gen_ai.input.messages": json.dumps(sent), "output.value": HOSTILE}
    named = dict.fromkeys(["name", "role", "model", "error"], HOSTILE)
    write_spans(run.fleet_id, [record(1, kind="agent", status="error", attributes=attributes, **named)])
    urls = [INGESTED, f"{INGESTED}attributes/", "/fleets/crew/traces/", f"/fleets/crew/runs/?q={HOSTILE}"]
    for url in [*urls, f"/runs/{run.id}/compare/?with={earlier.id}", *map(place, crew.spans(run))]:
        page = reader.html(url)
        assert "&lt;script&gt;" in page
        assert "<script>alert" not in page
        assert '<img src="https://evil' not in page


def event(name, **attributes):
    return {"name": name, "time_ns": 0, "attributes": attributes}


CALL = {"type": "tool_call", "name": "weather", "arguments": {"city": "Oslo"}}
SPELLINGS = {
    "GenAI": {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Rain?"}]}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [CALL]}]),
    },
    "OpenInference": {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "Rain?",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "weather",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": '{"city": "Oslo"}',
    },
    "OpenLLMetry": {
        "gen_ai.prompt.0.role": "human",
        "gen_ai.prompt.0.content": "Rain?",
        "gen_ai.completion.0.tool_calls.0.name": "weather",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"city": "Oslo"}',
    },
    "Vercel": {
        "ai.prompt.messages": json.dumps([{"role": "user", "content": [{"type": "text", "text": "Rain?"}]}]),
        "ai.response.toolCalls": json.dumps([{"toolName": "weather", "input": '{"city": "Oslo"}'}]),
    },
}


@pytest.mark.parametrize("convention", SPELLINGS)
def test_ingested_messages_read_as_a_conversation(reader, fleet, convention):
    write_spans(fleet.pk, [record(1, attributes=SPELLINGS[convention])])
    assert "Reply Assistant Calls weather cityOslo Sent to the model User Rain?" in reader.text(f"{INGESTED}pane/")


@pytest.mark.parametrize(
    "events",
    [
        [event("gen_ai.user.message", content="Rain?"), event("gen_ai.choice", message="Yes.")],
        [event("data.input", input=['{"user": "Rain?"}']), event("data.output", response='{"assistant": "Yes."}')],
    ],
)
def test_messages_on_events_read_as_a_conversation(reader, fleet, events):
    write_spans(fleet.pk, [record(1, otlp={"events": events})])
    assert "Reply Assistant Yes. Sent to the model User Rain?" in reader.text(f"{INGESTED}pane/")


def test_messages_of_any_shape_are_shown(reader, fleet):
    odd = [7, None, [[]], {"role": 7, "parts": {"type": []}}, {"tool_calls": [1, {"function": 2}], "name": {}}]
    values = [json.dumps(odd), '[{"role": "\\ud83d", "content": "\\ud83d"}]', '{"\\ud83d": "\\ud83d"}', "[" * 50_000]
    values += ["[" * 900 + "]" * 900, "[1" + "0" * 5000 + "]", 7, {"a": None}]
    names = ("gen_ai.input.messages", "gen_ai.output.messages", "ai.response.toolCalls", "output.value")
    write_spans(fleet.pk, [record(n, attributes=dict.fromkeys(names, value)) for n, value in enumerate(values, 1)])
    for number in range(1, len(values) + 1):
        assert "Ids and raw attributes" in reader.text(f"/fleets/crew/traces/{TRACE}/spans/{sid(number)}/pane/")


def test_claude_codes_tool_goes_by_its_name_and_command(reader, fleet):
    attributes, output = {"tool_name": "Bash", "full_command": "cat parcels"}, event("tool.output", output="77 Basel")
    tool_call = record(2, 1, name="claude_code.tool", kind="tool", attributes=attributes, otlp={"events": [output]})
    write_spans(fleet.pk, [record(1), tool_call])
    in_order(reader.text(INGESTED), "Bash", "command: cat parcels")
    in_order(reader.text(f"/fleets/crew/traces/{TRACE}/spans/{sid(2)}/pane/"), "Bash", "cat parcels", "77 Basel")


def test_a_call_that_is_counted_elsewhere_leads_there(reader, fleet):
    times = {"started_at": clock.now(), "ended_at": clock.now() + timedelta(seconds=1)}
    same = {"tokens": 5, "response_id": "msg_1", **times}
    write_spans(fleet.pk, [record(1, **same), record(2, 3, trace_id="cd" * 16, **same)])
    assert reader.link(INGESTED, "Another span") == f"/fleets/crew/traces/{'cd' * 16}/spans/{sid(2)}/"
