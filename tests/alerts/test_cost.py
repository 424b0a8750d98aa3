"""The look-ups follow every run, so their work must not grow with a fleet's past."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.alerts import monitoring, notifications
from apps.alerts.models import Incident, Notice, Symptom
from apps.alerts.sources import approvals, budgets
from apps.approvals.models import Approval
from apps.core import clock
from apps.dashboard.templatetags.shell import fleets_and_alerts
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from tests.support.outside import says
from tests.support.work import sqlite_instructions


def after(run):
    for look_up in monitoring.AFTER_RUN.values():
        look_up(run)


def add_history(uncleared, number):
    """Closed incidents of the same cause, and as many repeats of the one that stands."""
    fleet, run, long_ago = uncleared.fleet, uncleared.run, clock.now() - timedelta(days=9)
    same = {"fleet": fleet, "cause": uncleared.cause, "created_at": long_ago, "closed_at": long_ago}
    closed = Incident.objects.bulk_create(Incident(**same) for _ in range(number))
    decided = {"fleet": fleet, "run": run, "status": "approved", "expires_at": long_ago, "input": {}, "summary": {}}
    questions = Approval.objects.bulk_create(Approval(**decided) for _ in closed)
    gone = {"cleared": True, "outcome": "briefing", "role": fleet.roles.get(name="writer")}
    Symptom.objects.bulk_create(
        Symptom(key=incident.pk, incident=incident, approval=question, **gone)
        for incident, question in zip(closed, questions, strict=True)
    )
    Symptom.objects.bulk_create(Symptom(key=f"{each.pk} again", incident=uncleared, role=run.role) for each in closed)
    Notice.objects.bulk_create(Notice(incident=incident, user=fleet.owner) for incident in closed)


@pytest.mark.sqlite_only
def test_the_work_does_not_grow_with_a_fleets_incidents(desk, crew):
    fleet = desk.apply()
    crew.run("scan")
    desk.break_model("helper")
    failed, [good] = crew.run("helper"), crew.runs("writer")
    uncleared = Incident.objects.get()

    def after_a_failure():
        Symptom.objects.filter(key=f"run:{failed.id}").delete()
        after(failed)

    actions = {
        "a good run": lambda: after(good),
        "a failure": after_a_failure,
        "approvals": approvals.update_incidents,
        "budgets": budgets.close_resolved,
        "escalation": notifications.escalate_overdue,
        "the count in the sidebar": lambda: fleets_and_alerts(fleet.owner),
    }
    with locked_fleet(fleet):
        add_history(uncleared, 1)
        before = {name: sqlite_instructions(action) for name, action in actions.items()}
        add_history(uncleared, 300)
        growth = {name: sqlite_instructions(action) - before[name] for name, action in actions.items()}
    assert {name: steps for name, steps in growth.items() if steps > 100} == {}


def test_a_good_run_costs_few_queries(crew, outside):
    for prompt in ("First.", "Second."):
        role = outside.role("a", says("Fine."), evals=[{"name": "said", "check": "output != ''"}])
        crew.apply({"a": role | {"description": prompt}}, outcomes={"note": {"role": "a"}})
        run_id = crew.run("a").id
    run = Run.objects.select_related("fleet", "role", "role_version").get(id=run_id)
    with locked_fleet(run.fleet), CaptureQueriesContext(connection) as queries:
        after(run)
    assert len(queries) == 5
