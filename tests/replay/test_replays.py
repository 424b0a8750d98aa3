import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection

from apps.approvals.models import Approval
from apps.budgets.models import Spend
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.engine import claims, controls, decisions, delivery, sweeps, triggers
from apps.engine.execution import execute
from apps.fleets import definitions
from apps.replay import changes, replays
from apps.replay.changes import Changes, OtherResult
from apps.replay.report import Report
from apps.runs.models import Run, Step
from apps.worker.runner import Runner
from tests.support.briefings import FAITHFUL, FINDINGS, outputs, replay, settle, traffic
from tests.support.crew import TESTER, claim_next
from tests.support.judges import GROUNDED, rules
from tests.support.leads import Leads
from tests.support.model_list import entry, fetch_list
from tests.support.outside import Raw, api_error, by_turn, calls, in_order, says, tool
from tests.support.product import eventually

FIXED = {"writer": {"prompt": FAITHFUL}}


def start(run, **changed):
    return replays.start(changes.plan(run, Changes(**changed)), actor=TESTER)


def instead(outside, *script):
    """Changes that make the role `agent` follow this script."""
    return {"roles": {"agent": outside.role("changed", *script)}}


def results(outside, name="changed"):
    return [block["content"] for block in outside.requests[name][-1].results]


def test_only_the_changed_role_asks_the_model_and_its_cost_is_spend(briefings, outside):
    writer = briefings.run()
    outside.serve("/pricing", "Gone", status=503)
    report = replay(writer, roles=FIXED)
    assert outputs(report)["writer"] == "Wrap now costs 23 EUR."
    assert traffic(outside) == {"scan": 3, "writer": 2, "/pricing": 1}
    assert report.model_calls == {"recorded": 3, "live": 1}
    assert [(pair.role, pair.changed) for pair in report.pairs] == [("scan", False), ("writer", True)]
    assert report.cost == Spend.objects.get(mode="replay").cost > 0
    assert briefings.crew.fleet.spec.roles["writer"].prompt == "You play writer."


def test_it_goes_by_the_fleet_as_it_was_unless_told_otherwise(briefings):
    writer = briefings.run()
    briefings.apply(writer=FIXED["writer"])
    assert outputs(replay(writer))["writer"] == "Wrap now costs 32 EUR."
    report = replay(writer, as_it_is_now=True)
    assert (outputs(report)["writer"], report.model_calls["live"]) == ("Wrap now costs 23 EUR.", 1)


def test_roles_and_contracts_that_were_removed_since_still_replay(briefings, crew, outside):
    writer = briefings.run()
    crew.apply({"other": outside.role("other")})
    report = replay(writer)
    assert (outputs(report)["writer"], report.model_calls["live"]) == (writer.output, 0)
    with pytest.raises(Invalid, match="begins with scan, which is no longer a role"):
        replay(writer, as_it_is_now=True)


def test_a_file_may_bring_new_roles_and_contracts_and_the_fleet_gets_none_of_them(briefings, crew, outside):
    writer = briefings.run()
    file = json.loads(json.dumps(crew.fleet.definition))
    file["roles"]["editor"] = outside.role("editor", says("Edited."))
    file["handoffs"] = [FINDINGS | {"consumer": ["writer", "editor"]}]
    assert outputs(replay(writer, file=json.dumps(file)))["editor"] == "Edited."
    assert list(crew.fleet.roles.filter(archived=False).values_list("name", flat=True)) == ["scan", "writer"]

    fleet = definitions.apply_file(json.dumps(file), actor=TESTER).fleet
    assert (fleet.roles.get(name="editor").current.number, fleet.contracts.get().current.number) == (1, 2)


def test_a_changed_contract_judges_the_payload(briefings):
    report = replay(briefings.run(), handoffs={"findings": {"schema": {"price": "number"}}})
    assert [answer.run.role.name for answer in report.answers] == ["scan"]
    assert report.outcomes["briefing"].state == "missing"


def test_another_result_of_a_failed_call_heals_the_outcome(briefings, outside):
    outside.serve("/pricing", "Gone", status=503)
    writer = briefings.run()
    call = briefings.crew.runs("scan")[0].calls.get(name="fetch_page")
    assert replay(writer).outcomes["briefing"].state == "degraded"
    report = replay(writer, results={call.span_id: OtherResult("It costs 25 EUR.", None)})
    assert report.answers[0].payloads == {"findings": {"note": "25 EUR"}}
    assert report.outcomes["briefing"].state == "good"

    handoff = briefings.crew.runs("scan")[0].calls.get(name="handoff_findings")
    with pytest.raises(Invalid, match="executed anew"):
        replay(writer, results={handoff.span_id: OtherResult("Fine.", None)})


def test_calls_that_are_not_on_record(crew, outside):
    tools = {
        "look": outside.http_tool("look", {"id": "integer"}, method="GET"),
        "refund": outside.http_tool("refund", {"id": "integer"}, idempotent=True),
    }
    agent = outside.role("agent", calls(tool("refund", id=1)), says("Done."), tools=list(tools))
    crew.apply({"agent": agent}, tools=tools)
    run = crew.run("agent")
    rule = {"name": "closed", "event": "pre_tool_use", "when": "input.id != 2", "decision": "deny"}
    crew.apply({"agent": agent}, tools=tools, hooks=[rule])

    made = calls(tool("refund", id=1), tool("refund", id=2), tool("look", id=2), tool("look", id=3))
    report = replay(run, **instead(outside, made, says("Done.")))

    recorded, effect, live, denied = results(outside)
    assert recorded == live == '{"ok": true}'
    assert "is not on record" in effect
    assert "Rule closed" in denied
    assert (len(outside.visits["/refund"]), len(outside.visits["/look"])) == (1, 1)
    assert [call.name for call in report.live_tool_calls] == ["look"]


def test_equal_calls_get_their_results_in_order(crew, outside):
    tools = {"count": outside.http_tool("count", {}, lambda _: Raw({"n": len(outside.visits["/count"])}))}
    once = calls(tool("count"))
    crew.apply({"agent": outside.role("agent", once, once, says("Done."), tools=["count"])}, tools=tools)
    replay(crew.run("agent"), **instead(outside, calls(*[tool("count")] * 3), says("Done.")))
    assert results(outside) == ['{"n": 1}', '{"n": 2}', '{"n": 2}']


def test_nobody_is_asked_about_a_new_input(crew, outside):
    rule = {"name": "ask", "event": "pre_tool_use", "tool": "fetch_page", "decision": "ask"}
    crew.apply({"agent": outside.role("agent", tools=["fetch_page", "escalate"])}, hooks=[rule])
    asks = tool("escalate", customer="Acme", cause="A dispute.", recommendation="Pay.")
    made = calls(tool("fetch_page", url=outside.serve("/page", "Text")), asks)
    assert replay(crew.run("agent"), **instead(outside, made, says("Done."))).is_done
    assert "asks nobody" in results(outside)[0]
    assert not Approval.objects.exists()
    assert not outside.visits["/page"]


def test_memory_is_that_of_its_start_and_never_the_original_chain_s_writes(crew, outside):
    def write(**values):
        outside.role(
            "agent", calls(*(tool("memory_write", key=f"n/{k}", value=v) for k, v in values.items())), says(".")
        )
        return crew.run("agent")

    crew.apply({"agent": outside.role("agent", memory={"write": ["n"]})})
    write(a="before", b="before")
    run = write(b="its own", c="its own")
    write(a="later", d="later")

    reads = [tool("memory_read", key=f"n/{key}") for key in "abcd"]
    replay(run, **instead(outside, calls(*reads, tool("memory_list")), says("Done.")))
    missing = [f"There is no entry 'n/{key}'." for key in "cd"]
    assert results(outside) == ["before", "before", *missing, '{"keys": ["n/a", "n/b"]}']


def test_a_reader_misses_what_the_changed_writer_no_longer_writes(crew, outside):
    hands_over = tool("handoff_findings", note="See memory.")
    writes = calls(tool("memory_write", key="n/a", value="found"), hands_over)
    roles = {
        "scan": outside.role("scan", writes, says("."), memory={"write": ["n"]}),
        "writer": outside.role("writer", calls(tool("memory_read", key="n/a")), says("."), memory={"read": ["n"]}),
    }
    crew.apply(roles, handoffs=[FINDINGS])
    run = crew.run("scan")
    replay(run, roles={"scan": outside.role("lazy", calls(hands_over), says("."))})
    assert results(outside, "writer") == ["There is no entry 'n/a'."]

    rewrites = calls(tool("memory_write", key="n/a", value="other"), hands_over)
    replay(run, roles={"scan": outside.role("other", rewrites, says("."))})
    assert results(outside, "writer") == ["other"]
    assert crew.fleet.memory_entries.get().version.value == "found"


def test_a_live_watch_compares_with_the_original_s_baseline_and_saves_none(crew, outside):
    def page(price):
        return outside.serve("/page", f"<h1>Prices</h1><p>The plan costs {price} a month.</p>")

    watch = calls(tool("watch_page", url=page(10)))
    crew.apply({"agent": outside.role("agent", watch, says("."), tools=["watch_page"])})
    crew.run("agent")
    outside.role("agent", says("Did not look."))
    run = crew.run("agent")
    page(20), outside.role("agent", watch, says("."))
    crew.run("agent")

    page(30)
    replay(run, **instead(outside, watch, says(".")))
    assert "costs 10" in results(outside)[0]
    assert "costs 30" in results(outside)[0]
    crew.run("agent")
    assert "costs 20" in results(outside, "agent")[0]


def test_cleared_results_and_a_request_that_was_too_long_are_replayed(crew, outside):
    url = outside.serve("/long", "<p>" + "Words and more words. " * 2000 + "</p>")
    too_long = api_error(400, "invalid_request_error", "prompt is too long: 300000 tokens > 200000 maximum")
    script = in_order(calls(tool("fetch_page", url=url)), too_long, says("Done."))
    crew.apply({"agent": outside.role("agent", script, tools=["fetch_page"])})
    run = crew.run("agent")
    assert run.steps.filter(kind=Step.Kind.CLEARING).exists()
    assert replay(run).model_calls == {"recorded": 3, "live": 0}


def test_a_refreshed_list_of_models_changes_no_request_that_is_on_record(briefings, outside):
    writer = briefings.run()
    fetch_list(outside, entry("claude-sonnet-5-5", output=2000))
    assert replay(writer).model_calls["live"] == 0
    assert replay(writer, roles={"writer": {"max_tokens": 1000}}).model_calls["live"] == 1


def test_a_payload_that_a_person_delivered_again_is_delivered_in_the_replay(briefings, crew, outside):
    scan = briefings.run(handoffs=[FINDINGS | {"schema": {"price": "number"}}])
    briefings.apply()
    delivery.deliver_again(scan.handoffs.latest("created_at"), actor=TESTER)
    settle()
    report = replay(scan)
    assert (report.model_calls["live"], [pair.changed for pair in report.pairs]) == (0, [False, False])
    stricter = {"findings": {"schema": {"amount": "number"}}}
    assert list(outputs(replay(scan, handoffs=stricter))) == ["scan"]


def test_a_spent_budget_stops_only_what_is_live(briefings):
    writer = briefings.run()
    briefings.apply(budgets=[{"tokens": 1, "per": "day"}])
    assert outputs(replay(writer))["writer"] == writer.output
    assert [answer.run.status for answer in replay(writer, roles=FIXED).answers] == ["succeeded", "over_budget"]


def test_a_run_that_was_stopped_by_its_budget_ends_so_again(briefings, outside):
    scan = briefings.run(budgets=[{"tokens": 1, "per": "run"}])
    briefings.apply()
    before = traffic(outside)
    [again] = replay(scan).answers
    assert (again.run.status, again.run.error, traffic(outside)) == ("over_budget", scan.error, before)
    assert replay(scan, as_it_is_now=True).outcomes["briefing"].state == "good"


def test_a_timeout_comes_again_unless_the_caller_is_given_more_time(crew, outside):
    asks = calls(tool("delegate", role="helper", task="Look."))
    roles = {
        "agent": outside.role("agent", asks, says("Done."), delegates=["helper"]),
        "helper": outside.role("helper"),
    }
    crew.apply(roles)
    run = crew.start("agent")
    execute(claim_next())
    with clock.travel(timedelta(minutes=11)):
        sweeps.time_out_runs()
        settle()
        same = replay(run)
        assert ([answer.run.status for answer in same.answers], same.cost) == (["timed_out", "cancelled"], 0)
        assert outputs(replay(run, roles={"agent": {"timeout": "1h"}})) == {"agent": "Done.", "helper": "Done."}


def test_a_changed_role_has_the_tools_that_were_listed_then(crew, outside):
    paths = {"/stock": {"get": {"operationId": "stock", "responses": {"200": {"description": "The stock."}}}}}
    document = {"openapi": "3.0.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    tools = {"shop": {"openapi": {"url": outside.serve("/openapi.json", document)}}}
    outside.serve("/stock", {"rolls": 7})
    script = (calls(tool("shop__stock")), says("Done."))
    crew.apply({"agent": outside.role("agent", *script, tools=["shop"])}, tools=tools)
    run = crew.run("agent")
    outside.routes.clear()
    outside.visits.clear()
    replay(run, **instead(outside, *script))
    assert (results(outside), dict(outside.visits)) == (['{"rolls": 7}'], {})


def test_a_rejected_payload_stays_rejected_and_a_new_one_goes_on_unasked(briefings, crew):
    scan = briefings.run(handoffs=[FINDINGS | {"approval": True}])
    decisions.decide(Approval.objects.get(), approve=False, actor=TESTER)
    assert list(outputs(replay(scan))) == ["scan"]
    report = replay(scan, results={scan.calls.get(name="fetch_page").span_id: OtherResult("It costs 9 EUR.", None)})
    assert (list(outputs(report)), report.unapproved, Approval.objects.count()) == (["scan", "writer"], ["findings"], 1)


def test_a_judge_is_asked_only_about_a_new_answer_and_no_score_moves(briefings, outside):
    outside.scripts["judge"] = by_turn(rules("fail"))
    writer = briefings.run(writer={"evals": [GROUNDED | {"required": True}]})
    same = replay(writer)
    assert (len(outside.requests["judge"]), same.outcomes["briefing"].state) == (1, "degraded")

    outside.scripts["judge"] = by_turn(rules("pass"))
    assert replay(writer, roles=FIXED).outcomes["briefing"].state == "good"
    assert writer.role_version.grades.filter(trial=False).count() == 1


def test_a_join_is_told_of_the_same_missing_branch(crew, outside):
    leads = Leads(crew, outside)
    leads.broken = {"Bolt"}
    intake = leads.run(join="available")
    leads.broken = set()
    triggers.retry(leads.branch("Bolt"), actor=TESTER)  # too late for the join
    settle()
    report = replay(intake)
    assert (report.model_calls["live"], outputs(report)["writer"]) == (0, crew.runs("writer")[0].output)


def test_replays_take_no_slot_from_real_runs_and_go_on_in_a_pause(briefings, crew):
    writer = briefings.run(limits={"max_parallel_runs": 1})
    for _ in range(5):
        start(writer)
    leases = list(iter(claim_next, None))
    assert len(leases) == 3
    assert claims.claim(crew.start("scan").id, "test-worker")

    controls.set_fleet_paused(crew.fleet, True, actor=TESTER)
    for lease in leases:
        execute(lease)
    settle()
    assert [run.status for run in crew.runs("writer")] == ["succeeded"] * 6


@pytest.mark.django_db(transaction=True)
def test_replays_leave_half_of_a_worker_s_threads_to_real_runs(crew, outside):
    crew.apply({"agent": outside.role("agent")})
    original, hold, runner = crew.run("agent"), threading.Event(), Runner()
    runner.threads = 2
    slow = instead(outside, lambda _: (hold.wait(30), says("At last."))[1])
    first, second = (start(original, **slow).runs.get() for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (runner.execute(first.id), connection.close()))
        eventually(lambda: Run.objects.get(id=first.id).status == "running", "the first replay to start")
        real = crew.start("agent")
        runner.execute(second.id)
        runner.execute(real.id)
        statuses = [Run.objects.get(id=run.id).status for run in (first, second, real)]
        hold.set()
    assert statuses == ["running", "queued", "succeeded"]
    runner.execute(second.id)
    assert Run.objects.get(id=second.id).status == "succeeded"


def test_another_worker_takes_over_in_the_middle_of_a_live_call(crew, outside):
    tools = {"look": outside.http_tool("look", {}, method="GET", idempotent=False)}
    crew.apply({"agent": outside.role("agent", tools=["look"])}, tools=tools)
    started = start(crew.run("agent"), **instead(outside, calls(tool("look")), says("Done.")))
    lease = claim_next()
    outside.serve("/look", lambda _: (lease.abandon(), Raw({}, delay=0.3))[1])
    execute(lease)
    outside.serve("/look", {"ok": True})
    with clock.travel(timedelta(minutes=1)):
        claims.expire(lease.run)
        settle()
    assert outputs(Report(started)) == {"agent": "Done."}
    assert (len(outside.requests["changed"]), Approval.objects.count()) == (2, 0)


def test_what_cannot_be_replayed_says_why(briefings, crew):
    writer = briefings.run()

    def refusal(run):
        with pytest.raises(Conflict) as refused:
            start(run)
        return str(refused.value)

    assert "a replay itself" in refusal(replay(writer).answers[0].run)
    assert "trial" in refusal(crew.run("scan", trial=True))
    assert "still under way" in refusal(crew.start("scan"))
    writer.steps.update(request_digest="")
    assert "An earlier release" in refusal(writer)
    writer.change(payloads_expired=True)
    assert "have expired" in refusal(writer)
    writer.change(trigger="observed")
    assert "ran elsewhere" in refusal(writer)


def test_publishing_keeps_later_edits_and_refuses_to_undo_one(briefings, crew):
    writer = briefings.run()
    first, second = start(writer, roles=FIXED), start(writer, roles={"writer": {"prompt": "Other."}})
    briefings.apply(writer={"max_turns": 7})
    role = replays.publish(first, actor=TESTER).fleet.spec.roles["writer"]
    assert (role.prompt, role.max_turns) == (FAITHFUL, 7)
    with pytest.raises(Conflict, match=r"roles\.writer\.prompt"):
        replays.publish(second, actor=TESTER)


def test_the_api(briefings, api):
    writer = briefings.run()
    path = f"/runs/{writer.id}/replay"
    assert api("POST", path, {"roles": FIXED}, access="run").status_code == 403
    assert api("POST", path, {"results": {"nothing": 1}}, access="run").status_code == 403
    assert "Did you mean 'writer'" in api("POST", path, {"roles": {"writter": {}}}).text
    assert api("POST", path, {"roles": {"writer": {"max_turns": "many"}}}).status_code == 400
    started = api("POST", path, {"roles": FIXED})
    assert (started.status_code, started.json()["status"]) == (202, "running")
    settle()

    done = api("GET", f"/replays/{started.json()['id']}").json()
    assert (done["status"], done["outcomes"], done["live_tool_calls"]) == ("done", {"briefing": "good"}, [])
    assert [(run["role"], run["changed"]) for run in done["runs"]] == [("scan", False), ("writer", True)]
    listed = [api("GET", f"F/{path}").json()["items"] for path in ("runs", "runs?replays=true", "handoffs", "traces")]
    assert [len(items) for items in listed] == [2, 2, 1, 1]
    assert {run["replay_id"] for run in listed[1]} == {done["id"]}
    assert api("POST", f"/runs/{done['runs'][0]['run_id']}/retry").status_code == 409
