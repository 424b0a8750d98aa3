"""Viewers see that confidential content exists, and not what it says."""

import json
import re
from string import Formatter

import pytest
from django.utils.html import strip_tags

from apps.api.mcp.tools import TOOLS
from apps.engine import decisions
from apps.followup import reviews
from apps.memory import eviction
from apps.memory.models import Version
from apps.replay import cases, changes
from apps.runs.models import Run, ToolCall
from apps.traces import reading
from apps.traces.models import Span, SpanPayload
from apps.traces.records import Kind, SpanRecord, Status
from apps.traces.writer import write_spans
from tests.confidential.conftest import SECRET
from tests.support.crew import TESTER, drain
from tests.support.outside import calls, tool
from tests.test_who_may_do_what import PAGES, PROGRAMS

F, A = "/fleets/crew", "/api/v1/fleets/crew"
MORE_PAGES = [
    F + "/memory/?log=all",
    F + "/memory/?prefix=notes/",
    F + "/outcomes/briefing/?download=1",
    F + "/runs/?status=rated_bad",
    F + "/knowledge/?q=help",
    F + "/roles/teller/",
    F + "/roles/teller/chat/",
    F + "/why/?q=where+does+$59+come+from",
    "/jump/?q=notes",
    *(f"{F}/traces/{{trace}}/spans/{{span}}/download/{part}/" for part in ("input", "output", "error")),
]


def worked(bank):
    """The values for each placeholder of an address, with those that belong together in one row."""
    crew, fleet = bank.apply().crew, bank.fleet
    crew.run("teller", f"About {SECRET}", conversation=f"about {SECRET}")
    crew.run("asker")
    decisions.decide(fleet.approvals.get(), approve=True, note=SECRET, actor=TESTER)
    scan = crew.run("scan")
    [writer] = crew.runs("writer")
    reviews.rate(writer, bank.people["owner"], False, SECRET)
    eviction.delete(fleet, f"notes/{SECRET}", actor=TESTER)
    case = cases.keep(scan, SECRET, {"writer": {"does_not_contain": [SECRET]}}, actor=TESTER)
    cases.start(case, changes.Changes(), actor=TESTER)
    drain()
    runs = fleet.runs.exclude(role__name="scan", replay__isnull=False)
    one_of_each_kind = {(span.kind, span.status, span.name): span for span in Span.objects.order_by("-pk")}
    return [
        [{"run": run.pk, "trace": run.trace_id, "span": run.span_id} for run in runs],
        [{"trace": span.trace_id, "span": span.span_id} for span in one_of_each_kind.values()],
        [{"calling_run": call.run_id, "call": call.pk} for call in ToolCall.objects.filter(run=scan)],
        *(
            [{name: pk} for pk in rows.values_list("pk", flat=True)]
            for name, rows in {
                "approval": fleet.approvals,
                "handoff": fleet.handoffs.filter(producer_run=scan),
                "conversation": fleet.conversations,
                "memory_version": Version.objects.filter(replay=None),
                "replay": fleet.replays,
            }.items()
        ),
    ]


def addresses(patterns, groups):
    for pattern in patterns:
        names = {name for _, name, _, _ in Formatter().parse(pattern) if name}
        fitting = [group for group in groups if names <= group[0].keys()] if names else [[{}]]
        assert fitting, f"Give {pattern} something confidential to show, in `worked`."
        group = fitting[-1] if "/pane/" in pattern or "/download/" in pattern else fitting[0]
        yield from dict.fromkeys(pattern.format(**ids) for ids in group)


def open_to(caller, table):
    return [address for methods, address, allowed, *_ in table if "GET" in methods and caller in allowed]


def text_of(response):
    assert response.status_code < 500
    return response.getvalue().decode() + str(response.headers)


def mcp(client, name, **arguments):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return client.post("/mcp", call, "application/json", headers={"Accept": "application/json"}).text


def test_no_route_tells_a_viewer_or_a_view_token(bank):
    groups = worked(bank)
    signed_out = open_to("signed out", PAGES)
    pages = [it for it in open_to("viewer", PAGES) if it not in signed_out] + MORE_PAGES
    walks = [(bank.browser("viewer"), pages), (program := bank.program("view"), open_to("view token", PROGRAMS))]
    told = [
        f"{address}: {found[0]}"
        for client, patterns in walks
        for address in addresses(patterns, groups)
        if (found := re.search(f".{{0,80}}{SECRET}", text_of(client.get(address))))
    ]
    assert not told, "\n".join(told)

    run, replay = bank.crew.runs("scan")[0], bank.fleet.replays.get()
    given = {"fleet": "crew", "run_id": str(run.id), "span_id": run.span_id, "replay_id": str(replay.id)}
    for name, offered in TOOLS.items():
        arguments = {key: value for key, value in given.items() if key in offered.arguments.model_fields}
        arguments |= {"search": {"q": "owes"}, "follow": {"text": "owes"}}.get(name, {})
        assert SECRET not in mcp(program, name, **arguments), name
    assert "[confidential]" in mcp(program, "get_run", run_id=str(run.id))

    owner = bank.browser("owner")  # the walk would have seen it
    for page in ("outcomes/briefing", "runs", "approvals", "deliveries", "memory", "spend", "tests", "why"):
        assert SECRET in owner.get(f"{F}/{page}/").text, page
    assert SECRET in mcp(bank.program("run"), "get_run", run_id=str(run.id))


def test_a_search_tells_a_viewer_nothing_by_matching(bank):
    scan = bank.apply().crew.run("scan")
    pages = [
        F + "/runs/?q={}",
        F + "/knowledge/?q={}",
        F + "/memory/?prefix=notes/{}",
        F + "/memory/?log=all&prefix=notes/{}",
        F + "/memory/entries/notes/{}",
        F + '/why/?q=where+is+"{}"+in+the+briefing',
        f"{F}/traces/{scan.trace_id}/?q={{}}",
        f"/runs/{scan.id}/follow/?text={{}}",
        "/jump/?q={}",
    ]
    routes = [A + "/" + it for it in ("runs?q={}", "search?q={}", "traces?q={}", "memory/entries/notes/{}")]
    routes += [A + "/memory/entries?prefix=notes/{}", A + "/memory/events?key=notes/{}"]
    routes += [f"/api/v1/runs/{scan.id}/follow?text={{}}"]

    def tells(client, address):
        """The words by which its answer differs between a text that is there and one that is not."""
        texts = [client.get(address.format(word)).text.replace(word, "") for word in (SECRET, "wellensitt7")]
        one, other = (set(re.findall(r"\b[a-z]{4,}\b", strip_tags(text))) for text in texts)
        return (one ^ other) - {"just", "second", "seconds", "minute"}

    for barred, reader, asked in (
        (bank.browser("viewer"), bank.browser("owner"), pages),
        (bank.program("view"), bank.program("run"), routes),
    ):
        told = [f"{address}: {lines}" for address in asked if (lines := tells(barred, address))]
        assert not told, "\n".join(told)
        assert [address for address in asked if not tells(reader, address)] == []


def test_a_viewer_gets_the_same_verdict_and_all_that_is_not_confidential(bank):
    crew = bank.apply().crew
    scan, greeting = crew.run("scan"), crew.run("greeter")
    viewer, owner = bank.program("view"), bank.program("own")

    def verdict(client):
        found = client.get(A + "/why?outcome=briefing").json()
        return found["state"], found["verdict"], [(it["code"], it["run_id"], it["span_id"]) for it in found["causes"]]

    assert verdict(viewer) == verdict(owner)
    assert verdict(viewer)[:2] == ("degraded", "explained")
    shown = viewer.get(f"/api/v1/runs/{scan.id}").json()
    assert (shown["status"], shown["output"]) == ("succeeded", "[confidential]")
    assert "confidential" in shown["labels"]
    assert viewer.get(f"/api/v1/runs/{greeting.id}").json()["output"] == greeting.output
    assert [it["text"] for it in viewer.get(f"/api/v1/runs/{greeting.id}/sources").json()["items"]] == ["$12"]
    assert [it["id"] for it in viewer.get(A + "/runs?q=morning").json()["items"]] == [str(greeting.id)]
    assert viewer.get(f"/api/v1/runs/{scan.id}/sources").status_code == 403
    browser = bank.browser("viewer")
    assert "This answer is confidential" in browser.get(F + "/outcomes/briefing/").text
    assert browser.post(f"/runs/{scan.id}/rate/", {"opinion": "bad"}).status_code == 403


@pytest.mark.parametrize("access", ["engineer", "role owner"])
def test_whoever_may_run_something_reads_it(bank, access):
    run, other = bank.apply().crew.run("teller"), bank.people["other"]
    if access == "engineer":
        bank.fleet.memberships.create(user=other, level="engineer")
    else:
        bank.fleet.roles.filter(name="greeter").update(owner=other)
    assert SECRET in bank.browser("other").get(f"/runs/{run.id}/").text


def test_it_stays_hidden_after_its_mark_is_taken_away(bank):
    run = bank.apply().crew.run("teller")
    bank.crew.apply({"teller": {"prompt": "Tell."}})
    assert SECRET not in bank.program("view").get(f"/api/v1/runs/{run.id}").text


def test_memory_stays_hidden_after_its_writer_has_gone(bank):
    bank.apply().crew.run("scan")
    Version.objects.update(run=None)
    entries, viewer = A + "/memory/entries", bank.program("view")
    assert [it["key"] for it in viewer.get(entries).json()["items"]] == ["[confidential]"] * 2
    assert viewer.get(entries + "/notes/a").status_code == 404


def test_what_a_service_reports_into_a_confidential_trace_is_hidden_too(bank):
    run = bank.apply().crew.run("teller")
    place = {"trace_id": run.trace_id, "span_id": "ab" * 8, "parent_span_id": run.span_id}
    times = {"started_at": run.started_at, "ended_at": run.ended_at}
    reported = SpanRecord(name=SECRET, kind=Kind.OTHER, status=Status.OK, attributes={SECRET: 1}, **place, **times)
    write_spans(bank.fleet.pk, [reported])
    viewer, owner = bank.program("view"), bank.program("own")
    for address in (f"{A}/traces/{run.trace_id}/spans", f"{A}/search?q={SECRET}"):
        assert SECRET in {it["name"] for it in owner.get(address).json()["items"]}
        assert SECRET not in viewer.get(address).text


def test_the_guards_question_shows_its_passage_to_no_viewer_and_in_no_alert(bank, outside, slack):
    crew, source = bank.apply(guard="ask", alerts=[{"slack": "C0123456"}]).crew, f"{outside.url}/open/{SECRET}"
    reads = calls(tool("crm"), tool("fetch_page", url=source))
    outside.role("scan", reads, calls(tool("fetch_page", url=f"{source}?again")))
    scan = crew.run("scan")
    viewer, owner = bank.browser("viewer"), bank.browser("owner")
    for page in (f"{F}/approvals/{bank.fleet.approvals.get().pk}/", f"/runs/{scan.id}/", f"/runs/{scan.id}/why/"):
        assert SECRET not in viewer.get(page).text, page
    assert "What it read" in owner.get(F + "/approvals/").text
    assert SECRET not in bank.program("view").get(f"/api/v1/runs/{scan.id}").text
    assert SECRET not in bank.fleet.messages.get(purpose="alert").text


def test_a_viewer_who_is_named_as_approver_reads_and_corrects_that_request(bank, outside):
    contract = {"handoff": "findings", "producer": "scan", "consumer": "writer", "approval": True}
    contract |= {"approvers": ["viewer@example.com"], "schema": {"customers": [{"name": "string"}]}}
    scan = bank.apply(handoffs=[contract]).crew.run("scan")
    viewer, page = bank.browser("viewer"), f"{F}/approvals/{bank.fleet.approvals.get().pk}/"
    for address in (F + "/approvals/", page, page + "correct/"):
        assert SECRET in viewer.get(address).text, address
    assert SECRET not in viewer.get(f"/runs/{scan.id}/").text
    viewer.post(page + "decide/", {"decision": "approve"})
    assert SECRET in bank.crew.runs("writer")[0].input


def test_a_run_that_turns_confidential_while_its_page_is_drawn_stays_hidden(bank, monkeypatch):
    run = bank.apply().crew.start("greeter")
    stored_details = reading._stored_details

    def after_the_next_step(spans):
        Run.objects.filter(pk=run.pk).update(labels=["confidential"], input=SECRET)
        SpanPayload.objects.update(body=json.dumps({"attributes": {"fleetdash.run.input": SECRET}}))
        return stored_details(spans)

    monkeypatch.setattr(reading, "_stored_details", after_the_next_step)
    page = bank.browser("viewer").get(f"/runs/{run.id}/").text
    assert SECRET not in page
    assert "[confidential]" in page
