from contextlib import closing

import pytest

from apps.demo.history import WEEKS
from tests.demo.process import Demo, with_history
from tests.support.prepared import install
from tests.support.product import Product

WRITER = "competitive-briefing-writer"


@pytest.fixture
def demo(tmp_path):
    demo = Demo(tmp_path)
    yield demo
    demo.close()


@pytest.fixture
def restarted(tmp_path_factory):
    with closing(with_history(tmp_path_factory)) as demo:
        demo.start_up("--fault", "sites")
        demo.settle()
        yield demo


def test_the_demo_lives_through_its_history_once_and_a_restart_goes_on_from_there(restarted):
    demo = restarted
    scans, (*briefings, broken) = demo.runs("competitor-watchlist-scan"), demo.runs(WRITER)
    assert [scan["trigger"] for scan in scans] == ["cron"] * WEEKS + ["manual"] * 2  # one for each start
    assert [len(visits) for visits in demo.world["visits"].values()] == [len(scans)] * 8
    assert [len(run["output"]) > 200 for run in briefings] == [False, True, True, False, True, True]
    assert [briefings[-1]["trace_id"], broken["trace_id"]] == [scan["trace_id"] for scan in scans[-2:]]
    assert broken["output"] == "There are no findings this week."
    assert [run["status"] for run in demo.runs("research-coordinator", "/fleets/research")] == ["succeeded"]

    second = demo.command("demo", "--port", 0)
    assert (second.returncode, "already running" in second.stderr) == (1, True)

    (waiting,) = demo.api("GET", "/fleets/support/approvals")["items"]
    demo.api("POST", f"/approvals/{waiting['id']}", {"decision": "approve"})
    assert "refunded €900" in demo.finished({"id": waiting["run_id"]})["output"]
    assert "Traceback" not in demo.log


def test_live_needs_a_key(demo):
    install(demo, demo.home / "demo-live")
    result = demo.command("demo", "--live")
    assert (result.returncode, "ANTHROPIC_API_KEY" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_live_has_a_folder_of_its_own_and_spends_nothing_unasked(tmp_path, outside):
    demo = Demo(tmp_path, outside.url, folder="demo-live")
    try:
        install(demo, demo.folder).start_up("--live")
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
