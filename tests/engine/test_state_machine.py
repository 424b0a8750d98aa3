"""Any order of enqueue, claim, finish, cancel and expire keeps the limits and loses no run."""

import json
from collections import Counter
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule, run_state_machine_as_test

from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import claims, controls, endings, sweeps, triggers
from apps.fleets import definitions
from apps.runs.lease import LeaseLost
from apps.runs.models import Run
from apps.runs.states import Ending, Status, Trigger
from tests.support.crew import TESTER

FLEET_LIMIT, ROLE_LIMIT = 3, 2
FILE = json.dumps({"fleet": "machine", "roles": {name: {"prompt": "Work."} for name in "ab"}})


class FleetQueue(RuleBasedStateMachine):
    """Holds the engine against a model of it that fits on a page."""

    runs, held = Bundle("runs"), Bundle("held")

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.fleet = definitions.apply_file(FILE, actor=TESTER).fleet
        self.status, self.attempts, self.crashes = {}, Counter(), Counter()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def next_up(self):
        slots = [run for run, status in self.status.items() if status == "running"]
        queued = [run for run, status in self.status.items() if status == "queued"]
        for run in sorted(queued, key=lambda run: not self.attempts[run]):
            if len(slots) < FLEET_LIMIT and sum(other.role == run.role for other in slots) < ROLE_LIMIT:
                slots.append(run)
        return [run for run in slots if run in queued]

    @rule(target=runs, roles=st.text("ab", min_size=1, max_size=4))
    def enqueue(self, roles):
        started = [triggers.start_run(self.fleet, role, Trigger.MANUAL, actor=TESTER) for role in roles]
        self.status |= dict.fromkeys(started, "queued")
        return multiple(*started)

    @rule(target=held, run=runs)
    def claim(self, run):
        may_start, lease = run in self.next_up(), claims.claim(run.id, "worker")
        assert bool(lease) == may_start
        if not lease:
            return multiple()
        self.status[run] = "running"
        self.attempts[run] += 1
        return lease

    @rule(lease=held)
    def finish(self, lease):
        with suppress(LeaseLost), lease.transaction():
            endings.end(lease.run, Ending(Status.SUCCEEDED))
        if self.status[lease.run] == "running" and self.attempts[lease.run] == lease.attempt:
            self.status[lease.run] = "succeeded"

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
