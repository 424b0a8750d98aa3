"""The real `fleetdash demo`, in a process of its own."""

import json
import os
import re
import shutil
import signal
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support.prepared import filled_once
from tests.support.product import FINISHED, Product, eventually
from tests.support.website import Website

WATCHLIST = "/fleets/competitor-watchlist"
BEGAN = datetime.now(ZoneInfo("Europe/Berlin"))


class Demo(Product):
    def __init__(self, home, model_url="", *, folder="demo"):
        super().__init__(home, model_url)
        self.folder = self.home / folder

    def start_up(self, *arguments):
        """Waits for the sign-in link, and signs the API client in."""
        (self.home / "log.txt").write_text("")
        process = self.serve("demo", *arguments)

        def link():
            assert process.poll() is None, self.log
            return re.search(r"http://\S+/sign-in/link/\S+", self.log)

        self.link = eventually(link, "the sign-in link", seconds=180)[0]
        if "Authorization" not in self.http.headers:
            with closing(Product(self.folder)) as same_folder:
                self.use_token(same_folder.create_token())
        return process

    def keep_clear_of_mondays_scan(self):
        """Around that time, the schedule would add a scan to those that the tests count."""
        if BEGAN.weekday() == 0 and 8 <= BEGAN.hour < 12:
            self.set_clock(datetime.now(BEGAN.tzinfo) - timedelta(hours=5))

    @property
    def world(self):
        return json.loads((self.folder / "world.json").read_text())

    def runs(self, role="", fleet=WATCHLIST):
        """The oldest first."""
        return self.api("GET", f"{fleet}/runs?limit=1000&role={role}")["items"][::-1]

    def settle(self):
        eventually(lambda: all(run["status"] in FINISHED for run in self.runs()), "the watchlist to finish")

    def failing_span_path(self, run):
        spans = self.api("GET", f"/runs/{run['id']}/spans")["items"]
        failed = next(span for span in spans if span["status"] == "error")
        return f"{WATCHLIST}/traces/{run['trace_id']}/spans/{failed['span_id']}/"


def with_history(tmp_path_factory):
    """A demo that was started and stopped before. Its history is lived once for all the tests of a run."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    lived = filled_once(shared / "lived", _live_through_history)
    demo = Demo(shutil.copytree(lived, tmp_path_factory.mktemp("demo"), dirs_exist_ok=True))
    demo.keep_clear_of_mondays_scan()
    demo.use_token((lived / "token").read_text())
    return demo


def _live_through_history(home):
    """From an empty folder, with Ctrl-C on the way, and with a key set that must never be used."""
    with Website() as real_api, closing(Demo(home)) as demo:
        demo.environment |= {"ANTHROPIC_API_KEY": "a-real-key", "ANTHROPIC_BASE_URL": real_api.serve("/", "")}
        demo.keep_clear_of_mondays_scan()
        interrupted = demo.serve("demo")
        eventually(lambda: demo.world["episodes_lived"] >= 3, "a part of the history", seconds=180)
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(30) == 0
        assert "Open this link" not in demo.log

        process = demo.start_up()
        demo.settle()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert real_api.visits == []
        assert "Traceback" not in demo.log
        (home / "token").write_text(demo.http.headers["Authorization"].split()[-1])
