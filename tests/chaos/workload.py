"""What the cluster works on while it is hurt: hand-offs, joins, delegation, approvals, payments and replays."""

import itertools
import json
import re
import threading
import uuid
from contextlib import suppress

from tests.support.outside import calls, says, tool

FLEET_LIMIT, ROLE_LIMIT = 5, 2
PARTS = "abcd"  # of which `when` leaves the last out
RUNS_FOR_EACH_JOB = {"splitter": 5, "producer": 2, "router": 3, "cashier": 1}
ROLES_WITH_JOBS = {*RUNS_FOR_EACH_JOB, "consumer", "specialist", "branch", "joiner"}
EACH = {"each": "parts", "when": "!item.endsWith('d')", "schema": {"parts": ["string"]}}
JOBS_FOR_EACH_REPLAY = 5  # it has no factor in common with the number of roles, so each role's chains are replayed
JOBS_UNDER_WAY = 3
PAYERS = {"splitter": "branch", "producer": "producer", "router": "specialist", "cashier": "cashier"}
CAP = {"name": "cap", "event": "pre_tool_use", "tool": "pay", "when": "input.amount > 500", "decision": "ask"}


def scripted(*turns):
    """Each reply is stamped, so that a step which was made twice shows as two versions of one history."""

    def answer(request):
        job, stamp = re.search(r"job-\d+(-\w)?", request.text)[0], f"reply {uuid.uuid4().hex}"
        if request.turn == len(turns):
            return says(stamp, delay=0.1)
        return calls({"type": "text", "text": stamp}, *turns[request.turn](job), delay=0.1)

    return answer


def define(product, outside):
    def pay(amount):
        return lambda job: [tool("pay", job=job, amount=amount)]

    def hand_over(job):
        return [tool("memory_write", key=f"jobs/{job}", value=job), tool("handoff_done", key=f"jobs/{job}")]

    def delegate(job):
        return [tool("delegate", role="specialist", task=f"{job}-{part}") for part in "ab"]

    def read(job):
        return [tool("memory_read", key=f"jobs/{job}")]

    def split(job):
        return [tool("handoff_parts", parts=[f"{job}-{part}" for part in PARTS])]

    def pass_on(job):
        return [tool("handoff_paid", part=job)]

    # The roles as replays edit them, with a payment that is on no record.
    for role, rest in {"producer": [hand_over], "specialist": [], "cashier": [], "branch": [pass_on]}.items():
        outside.role(f"edited-{role}", scripted(pay(7), *rest))
    product.apply(
        "chaos",
        {
            "producer": outside.role(
                "producer", scripted(pay(5), hand_over), tools=["pay"], memory={"write": ["jobs"]}
            ),
            "consumer": outside.role("consumer", scripted(read), memory={"read": ["jobs"]}),
            "router": outside.role("router", scripted(delegate), delegates=["specialist"]),
            "specialist": outside.role("specialist", scripted(pay(5)), tools=["pay"]),
            "cashier": outside.role("cashier", scripted(pay(900)), tools=["pay"]),
            "splitter": outside.role("splitter", scripted(split)),
            "branch": outside.role("branch", scripted(pay(5), pass_on), tools=["pay"]),
            "joiner": outside.role("joiner", scripted(), join="available"),
            "clock": outside.role("clock", triggers=[{"cron": "* * * * *"}]),
        },
        tools={"pay": outside.http_tool("pay", {"job": "string", "amount": "number"}, delay=0.3)},
        handoffs=[
            {"handoff": "done", "producer": "producer", "consumer": "consumer", "schema": {"key": "storage-key"}},
            {"handoff": "parts", "producer": "splitter", "consumer": "branch", **EACH},
            {"handoff": "paid", "producer": "branch", "consumer": "joiner", "schema": {"part": "string"}},
        ],
        hooks=[CAP],
        limits={"max_parallel_runs": FLEET_LIMIT, "max_parallel_runs_per_role": ROLE_LIMIT, "queue_timeout": "1h"},
    )


class Users(threading.Thread):
    """Keeps the queue filled and the inbox empty, replays some chains, and tries again whenever the API answers 503."""

    def __init__(self, product):
        super().__init__(daemon=True)
        self.product, self.jobs, self.roles = product, [], itertools.cycle(RUNS_FOR_EACH_JOB)
        self.replays, self.replayed_jobs = {}, 0  # for each replay's id, whether it changes a role
        self.enough, self.done, self.surprises = threading.Event(), threading.Event(), []

    @property
    def expected_runs(self):
        return sum(RUNS_FOR_EACH_JOB[role] for role, _ in self.jobs)

    def run(self):
        role, unanswered = next(self.roles), False
        while not self.done.wait(0.2):
            with suppress(ConnectionError):
                self.decide()
                self.replay()
                if unanswered or (
                    not self.enough.is_set() and self.ask("GET", "/fleets/chaos/queue")["queued_count"] < 6
                ):
                    job, unanswered = f"job-{len(self.jobs)}", True
                    run = self.ask("POST", f"/fleets/chaos/roles/{role}/runs", {"input": job, "idempotency_key": job})
                    self.jobs.append((role, run["id"]))
                    role, unanswered = next(self.roles), False

    def decide(self):
        for approval in self.ask("GET", "/fleets/chaos/approvals?status=pending")["items"]:
            decision = "reject" if approval["kind"] == "repeat" else "approve"
            self.ask("POST", f"/approvals/{approval['id']}", {"decision": decision})

    def replay(self):
        """One chain in a few, once it has ended: as it was, or with another prompt for the role that pays."""
        place = self.replayed_jobs * JOBS_FOR_EACH_REPLAY
        if self.enough.is_set() or place >= len(self.jobs) - JOBS_UNDER_WAY:
            return
        role, run_id = self.jobs[place]
        is_changed = self.replayed_jobs % 3 == 1
        changes = {"roles": {PAYERS[role]: {"prompt": f"You play edited-{PAYERS[role]}."}}} if is_changed else {}
        with suppress(ConnectionError):  # or a chain that is under way would hold up new jobs
            self.replays[self.ask("POST", f"/runs/{run_id}/replay", changes)["id"]] = is_changed
            self.replayed_jobs += 1

    def ask(self, method, path, body=None):
        response = self.product.http.request(
            method, f"/api/v1{path}", content=None if body is None else json.dumps(body)
        )
        if response.is_success:
            return response.json()
        if response.status_code not in (409, 503):
            self.surprises.append(f"{method} {path}: {response.status_code} {response.text}")
        raise ConnectionError
