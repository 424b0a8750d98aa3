"""One fleet with the text in all its parts, and the whole database searched afterwards."""

import json
import re

import pytest
from django.apps import apps
from django.db import connection, models

from apps.accounts.models import AuditEntry
from apps.budgets.models import Spend
from apps.core.verbatim import VerbatimJSONField
from apps.erasure.tables import TABLES
from apps.fleets.models import Fleet
from apps.knowledge.search import search
from apps.replay import changes, replays
from apps.replay.changes import Changes
from apps.traces.indexing import index_backlog
from apps.traces.search import search_spans
from tests.erasure import shop
from tests.erasure.database import columns_holding, dump
from tests.erasure.shop import NAME, OWNER, SURNAME
from tests.support.crew import TESTER, Crew, drain
from tests.support.pages import sign_in

# What an erasure leaves alone, and why. Anything else that can hold words needs a rule in `apps.erasure.tables`.
NOT_A_FLEETS = """
    accounts admin auth contenttypes sessions llm slack vault engine.process fleets.confinement
    account mfa socialaccount
"""
EXCUSED = {
    "no fleet's data": NOT_A_FLEETS,
    "encrypted under a key that only the form gives, and emptied after an hour": "submissions",
    "encrypted, and emptied at the end; the rest is counts and ids": "erasure",
    "the present definition, which an erasure reports and does not edit": """
        fleets.fleet.definition fleets.fleet.slug fleets.fleet.title fleets.role fleets.contract fleets.schedule
        fleets.slackchannel fleets.succession engine.tick knowledge.collection
    """,
    "a credential": "fleets.apitoken outbox.message.secret",
    "made anew from columns that have a rule": """
        budgets.total traces.spanwords knowledge.passage.heading_words knowledge.passage.content_words
    """,
    "only ids, codes, and the names of the fleet's parts": """
        alerts.incident.cause alerts.incident.link alerts.symptom approvals.approval.tool approvals.approval.hooks
        budgets.spend diagnosis.dismissal.code evals.grade.model handoffs.handoff.chosen handoffs.join.mode
        handoffs.join.feeders observed.observation.links outbox.message.key outbox.message.thread outbox.message.link
        outbox.message.buttons outbox.message.post replay.purpose runs.run.linked_span runs.run.branch
        runs.run.once_key runs.run.effect_key runs.run.worker runs.run.gaps runs.run.cause runs.run.follow_up_errors
        runs.step.tag traces.span.model traces.span.same_as traces.spanlog.address traces.searchbacklog
        traces.changedtraces traces.hourlyusage.model diagnosis.storedverdicts.release
    """,
}
IDENTIFIER = re.compile(r".*_ids?|.*digest|labels")


def test_every_column_that_can_hold_words_has_a_rule_or_an_excuse():
    covered = {f"{table.model._meta.label_lower}.{column}" for table in TABLES for column in table.columns}
    excused = {name for names in EXCUSED.values() for name in names.split()}
    wordy = (models.CharField, models.TextField, models.JSONField, models.BinaryField, VerbatimJSONField)
    missing = [
        f"{meta.label_lower}.{field.name}"
        for meta in (model._meta for model in apps.get_models() if not model._meta.proxy)
        for field in meta.concrete_fields
        if isinstance(field, wordy) and not field.choices and not IDENTIFIER.fullmatch(field.name)
        if not {meta.app_label, meta.label_lower, f"{meta.label_lower}.{field.name}"} & (excused | covered)
    ]
    assert missing == []


@pytest.fixture
def run(crew, outside):
    return shop.work(crew, outside)


def ledger():
    return list(Spend.objects.order_by("pk").values_list("cost", "fresh_input", "output", "at"))


def pages_that_break(client, fleet):
    sign_in(client, OWNER)
    parts = "why runs traces handoffs approvals deliveries memory knowledge conversations tests spend outcomes/letter"
    paths = ["/alerts/", f"/fleets/{fleet}/", *(f"/fleets/{fleet}/{part}/" for part in parts.split())]
    for run in fleet.runs.filter(mode="real").exclude(role__name="checker"):
        paths += [f"/runs/{run.id}/", f"/runs/{run.id}/why/"]
    paths += [f"/replays/{replay.pk}/" for replay in fleet.replays.all()]
    paths += [f"/fleets/{fleet}/conversations/{it.pk}/" for it in fleet.conversations.all()]
    return [path for path in paths if client.get(path).status_code != 200]


def test_it_is_shown_and_exported_first_and_is_then_nowhere(run, crew, api, erase, client):
    held, spent, before = columns_holding(SURNAME), ledger(), dump()
    # Or this test would prove little.
    assert {name.partition(".")[0] for name in held} >= {table.model._meta.db_table for table in TABLES} - {
        *("fleets_fleet", "fleets_contractversion", "diagnosis_storedverdicts")
    }
    assert connection.vendor != "sqlite" or {"traces_search_data.block", "knowledge_index_data.block"} <= held

    searched = erase(NAME, dry_run=True)
    changed = {table for table, rows in dump().items() if rows != before[table]}
    assert changed - {"fleets_apitoken"} == {"erasure_erasure", "accounts_auditentry"}
    assert columns_holding(SURNAME) == held
    assert str(run.id) in searched["run_ids"]
    lines = [json.loads(line) for line in api("GET", f"F/erasures/{searched['id']}/export").getvalue().splitlines()]
    assert len(lines) == searched["total"]
    assert next(it for it in lines if it["id"] == str(run.id))["fields"]["input"] == f"I am {NAME}."

    erased = erase(NAME.upper())
    assert (erased["status"], erased["kept"], erased["still_arriving"]) == ("erased", [], False)
    assert columns_holding(SURNAME) == set()
    assert [it.sealed_text for it in crew.fleet.erasures.all()] == [""]
    assert AuditEntry.objects.get(action="erasure.erase").subject == erased["id"]
    assert ledger() == spent

    index_backlog()
    assert columns_holding(SURNAME) == set()
    assert search_spans(crew.fleet.pk, "noted")
    assert search(crew.fleet, ["faq"], "discount")
    assert crew.fleet.memory_entries.count() == 2
    assert pages_that_break(client, crew.fleet) == []
    assert erase(NAME)["total"] == 0


def test_another_fleet_is_untouched(run, erase, api):
    Fleet.objects.filter(slug="crew").update(slug="first")
    AuditEntry.objects.update(fleet="first")
    Crew().apply({"clerk": {"prompt": "File."}})
    before = dump()
    assert erase(NAME)["total"] == 0
    assert api("DELETE", f"F/traces/{run.trace_id}").status_code == 404
    assert api("DELETE", "/fleets/crew").status_code == 204
    after = dump()
    its_own = ("fleets_", "accounts_audit", "traces_search_", "knowledge_index_")
    assert [table for table in before if before[table] != after[table] and not table.startswith(its_own)] == []


def test_words_of_our_own_can_be_erased_without_breaking_anything(run, crew, erase, client, api):
    words = "input succeeded content tool_use people lookup untrusted"
    states = list(crew.fleet.runs.order_by("pk").values_list("status", "cause", "labels"))
    why = api("GET", f"/runs/{run.id}/why").json()
    for word in [*words.split(), "tool_failed", str(run.id)[:8]]:
        erase(word)
    assert list(crew.fleet.runs.order_by("pk").values_list("status", "cause", "labels")) == states
    after = api("GET", f"/runs/{run.id}/why").json()
    assert [it["code"] for it in after["causes"]] == [it["code"] for it in why["causes"]] != []
    assert api("GET", f"/runs/{run.id}/sources").status_code == 200
    assert all(entry.key.startswith("people/") for entry in crew.fleet.memory_entries.all())
    assert pages_that_break(client, crew.fleet) == []


def test_an_erased_chain_is_still_replayed_from_its_record(crew, outside, erase):
    script = (shop.calls(shop.tool("refund", who=NAME)), shop.says(f"Refunded {NAME}."))
    refund = outside.http_tool("refund", {"who": "string"}, {"paid": NAME})
    crew.apply({"clerk": outside.role("clerk", *script, tools=["refund"])}, tools={"refund": refund})
    run = crew.run("clerk", f"Refund {NAME}.")
    erase(NAME)
    replay = replays.start(changes.plan(run, Changes()), actor=TESTER)
    drain()
    run.refresh_from_db()
    assert (replay.runs.get().output, replay.runs.get().calls.get().state) == (run.output, "ok")
    assert len(outside.requests["clerk"]) == 2


def test_a_deleted_fleet_leaves_only_its_spend_and_who_did_what(run, crew, api):
    waiting, spent = crew.start("intake", NAME), ledger()
    assert api("DELETE", "/fleets/crew", access="own").status_code == 204
    assert api("GET", f"/runs/{waiting.id}").status_code == api("GET", "/fleets/crew").status_code == 404
    assert ledger() == spent
    assert columns_holding(SURNAME, "You play") == set()
    of_fleets = tuple(f"{table.model._meta.app_label}_" for table in TABLES)
    left = {table for table, rows in dump().items() if rows and table.startswith(of_fleets)}
    indexes = {table for table in left if table.startswith(("traces_search", "knowledge_index"))}
    assert left - indexes == {"accounts_auditentry", "accounts_user", "fleets_apitoken"}
    assert AuditEntry.objects.get(action="fleet.delete").subject == "crew"
    assert not AuditEntry.objects.filter(fleet="crew").exists()


def test_a_deleted_chain_takes_its_replays_and_cases_along(run, crew, api, client):
    spent, letter = ledger(), crew.runs("writer")[0]
    gone = {run.trace_id, *crew.fleet.runs.filter(replay__isnull=False).values_list("trace_id", flat=True)}
    assert api("DELETE", f"/runs/{letter.id}").status_code == 204
    assert api("DELETE", f"/runs/{run.id}").status_code == 404
    tables = {name.partition(".")[0] for name in columns_holding(*gone) if not name.startswith("traces_search")}
    assert tables == {"accounts_auditentry", "memory_version"}
    assert (crew.fleet.cases.count(), crew.fleet.replays.count(), crew.fleet.conversations.count()) == (0, 0, 0)
    assert ledger() == spent
    assert crew.runs("agent")
    assert pages_that_break(client, crew.fleet) == []
