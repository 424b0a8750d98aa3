"""The real `fleetdash demo`, in a process of its own."""

import json
import re
from contextlib import closing

from tests.support.product import FINISHED, Product, eventually

WATCHLIST = "/fleets/competitor-watchlist"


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
