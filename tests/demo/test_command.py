import signal

import pytest

from apps.demo.history import WEEKS
from tests.demo.process import Demo
from tests.support.product import Product, eventually
from tests.support.website import Website

WRITER = "competitive-briefing-writer"


@pytest.fixture
def demo(tmp_path):
    demo = Demo(tmp_path)
    yield demo
    demo.close()


def test_the_demo_lives_through_its_history_once_and_never_uses_a_key_that_is_set(demo):
    with Website() as real_api:
        demo.environment |= {"ANTHROPIC_API_KEY": "a-real-key", "ANTHROPIC_BASE_URL": real_api.serve("/", "")}
        interrupted = demo.serve("demo")
        eventually(lambda: demo.world["episodes_lived"] >= 3, "a part of the history")
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(30) == 0
        assert "Open this link" not in demo.log
        process = demo.start_up()
        demo.settle()
        assert real_api.visits == []

    scans, briefings = demo.runs("competitor-watchlist-scan"), demo.runs(WRITER)
    assert [scan["trigger"] for scan in scans] == ["cron"] * WEEKS + ["manual"]
    assert [len(visits) for visits in demo.world["visits"].values()] == [len(scans)] * 8
    assert [len(run["output"]) > 200 for run in briefings] == [False, True, True, False, True, True]
    assert briefings[-1]["trace_id"] == scans[-1]["trace_id"]
    assert [run["status"] for run in demo.runs("research-coordinator", "/fleets/research")] == ["succeeded"]
    assert "Traceback" not in demo.log

    second = demo.command("demo", "--port", 0)
    assert (second.returncode, "already running" in second.stderr) == (1, True)

    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    demo.start_up("--fault", "sites")
    demo.settle()
    assert len(demo.runs(WRITER)) == len(briefings) + 1
    assert demo.runs(WRITER)[-1]["output"] == "There are no findings this week."

    (waiting,) = demo.api("GET", "/fleets/support/approvals")["items"]
    demo.api("POST", f"/approvals/{waiting['id']}", {"decision": "approve"})
    assert "refunded €900" in demo.finished({"id": waiting["run_id"]})["output"]


def test_live_needs_a_key(demo):
    result = demo.command("demo", "--live")
    assert (result.returncode, "ANTHROPIC_API_KEY" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_live_has_a_folder_of_its_own_and_spends_nothing_unasked(tmp_path, outside):
    demo = Demo(tmp_path, outside.url, folder="demo-live")
    try:
        demo.start_up("--live")
        assert demo.runs() == []
    finally:
        demo.close()
    assert not (tmp_path / "demo").exists()
    assert not (tmp_path / "demo-live/simulated-model").exists()


def test_a_folder_with_simulated_runs_is_labelled_whichever_command_opens_it(fleets, settings):
    product = Product(settings.FLEETDASH_HOME)
    probe = "from django.conf import settings; print(settings.FLEETDASH_SIMULATED_MODEL)"
    assert product.command("shell", "--no-imports", "--command", probe).stdout == "True\n"
    product.close()
