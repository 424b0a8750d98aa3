"""A fleet through all of whose parts a customer's name has passed."""

import json
from urllib.parse import quote

from apps.accounts.models import User
from apps.diagnosis.models import Dismissal
from apps.engine import decisions
from apps.evals import ratings, trials
from apps.knowledge.documents import add_documents
from apps.outbox import sender
from apps.outbox.models import Attempt
from apps.replay import cases, changes, replays
from apps.replay.changes import Changes, OtherResult
from apps.traces.indexing import index_backlog
from tests.support import elsewhere
from tests.support.crew import TESTER, drain
from tests.support.outside import api_error, calls, says, tool
from tests.traces.exports import chat, log, send, send_logs

NAME = "Zoë Quaxley"
SURNAME = "quaxley"  # as the search indexes have it; no other word shares its first letters, which they would leave out
OWNER = "owner@example.com"


def work(crew, outside):
    owner = User.objects.filter(email=OWNER).first() or User.objects.create_user(OWNER)
    page = outside.serve(f"/people/{quote(NAME)}", f"<h1>Members</h1><p>{NAME} has joined the club.</p>" * 20)
    looks = calls(
        tool("lookup", who=NAME.upper()),
        tool("watch_page", url=page),
        tool("search_knowledge", query=NAME),
        tool("memory_write", key=f"people/{NAME}", value={NAME: json.dumps({"note": f"Call {NAME}"})}),
        tool("memory_write", key=f"people/{NAME.lower()}", value=1),
        tool("memory_read", key=f"people/{NAME}/orders"),
        tool("broken", who=NAME),
    )
    intake = outside.role(
        "intake",
        looks,
        calls(tool("refund", who=NAME)),
        calls(tool("handoff_customers", customers=NAME)),
        calls(tool("handoff_customers", customers=[{"who": NAME}, {"who": f"{NAME} junior"}])),
        says(f"Noted {NAME}."),
        tools=["lookup", "broken", "refund", "watch_page"],
        memory={"write": ["people"]},
        knowledge=["faq"],
    )
    checked = calls(tool("handoff_checked", who=NAME))
    refusal = api_error(400, "invalid_request_error", f"Not for {NAME}.")
    checker = outside.role("checker", lambda it: refusal if "junior" in it.text else [checked, says("Ok.")][it.turn])
    hook = outside.serve("/hook", f"No such customer: {NAME}", status=400)
    writer = outside.role("writer", says(f"Dear {NAME}"), join="available", deliver=[{"webhook": hook}])
    writer["evals"] = [{"name": "short", "check": "size(output) < 5"}]
    fleet = crew.apply(
        {"intake": intake, "checker": checker, "writer": writer, "agent": elsewhere.OBSERVED},
        owner=OWNER,
        tools={
            "lookup": outside.http_tool("lookup", {"who": "string"}, {"customer": NAME, "error": f"{NAME} owes us"}),
            "refund": outside.http_tool("refund", {"who": "string"}),
            "broken": outside.http_tool("broken", {"who": "string"}, f"{NAME} is locked", status=403),
        },
        hooks=[{"name": "refunds", "event": "pre_tool_use", "tool": "refund", "decision": "ask"}],
        handoffs=[
            _contract("customers", "intake", "checker", {"customers": [{"who": "string"}]}, each="customers"),
            _contract("checked", "checker", "writer", {"who": "string"}),
        ],
        outcomes={"letter": {"role": "writer"}},
        alerts=[{"webhook": outside.serve("/alerts")}],
    )
    add_documents(fleet, "faq", [(f"{NAME}.md", f"# On {NAME}\n\n{NAME} gets a discount.".encode())], actor=TESTER)

    run = crew.run("intake", f"I am {NAME}.", conversation=f"with {NAME}", idempotency_key=NAME)
    notes = {"note": f"Sorry, {NAME}", "private_note": f"{NAME} again", "input": {"who": f"Ms {NAME}"}}
    decisions.decide(fleet.approvals.get(), approve=True, actor=TESTER, **notes)
    drain()
    (letter,) = crew.runs("writer")
    ratings.rate(letter, owner, False, f"Rude to {NAME}")
    letter.grades.update(reason=f"It names {NAME}.")
    Dismissal.objects.create(role=run.role, since=run.created_at, code="tool_failed", topics=[NAME])
    cases.keep(run, f"Letter to {NAME}", {"writer": {"contains": [NAME]}, "intake": f'input != "{NAME}"'}, actor=TESTER)
    _replay(fleet, run)
    trials.start(letter.role, writer | {"prompt": f"You play writer. Mind {NAME}."}, actor=TESTER)
    drain()
    sender.send_due("webhook")
    Attempt.objects.filter(message__run=letter).update(error=f"No mailbox for {NAME}")
    _send_spans(fleet)
    index_backlog()
    return run


def _contract(name, producer, consumer, schema, **keys):
    return {"handoff": name, "producer": producer, "consumer": consumer, "schema": schema, **keys}


def _replay(fleet, run):
    other = {run.calls.get(name="lookup").span_id: OtherResult(f"{NAME} has paid", {NAME: True})}
    changed = Changes(roles={"writer": {"prompt": f"You play writer. Greet {NAME}."}}, results=other)
    replays.start(changes.plan(run, changed), actor=TESTER)
    cases.start(fleet.cases.get(), Changes(), actor=TESTER)


def _send_spans(fleet):
    program = elsewhere.Program()
    with program.span(f"ticket of {NAME}", {"session.id": NAME, NAME: 1}):
        with program.agent("agent", f"Help {NAME}", f"Helped {NAME}"):
            program.model(f"Help {NAME}", f"Helped {NAME}")
            program.tool("find", {"who": NAME}, error=f"No {NAME}").close()
        program.answers(f"helper of {NAME}", "Go.", "Done.")
    elsewhere.send(fleet, program.spans)
    send(fleet.pk, chat(1))
    send_logs(fleet.pk, log("gen_ai.user.message", body={"content": f"{NAME} here"}, of=1))
