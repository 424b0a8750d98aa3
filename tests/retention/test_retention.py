import json
import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.db.models import Sum
from django.urls import reverse

from apps.accounts.models import User
from apps.background import tasks
from apps.budgets.models import Spend
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.diagnosis.explain import EXPIRED, explain_outcome, explain_run
from apps.engine import decisions, delivery, presence, triggers
from apps.fleets import tokens
from apps.memory.models import Event, Snapshot, Version
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.retention import purge
from apps.runs import conversations
from apps.runs.models import Run
from apps.traces import search
from apps.traces.models import Span, Trace
from apps.traces.writer import write_spans
from apps.worker import purging
from tests.diagnosis.watchlist import BRIEFING, Watchlist
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import calls, says, tool
from tests.traces.spans import record


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(purge, "RUNS_IN_A_BATCH", 2)
    monkeypatch.setattr(purge, "ROWS_IN_A_BATCH", 2)
    monkeypatch.setattr(purge, "PAUSE_SECONDS", 0)


def after(days):
    return clock.travel(timedelta(days=days))


def purge_after(days):
    with after(days):
        purge.purge_expired()


def tables_holding(text):
    return {model.__name__ for model in apps.get_models() if text in str(list(model._base_manager.values_list()))}


def whole(run):
    return Run.objects.filter(pk=run.pk, payloads_expired=False).exists()


@pytest.fixture
def clerk(crew, outside):
    """A chain that leaves the word in every kind of payload, and then one that replaces its memory entry."""

    def work(word):
        note = outside.role(
            "note",
            calls(tool("memory_write", key="notes/a", value=word), tool("handoff_note", text=word)),
            says(word),
            memory={"write": ["notes"]},
            deliver=[{"email": "desk@example.com"}],
        )
        contract = {"handoff": "note", "producer": "note", "consumer": "file", "schema": {"text": "string"}}
        crew.apply({"note": note, "file": outside.role("file", says(word))}, handoffs=[contract | {"approval": True}])
        run = crew.run("note", word, conversation=f"talk {len(crew.runs('note'))}")
        decisions.decide(crew.fleet.approvals.get(status="pending"), approve=True, note="", actor=TESTER)
        drain()
        search.index_backlog()
        Message.objects.update(status="failed", ended_at=clock.now())
        return run

    old = work("zebra")
    with after(20):
        work("okapi")
    return old


def test_payloads_go_after_30_days_runs_after_400_and_spend_never(clerk):
    spend, alerts = Spend.objects.aggregate(Sum("cost"), Sum("output")), {"Incident", "Message"}
    purge_after(29)
    assert tables_holding("zebra") >= {"Run", "Step", "Handoff", "Approval", "Version", "Message", "SpanWords"}

    purge_after(31)
    assert tables_holding("zebra") - alerts == {"Version"}  # it was replaced only 11 days ago
    purge_after(51)
    assert tables_holding("zebra") == set()
    assert tables_holding("okapi") == {"Version"}  # the current entry
    assert (Run.objects.count(), Event.objects.count()) == (4, 2)

    purge_after(421)
    assert [model for model in (Run, Span, Trace, Message) if model.objects.exists()] == []
    assert Version.objects.get().entry.version.value == "okapi"
    assert Spend.objects.aggregate(Sum("cost"), Sum("output")) == spend


def test_every_page_that_an_expired_run_leads_to_answers(clerk, client, crew):
    purge_after(51)
    client.force_login(User.objects.create_superuser("engineer@example.com", None))
    spans = Span.objects.filter(trace_id=clerk.trace_id).values_list("span_id", flat=True)
    starts = [f"/runs/{clerk.id}/{page}" for page in ("", "why/", "compare/")]
    starts += [f"/fleets/crew/traces/{clerk.trace_id}/spans/{span_id}/pane/" for span_id in spans]
    starts += ["/fleets/crew/approvals/", "/fleets/crew/deliveries/"]
    starts += [
        f"/fleets/crew/handoffs/{clerk.handoffs.get().id}/",
        f"/fleets/crew/memory/entries/notes/a?version={clerk.memory_writes.get().pk}",
    ]
    starts += [reverse("dashboard:conversation", args=["crew", clerk.conversation_id])]
    linked = set()
    for address in starts:
        page = client.get(address).text
        assert "expired" in page, address
        linked.update(re.findall(r'(?:href|hx-get)="(/(?:fleets|runs)/[^"#?]*)', page))
    assert [address for address in linked if client.get(address, follow=True).status_code != 200] == []

    token = tokens.create_token("admin", access="own", fleet=None, actor=TESTER)[1]
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    for things in ("runs", "handoffs", "approvals"):
        assert {item["payloads_expired"] for item in client.get(f"/api/v1/fleets/crew/{things}").json()["items"]} == {
            True
        }
    assert client.get(f"/api/v1/runs/{clerk.id}/why").json()["evidence_expired"]
    assert client.get(f"/api/v1/fleets/crew/traces/{clerk.trace_id}/spans").status_code == 200


def test_what_has_expired_is_not_retried_or_sent_again(clerk):
    purge_after(31)
    handoff = clerk.handoffs.get()
    clerk.handoffs.update(status="rejected")
    for again, what in [
        (triggers.retry, clerk),
        (delivery.deliver_again, handoff),
        (queueing.send_again, clerk.messages.get(purpose="delivery")),
    ]:
        with pytest.raises(Conflict, match="expired"):
            again(what, actor=TESTER)


def test_diagnoses_and_the_archive_outlive_payloads_and_the_last_good_chain_outlives_all(crew, outside):
    watchlist = Watchlist(crew, outside)
    older, good, empty, newest = (watchlist.week(**week) for week in ({}, {}, *[{"findings": [], "down": [0, 1]}] * 2))

    def told():
        found = [explain_outcome(crew.fleet, "briefing", chain=week.start.id) for week in (older, empty)]
        found += [explain_run(Run.objects.get(pk=older.start.pk))]
        return [(each.state, each.summary.removesuffix(f" {EXPIRED}"), [s.text for s in each.steps]) for each in found]

    before = told()
    purge_after(31)
    assert told() == before
    assert [whole(week.start) for week in (older, good, empty)] == [False, True, False]
    assert Run.objects.get(pk=older.run.pk).output == BRIEFING

    purge_after(401)
    assert set(Run.objects.values_list("trace_id", flat=True)) == {good.run.trace_id, newest.run.trace_id}
    assert whole(good.run)
    assert watchlist.why().headline == newest.headline


def test_an_approvals_summary_goes_from_its_alert_too(crew, outside):
    ask = calls(tool("escalate", customer="Zelda", cause="Over the cap.", recommendation="Pay."))
    crew.apply({"a": outside.role("a", ask, says("Done."), tools=["escalate"])})
    crew.run("a")
    decisions.decide(crew.fleet.approvals.get(), approve=True, actor=TESTER)
    drain()
    assert "Incident" in tables_holding("Zelda")
    purge_after(31)
    assert tables_holding("Zelda") == set()


def test_unfinished_chains_and_held_handoffs_stay(crew, outside):
    roles = {name: outside.role(name, calls(tool(f"handoff_{name}")), says("Done.")) for name in ("a", "b")}
    roles |= {"paused": outside.role("paused", paused=True), "c": outside.role("c", says("Hello."))}
    contracts = [
        {"handoff": "a", "producer": "a", "consumer": "paused", "schema": {}},
        {"handoff": "b", "producer": "b", "consumer": "c", "schema": {}, "not_before": "0 0 29 2 *"},
    ]
    crew.apply(roles, handoffs=contracts, retention={"runs": "2d"})
    unfinished, held, done = crew.run("a"), crew.run("b"), crew.run("c")
    purge_after(3)
    assert (whole(unfinished), whole(held), Run.objects.filter(pk=done.pk).exists()) == (True, True, False)
    assert not Trace.objects.filter(payloads_expired=True).exists()


def test_a_conversation_stays_while_it_or_a_fork_is_in_use(crew, outside):
    heard = []
    crew.apply({"chat": outside.role("chat", lambda request: heard.append(json.dumps(request.body)) or says("Yes."))})
    first = {name: crew.run("chat", f"first of {name}", conversation=name) for name in ("used", "forked", "quiet")}
    with after(20):
        crew.run("chat", conversation="used")
        conversations.fork(first["forked"].conversation, "branch", actor=TESTER)
    purge_after(31)
    assert {name for name, run in first.items() if whole(run)} == {"used", "forked"}

    with pytest.raises(Conflict, match="expired"):
        conversations.fork(first["quiet"].conversation, "late", actor=TESTER)
    with after(31):
        assert crew.run("chat", conversation="quiet").status == "succeeded"
    assert len(json.loads(heard[-1])["messages"]) == 1


def test_the_baseline_of_a_page_stays_and_so_does_one_that_a_retry_needs(crew, outside):
    for day in (0, 1, 20):
        url = outside.serve("/prices", f"Day {day}", content_type="text/plain")
        crew.apply({"a": outside.role("a", calls(tool("watch_page", url=url)), says("Seen."), tools=["watch_page"])})
        with after(day):
            crew.run("a")
    for days, left in [(40, ["Day 1", "Day 20"]), (500, ["Day 20"])]:
        purge_after(days)
        assert sorted(Snapshot.objects.values_list("text", flat=True)) == left


def test_ingested_traces_follow_their_own_fleet(crew, outside):
    fleet = crew.apply({"a": outside.role("a")}, retention={"payloads": "1d", "runs": "5d"})
    write_spans(fleet.pk, [record(1, started_at=clock.now(), ended_at=clock.now(), attributes={"said": "zebra"})])
    purge_after(2)
    assert (tables_holding("zebra"), Span.objects.count()) == (set(), 1)
    purge_after(6)
    assert not Span.objects.exists()


def test_minutes_are_not_taken_for_months(crew, outside):
    with pytest.raises(Invalid, match=r"retention\.runs.*at least 1h"):
        crew.apply({"a": outside.role("a")}, retention={"runs": "6m"})


def test_the_scheduler_leaves_the_work_to_a_worker(clerk, monkeypatch):
    rung = []
    monkeypatch.setattr(tasks, "enqueue", lambda task, _: rung.append(task))
    monkeypatch.setattr(purging, "_next_purge", 0)
    with after(31):
        presence.report("worker", "worker")
        tick()
        assert (purging.PURGE_TASK in rung, whole(clerk)) == (True, True)
        purging.purge_if_due()
    assert not whole(clerk)
