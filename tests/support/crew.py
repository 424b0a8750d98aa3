"""Runs fleets through the real engine, in the test's own thread."""

import json
from datetime import timedelta

from django.db.models import F

from apps.accounts.audit import Actor
from apps.core import clock
from apps.engine import admission, claims, triggers
from apps.engine.execution import execute
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.followup import ended_runs
from apps.handoffs.models import Handoff
from apps.runs.models import Run, Step
from apps.runs.states import Reason, Status, Trigger
from apps.traces.models import Span
from apps.worker import scheduler

TESTER = Actor("a test", is_administrator=True)


def tick():
    """One turn of every job of the scheduler."""
    for job in scheduler.PERIODIC_JOBS:
        job()
    ended_runs.catch_up(older_than=timedelta())


def claim_next():
    queued = dict(Run.objects.filter(status=Status.QUEUED).values_list("id", "fleet"))
    if len(queued) <= 1:  # there is no order to work out, and the claim applies the admission rule itself
        return claims.claim(*queued, "test-worker") if queued else None
    for fleet in Fleet.objects.filter(pk__in=queued.values()):
        for slot in admission.decide(fleet).admitted + admission.admitted_replays(fleet):
            if lease := claims.claim(slot.run_id, "test-worker"):
                return lease
    return None


def _tick_if_anything_waits():
    if Run.objects.filter(ended_at=None).exists() or Handoff.objects.filter(status=Handoff.Status.HELD).exists():
        tick()
    else:
        ended_runs.catch_up(older_than=timedelta())


def _skip_back_offs():
    """The run is charged the time, or a model that keeps failing would be tried for ten real minutes."""
    for run in Run.objects.filter(status=Status.WAITING, wait_reason=Reason.RETRY):
        skipped = max(run.wake_at - clock.now(), timedelta())
        run.change(wake_at=clock.now(), deadline=run.deadline and run.deadline - skipped)
        run.steps.filter(kind=Step.Kind.FAILED).update(at=F("at") - skipped)


def drain(between=tick):
    """Executes runs one at a time until none can start. Back-offs are cut short; waits for people are not."""
    while True:
        while lease := claim_next():
            execute(lease)
        _skip_back_offs()
        between()
        if not (lease := claim_next()):
            return
        execute(lease)


class Crew:
    """One fleet, and short ways to work it.

    Without `periodic_jobs`, `run` gives the scheduler a turn only while a run or a hand-off waits.
    """

    def __init__(self, slug="crew", *, periodic_jobs=True):
        self.slug, self.periodic_jobs = slug, periodic_jobs

    @property
    def fleet(self):
        return Fleet.objects.get(slug=self.slug)

    def apply(self, roles, **keys):
        file = json.dumps({"fleet": self.slug, "roles": roles, **keys})
        return definitions.apply_file(file, actor=TESTER).fleet

    def start(self, role, text="Go.", trigger=Trigger.MANUAL, **options):
        return triggers.start_run(self.fleet, role, trigger, text, actor=TESTER, **options)

    def run(self, role, text="Go.", **options):
        """Starts a run, drains the queue, and gives the run as it stands then.

        It ends with a turn of the scheduler's jobs. In `WITHOUT_PERIODIC_JOBS` it does so only while something waits.
        """
        run = self.start(role, text, **options)
        drain(tick if self.periodic_jobs else _tick_if_anything_waits)
        return Run.objects.get(pk=run.pk)

    def runs(self, role):
        return list(self.fleet.runs.filter(role__name=role).order_by("created_at"))

    def spans(self, run, **filters):
        return list(Span.objects.filter(run_id=run.id, **filters).order_by("started_at", "id"))
