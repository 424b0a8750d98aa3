"""A scan that reads a price and a writer that misquotes it, and short ways to replay a chain."""

from apps.evals import judging
from apps.followup import ended_runs
from apps.replay import changes, replays
from apps.replay.changes import Changes
from apps.replay.report import Report
from apps.runs.models import Run
from tests.support import leads
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool

FAITHFUL = "You play writer. Be faithful."
FINDINGS = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"note": "string"}}


def settle():
    """Runs whatever is queued, with its follow-up and its judges."""
    leads.drain()
    for run_id in Run.objects.filter(followed_up=False, ended_at__isnull=False).values_list("id", flat=True):
        ended_runs.follow_up(run_id)
    judging.judge_due()


def replay(run, **changed):
    started = replays.start(changes.plan(run, Changes(**changed)), actor=TESTER)
    settle()
    return Report(started)


def outputs(report):
    return {answer.run.role.name: answer.run.output for answer in report.answers}


def traffic(outside):
    """How many requests each script and each address has had."""
    return {name: len(made) for name, made in (outside.requests | outside.visits).items() if made}


class Briefings:
    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside
        self.url = outside.serve("/pricing", "<h1>Pricing</h1><p>A roll of wrap costs 23 EUR.</p>")

    def apply(self, *, scan=None, writer=None, **keys):
        roles = {
            "scan": self.outside.role("scan", self._scan, tools=["fetch_page"]) | (scan or {}),
            "writer": self.outside.role("writer", self._write) | (writer or {}),
        }
        return self.crew.apply(roles, **{"handoffs": [FINDINGS], "outcomes": {"briefing": {"role": "writer"}}} | keys)

    def run(self, **keys):
        """Gives the writer's run, or else the scan's."""
        self.apply(**keys)
        scan = self.crew.start("scan")
        settle()
        return Run.objects.filter(trace_id=scan.trace_id).latest("created_at")

    def _scan(self, request):
        if request.turn == 0:
            return calls(tool("fetch_page", url=self.url))
        if request.turn == 1:
            [page] = request.results
            note = "No news." if page["is_error"] else page["content"].split("costs ")[1].split(".")[0]
            return calls(tool("handoff_findings", note=note))
        return says("Handed over.")

    def _write(self, request):
        note = leads.given(request)["note"]
        if note == "No news.":
            return says(note)
        return says(f"Wrap now costs {note if 'faithful' in request.system else '32 EUR'}.")
