"""Any order of enqueue, fan out, claim, finish, cancel, expire and retry keeps the limits, and runs each thing once."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule, run_state_machine_as_test

from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import claims, controls, endings, sweeps, triggers
from apps.fleets import definitions
from apps.handoffs import staging
from apps.runs.lease import LeaseLost
from apps.runs.locking import locked_run
from apps.runs.models import Run
from apps.runs.states import Ending, Status, Trigger
from tests.support.crew import TESTER

FLEET_LIMIT, ROLE_LIMIT = 3, 2
ROLES = {name: {"prompt": "Work."} for name in ("a", "b", "split")} | {"join": {"prompt": "Work.", "join": "all"}}
HANDOFFS = [
    {"handoff": "items", "producer": "split", "consumer": "a", "each": "items", "schema": {"items": ["integer"]}},
    {"handoff": "done", "producer": "a", "consumer": "join", "schema": {"item": "integer"}},
]
FILE = json.dumps({"fleet": "machine", "roles": ROLES, "handoffs": HANDOFFS})


@dataclass
class Fan:
    branches: list  # the newest attempt for each item
    join: Run | None = None


def hand_over(run, contract, payload):
    staging.stage(staging.validate_or_reject(run, contract, payload, below_span=run.span_id), payload)


class FleetQueue(RuleBasedStateMachine):
    """Holds the engine against a model of it that fits on a page."""

    runs, held = Bundle("runs"), Bundle("held")

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.fleet = definitions.apply_file(FILE, actor=TESTER).fleet
        self.status, self.attempts, self.crashes = {}, Counter(), Counter()
        self.fans = []

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def next_up(self):
        slots = [run for run, status in self.status.items() if status == "running"]
        queued = [run for run, status in self.status.items() if status == "queued"]
        for run in sorted(queued, key=lambda run: (not self.attempts[run], run.branch)):
            if len(slots) < FLEET_LIMIT and sum(other.role == run.role for other in slots) < ROLE_LIMIT:
                slots.append(run)
        return [run for run in slots if run in queued]

    def ask(self, role):
        """As a trial, which shares the role's slots with its branches and leads to no join."""
        return triggers.start_run(self.fleet, role, Trigger.MANUAL, actor=TESTER, trial=role == "a")

    @rule(target=runs, roles=st.text("ab", min_size=1, max_size=4))
    def enqueue(self, roles):
        started = [self.ask(role) for role in roles]
        self.status |= dict.fromkeys(started, "queued")
        return multiple(*started)

    @rule(target=runs, count=st.integers(0, 3))
    def fan_out(self, count):
        """The first run does its work at once, without a slot."""
        first = triggers.start_run(self.fleet, "split", Trigger.MANUAL, actor=TESTER)
        with locked_run(first) as first:
            hand_over(first, "items", {"items": list(range(count))})
            endings.end(first, Ending(Status.SUCCEEDED))
        branches = list(Run.objects.filter(trace_id=first.trace_id, role__name="a").order_by("created_at"))
        assert [json.loads(run.input) for run in branches] == [{"items": [item]} for item in range(count)]
        self.status |= {first: "succeeded"} | dict.fromkeys(branches, "queued")
        self.fans.append((first.trace_id, Fan(branches)))
        return multiple(*branches, *self.start_joins())

    def start_joins(self):
        for trace_id, fan in self.fans:
            if not fan.join and all(self.status[run] == "succeeded" for run in fan.branches):
                fan.join = Run.objects.get(trace_id=trace_id, role__name="join")
                done = [{"item": item} for item in range(len(fan.branches))]
                assert json.loads(fan.join.input) == {"handoffs": {"done": done}, "missing": []}
                assert set(fan.join.producers) == set(fan.branches)
                self.status[fan.join] = "queued"
                yield fan.join

    @rule(target=runs)
    def retry_the_branches_that_failed(self):
        retries = []
        for _, fan in self.fans:
            for item, run in enumerate(fan.branches):
                if self.status[run] in ("cancelled", "failed"):
                    fan.branches[item] = triggers.retry(run, actor=TESTER)
                    retries.append(fan.branches[item])
        self.status |= dict.fromkeys(retries, "queued")
        return multiple(*retries)

    @rule(target=runs)
    def work_off_the_front(self):
        """By chance alone, few chains would get as far as their join."""
        return multiple(*(join for run in self.next_up() for join in self.finish(self.claim(run))))

    @rule(target=held, run=runs)
    def claim(self, run):
        may_start, lease = run in self.next_up(), claims.claim(run.id, "worker")
        assert bool(lease) == may_start
        if not lease:
            return multiple()
        self.status[run] = "running"
        self.attempts[run] += 1
        return lease

    @rule(target=runs, lease=held)
    def finish(self, lease):
        with suppress(LeaseLost), lease.transaction():
            if lease.run.branch:
                hand_over(lease.run, "done", {"item": int(lease.run.item)})
            endings.end(lease.run, Ending(Status.SUCCEEDED))
        if self.status[lease.run] == "running" and self.attempts[lease.run] == lease.attempt:
            self.status[lease.run] = "succeeded"
        return multiple(*self.start_joins())

    @rule(run=runs)
    def cancel(self, run):
        with suppress(Conflict):
            controls.cancel(run, actor=TESTER)
        if self.status[run] in ("queued", "running"):
            self.status[run] = "cancelled"

    @rule(lease=held)
    def expire(self, lease):
        run = lease.run
        Run.objects.filter(pk=run.pk, status="running").update(lease_expires_at=clock.now() - timedelta(seconds=1))
        sweeps.expire_leases()
        if self.status[run] == "running":
            self.crashes[run] += 1
            self.status[run] = "failed" if self.crashes[run] == claims.MAX_CRASHES else "queued"

    @invariant()
    def the_database_agrees(self):
        assert dict(Run.objects.values_list("id", "status")) == {run.id: it for run, it in self.status.items()}

    @invariant()
    def every_run_that_is_held_up_has_its_reason_on_record(self):
        held_up = {run.id for run, status in self.status.items() if status == "queued" and run not in self.next_up()}
        assert held_up <= set(
            Run.objects.filter(waits__isnull=False, waits__ended_at=None).values_list("id", flat=True)
        )


def test_the_queue_follows_its_model(db):
    options = {"max_examples": 10, "stateful_step_count": 40, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(FleetQueue, settings=settings(derandomize=True, deadline=None, database=None, **options))
