"""An erasure beside work that goes on: conversations, unfinished runs, a process that dies."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection

from apps.core import clock
from apps.erasure import backlog, erasures, sweep
from apps.erasure.models import Erasure
from apps.erasure.table import Table
from apps.fleets.spec import Destination
from apps.knowledge.documents import add_documents
from apps.outbox.queueing import enqueue
from apps.runs import conversations
from apps.traces.indexing import index_backlog
from tests.erasure.database import columns_holding
from tests.erasure.shop import NAME, SURNAME
from tests.support.crew import TESTER, Crew, drain
from tests.support.outside import Answer, calls, says, tool
from tests.support.searching import CITATION, found, search, searched


@pytest.fixture
def clerk(crew, outside):
    return crew.apply({"clerk": outside.role("clerk")})


def thinks(request):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": f"sealed-{request.id}"}
    return Answer([thought, {"type": "text", "text": "Yes."}], "end_turn")


def kinds_sent(request):
    return [block["type"] for it in request.messages if it["role"] == "assistant" for block in it["content"]]


def test_a_conversation_and_its_fork_go_on_without_the_thinking_that_followed_the_text(crew, outside, erase):
    crew.apply({"clerk": outside.role("clerk", thinks)})
    for message in ("Hello.", f"I am {NAME}.", "And now?"):
        run = crew.run("clerk", message, conversation="talk")
    conversations.fork(run.conversation, "fork", actor=TESTER)
    crew.run("clerk", "Or else?", conversation="fork")
    erase(NAME)
    for name, turns_since in (("talk", 2), ("fork", 3)):
        assert crew.run("clerk", "Who am I?", conversation=name).status == "succeeded"
        assert kinds_sent(outside.requests["clerk"][-1]) == ["thinking", "text", *["text"] * turns_since]
    assert len(outside.requests["clerk"]) == 6
    assert SURNAME not in json.dumps(outside.requests["clerk"][-1].body).lower()


def test_encrypted_search_results_go_and_their_sources_stay(crew, outside, erase, api):
    pieces = [{"type": "text", "text": "Zoë "}, {"type": "text", "text": "Quaxley pays $59.", "citations": [CITATION]}]
    script = (searched(search("who pays"), found(), *pieces), says("Fine."))
    crew.apply({"clerk": outside.role("clerk", *script, tools=["web_search"])})
    run = crew.run("clerk", conversation="talk")
    erase(NAME)
    assert columns_holding("c2VjcmV0", "encrypted_index") == set()
    assert not {"runs_step.content", "runs_run.output"} & columns_holding(SURNAME)
    assert "sourced" in [it["status"] for it in api("GET", f"/runs/{run.id}/sources").json()["items"]]
    assert crew.run("clerk", conversation="talk").status == "succeeded"
    assert kinds_sent(outside.requests["clerk"][-1]) == ["text"]
    assert "citations" not in json.dumps(outside.requests["clerk"][-1].body)


def test_unfinished_runs_that_hold_it_are_cancelled_and_others_go_on(crew, outside, erase):
    asks = calls(tool("escalate", customer=NAME, cause="A dispute.", recommendation="Pay."))
    crew.apply({"clerk": outside.role("clerk"), "asker": outside.role("asker", asks, tools=["escalate"])})
    crew.run("clerk", f"I am {NAME}.", conversation="talk")
    holding = [crew.run("asker"), crew.start("clerk", NAME), crew.start("clerk", "More.", conversation="talk")]
    other = crew.start("clerk", "Someone else.")
    ids = sorted(str(run.id) for run in holding)
    assert erase(NAME, dry_run=True)["unfinished_run_ids"] == ids
    assert not crew.fleet.runs.filter(status="cancelled").exists()
    assert erase(NAME)["unfinished_run_ids"] == ids
    drain()
    assert sorted(str(run.id) for run in crew.fleet.runs.filter(status="cancelled")) == ids
    assert crew.fleet.runs.get(pk=other.pk).status == "succeeded"
    assert columns_holding(SURNAME) == set()


def test_a_message_to_the_erased_address_is_not_sent_to_what_is_left_of_it(clerk, erase):
    enqueue(clerk, Destination(email="zoe.quaxley@example.com"), subject="Hi", text="Hi.", purpose="test", key="k")
    erase(SURNAME)
    assert clerk.messages.values_list("status", "error").get() == ("withheld", "Its address was erased.")


def test_the_definition_is_reported_and_its_earlier_versions_go_once_it_is_edited(crew, outside, erase):
    role = {"prompt": f"You play clerk. Never refund {NAME}."}
    crew.apply({"clerk": role})
    crew.run("clerk")
    assert erase(NAME)["in_definition"] == ["roles.clerk.prompt"]
    assert crew.fleet.spec.roles["clerk"].prompt == role["prompt"]

    crew.apply({"clerk": outside.role("clerk")})
    assert erase(NAME)["in_definition"] == []
    assert columns_holding(SURNAME) == set()
    assert crew.runs("clerk")[0].setup.system.startswith("You play clerk. Never refund ‹erased-")


def test_a_fleet_with_the_same_prompt_keeps_its_own(crew, outside, erase):
    for each in (crew, twin := Crew("twin")):
        each.apply({"clerk": {"prompt": f"Never refund {NAME}."}})
        each.run("clerk", NAME)
    crew.apply({"clerk": outside.role("clerk")})
    erase(NAME)
    assert (twin.runs("clerk")[0].setup.system, twin.runs("clerk")[0].input) == (f"Never refund {NAME}.", NAME)
    assert NAME not in crew.runs("clerk")[0].setup.system


def test_a_worker_finishes_what_a_request_had_no_time_for(clerk, crew, api, monkeypatch):
    crew.run("clerk", NAME)
    monkeypatch.setattr(erasures, "SECONDS_IN_A_REQUEST", 0)
    response = api("POST", "F/erasures", {"text": NAME})
    assert (response.status_code, response.json()["status"]) == (202, "erasing")
    assert "erasure_erasure.sealed_text" not in columns_holding(SURNAME)
    backlog.work_off()
    assert api("GET", f"F/erasures/{response.json()['id']}").json()["status"] == "erased"
    assert columns_holding(SURNAME) == set()


def test_another_worker_goes_on_after_a_process_was_killed(clerk, crew, erase, monkeypatch):
    crew.run("clerk", NAME)
    expected, save = erase(NAME, dry_run=True)["found"], Table.save

    def die_at_the_spans(table, row, changes):
        save(table, row, changes)
        if table.kind == "spans":
            raise SystemExit

    monkeypatch.setattr(Table, "save", die_at_the_spans)
    with pytest.raises(SystemExit):
        erasures.start(clerk, NAME, dry_run=False, actor=TESTER)
    monkeypatch.setattr(Table, "save", save)
    backlog.work_off()
    assert "traces_spanpayload.body" in columns_holding(SURNAME), "its lease has not run out"
    with clock.travel(clock.now() + timedelta(minutes=1)):
        backlog.work_off()
    assert columns_holding(SURNAME) == set()
    assert Erasure.objects.get().progress["found"] == {it["kind"]: it["count"] for it in expected}


@pytest.mark.parametrize(("copies", "still_arriving"), [(1, False), (sweep.MAX_ROUNDS, True)])
def test_copies_made_meanwhile_are_erased_or_else_reported(crew, outside, erase, monkeypatch, copies, still_arriving):
    writes = calls(tool("memory_write", key=f"people/{NAME}", value=1))
    crew.apply({"clerk": outside.role("clerk", writes, says("Done."), memory={"write": ["people"]})})
    crew.run("clerk")
    rounds, replace = set(), sweep.Sweep._found

    def run_again(self, table, changes):
        replace(self, table, changes)
        if table.kind == "spans" and len(rounds) < copies and self.progress.round not in rounds:
            rounds.add(self.progress.round)
            crew.run("clerk")

    monkeypatch.setattr(sweep.Sweep, "_found", run_again)
    assert erase(NAME)["still_arriving"] == bool(columns_holding(SURNAME)) == still_arriving


def test_a_failure_is_told_and_neither_keeps_nor_logs_the_text(clerk, crew, api, monkeypatch, caplog):
    def fail(*_):
        raise ValueError(NAME)

    crew.run("clerk", NAME)
    monkeypatch.setattr(Table, "save", fail)
    response = api("POST", "F/erasures", {"text": NAME})
    assert (response.status_code, Erasure.objects.values_list("status", "sealed_text").get()) == (500, ("failed", ""))
    assert "ValueError" in caplog.text
    assert NAME not in caplog.text


def test_a_search_is_forgotten_after_an_hour(clerk, erase, api):
    path = f"F/erasures/{erase(NAME, dry_run=True)['id']}"
    backlog.work_off()
    assert api("GET", path).json()["status"] == "found"
    with clock.travel(clock.now() + timedelta(minutes=61)):
        backlog.work_off()
    assert api("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("query", "body"),
    [("", {"text": "Zoë"}), ("", {}), ("", {"text": NAME, "dryrun": True}), ("?dry_run=1", {"text": NAME})],
)
def test_a_bad_request_erases_nothing(clerk, api, query, body):
    assert api("POST", f"F/erasures{query}", body).status_code == 400
    assert not Erasure.objects.exists()


@pytest.mark.sqlite_only
@pytest.mark.django_db(transaction=True)
def test_sqlites_files_no_longer_hold_it(clerk, crew, erase):
    def files_holding():
        database = Path(connection.settings_dict["NAME"])
        return [file for file in database.parent.glob(f"{database.name}*") if b"uaxley" in file.read_bytes()]

    crew.run("clerk", f"{'Hello. ' * 2000} I am {NAME}.")
    add_documents(clerk, "faq", [("a.md", NAME.encode())], actor=TESTER)
    index_backlog()
    assert files_holding()
    erase(NAME)
    assert files_holding() == []


def test_the_prompt_of_a_deleted_run_goes_too_and_is_shown_to_no_fleet(clerk, crew, outside, erase, api):
    twin = Crew("twin")
    twin.apply({"clerk": {"prompt": f"Never refund {NAME}."}})
    api("DELETE", f"/runs/{twin.run('clerk').id}")
    assert erase(NAME, dry_run=True)["total"] == 0
    assert "runs_setup.system" in columns_holding(SURNAME)
    erase(NAME)
    assert "runs_setup.system" not in columns_holding(SURNAME)


def test_json_that_is_nested_very_deeply_holds_nothing_up(clerk, crew, erase):
    crew.run("clerk").steps.update(value=json.loads("[" * 600 + json.dumps(NAME) + "]" * 600))
    erase(NAME)
    assert columns_holding(SURNAME) == set()
