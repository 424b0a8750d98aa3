import json
import threading
from contextlib import closing
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from apps.core import clock
from apps.replay import cases
from apps.replay.cases import Result
from apps.replay.changes import Changes
from apps.replay.report import Report
from apps.retention import purge
from apps.runs.models import Replay, Run
from tests.support.briefings import FAITHFUL, FINDINGS, replay, settle
from tests.support.crew import TESTER
from tests.support.judges import rules
from tests.support.outside import api_error, by_turn, calls, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually


def failures(case, **changed):
    started = cases.start(case, Changes(**changed), actor=TESTER)
    settle()
    return Result(case, Report(started)).failures


def test_expectations_without_cel(briefings, outside):
    outside.scripts["judge"] = lambda request: rules("pass" if "costs 23" in request.text[-90:] else "fail", "Why.")
    expect = {"contains": ["23 EUR"], "does_not_contain": ['"', "32"], "rubric": "You play judge.", "sourced": True}
    case = cases.keep(briefings.run(), "price", {"writer": expect}, actor=TESTER)
    assert failures(case) == [
        "writer failed: must contain “23 EUR”.",
        "writer failed: must not contain “32”.",
        "writer failed: You play judge. Why.",
        "writer has figures without a source: 32 EUR.",
    ]
    briefings.apply(writer={"prompt": FAITHFUL})
    assert failures(case) == []


def test_required_evals_count_and_what_could_not_be_checked_has_not_passed(briefings):
    case = cases.keep(briefings.run(), "any", {}, actor=TESTER)
    assert failures(case) == []
    evals = [
        {"name": "optional", "check": "false"},
        {"name": "odd", "check": "1 / (size(input) * 0) > 0", "required": True},
    ]
    [failure] = failures(case, roles={"writer": {"evals": evals}})
    assert failure.startswith("writer could not be checked for: odd.")


def test_a_case_that_expects_nothing_fails_once_its_outcome_comes_out_empty(briefings, outside):
    case = cases.keep(briefings.run(), "any", {}, actor=TESTER)
    [failure] = failures(case, roles={"writer": outside.role("silent", says(" "))})
    assert failure.startswith("The briefing is empty")


def test_a_chain_that_breaks_before_the_expected_role_fails(briefings, outside):
    case = cases.keep(briefings.run(), "price", {"writer": "true"}, actor=TESTER)
    broken = outside.role("broken", api_error(400, "invalid_request_error"))
    ended, left_out = failures(case, roles={"scan": broken})
    assert (ended.startswith("scan ended as failed."), left_out) == (True, "writer did not run.")


def test_a_case_outlives_retention_with_its_conversation_and_its_memory(crew, outside):
    def write(value):
        outside.role("clerk", calls(tool("memory_write", key="n/a", value=value)), says("."))
        crew.run("clerk")

    grants = {"memory": {"write": ["n"]}}
    crew.apply({"agent": outside.role("agent", **grants), "clerk": outside.role("clerk", **grants)})
    write("then")
    crew.run("agent", "First.", conversation="talk")
    case = cases.keep(crew.run("agent", "Second.", conversation="talk"), "talk", {}, actor=TESTER)
    write("since")
    replay(case.run, roles={"agent": {"prompt": "A draft."}})

    with clock.travel(timedelta(days=500)):
        purge.purge_expired()
        assert [run.role.name for run in Run.objects.all()] == ["agent", "agent"]
        assert (Replay.objects.count(), crew.fleet.roles.get(name="agent").versions.count()) == (0, 1)
        assert replay(case.run).model_calls == {"recorded": 1, "live": 0}
        reads = outside.role("reader", by_turn(says("."), calls(tool("memory_read", key="n/a")), says(".")))
        replay(case.run, roles={"agent": reads})
    assert outside.requests["reader"][-1].results[0]["content"] == "then"


@pytest.mark.parametrize(
    ("expect", "error"),
    [
        ({"writter": "true"}, "Did you mean 'writer'"),
        ({"writer": "outpt > 1"}, "expect.writer:"),
        ({"writer": {"contain": ["x"]}}, "expect.writer.contain:"),
        ({"writer": ""}, "say what its answer"),
    ],
)
def test_a_bad_expectation_is_refused(briefings, api, expect, error):
    briefings.apply()
    response = api("POST", "F/cases", {"name": "x", "run_id": str(briefings.crew.start("scan").id), "expect": expect})
    assert (response.status_code, error in response.text) == (400, True)


def test_the_api(briefings, api):
    body = {"name": "price", "run_id": str(briefings.run().id), "expect": {"writer": 'output.contains("23")'}}
    assert [api("POST", "F/cases", body).status_code for _ in range(2)] == [201, 409]
    [case] = api("GET", "F/cases", access="view").json()["items"]
    assert {key: case[key] for key in body} == body
    assert api("DELETE", f"F/cases/{case['id']}").status_code == 204


def test_the_commands_work_with_no_server_after_a_worker_was_killed_in_a_replay(outside, tmp_path):
    def write(request):
        return says("It costs 23." if "faithful" in request.system else "It costs 32.", hold=hold)

    roles = {
        "scan": outside.role("scan", calls(tool("handoff_findings", note="23")), says("Done.")),
        "writer": outside.role("writer", write),
    }
    hold, product = None, install(Product(tmp_path, outside.url, FLEETDASH_LEASE_SECONDS="2"))
    with closing(product):
        server = product.serve()
        product.apply("crew", roles, handoffs=[FINDINGS])
        scan = product.finished(product.start("crew", "scan"))
        product.finished(product.api("GET", "/fleets/crew/runs?role=writer")["items"][0])
        case = {"name": "price", "run_id": scan["id"], "expect": {"writer": {"contains": ["23"]}}}
        product.api("POST", "/fleets/crew/cases", case)

        hold = threading.Event()
        product.api("POST", f"/runs/{scan['id']}/replay", {"roles": {"writer": {"prompt": FAITHFUL}}})
        eventually(lambda: len(outside.requests["writer"]) == 2, "the replay's live call")
        server.kill()
        hold.set()

        red = product.command("test", "crew", "--junit", tmp_path / "junit.xml")
        assert (red.returncode, "FAIL price" in red.stdout) == (1, True), red.stderr
        failure = ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='price']/failure")
        assert failure.text == "writer failed: must contain “23”."

        roles["writer"]["prompt"] = FAITHFUL
        (file := tmp_path / "crew.yaml").write_text(
            json.dumps({"fleet": "crew", "roles": roles, "handoffs": [FINDINGS]})
        )
        fixed = product.command("replay", scan["id"][:8], "--file", file)
        assert "writer: changed, succeeded\n  It costs 23." in fixed.stdout, fixed.stderr
        # The original, the killed call, that call again, and the file's.
        assert (len(outside.requests["scan"]), len(outside.requests["writer"])) == (2, 4)
