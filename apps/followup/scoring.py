"""Grades a run, and keeps out of its role's score what says nothing about how the role does its job."""

from apps.diagnosis.expectations import Expectation
from apps.evals import grading
from apps.evals.models import Grade
from apps.runs.models import Run
from apps.runs.states import Status, Trigger


def grade(run: Run) -> None:
    grading.grade(run)
    if not run.role_version.spec.evals or run.status != Status.SUCCEEDED or not run.is_real:
        return
    if _is_a_question_on_the_side(run) or _is_empty_and_tells_nothing(run):
        run.grades.update(scored=False)


def _is_a_question_on_the_side(run: Run) -> bool:
    """The evals of a role that a schedule or a hand-off puts to work are about that work."""
    if run.first_trigger not in (Trigger.CHAT, Trigger.SLACK):
        return False
    is_scheduled = any(trigger.cron for trigger in run.role_version.spec.triggers)
    return is_scheduled or any(run.role.name in handoff.consumer for handoff in run.fleet.spec.handoffs)


def _is_empty_and_tells_nothing(run: Run) -> bool:
    """An empty outcome passes "not too long" for free, and fails "names its sources" in a week with no news."""
    expectation = Expectation.of_run(run)
    if not expectation.outcome or expectation.is_met_by(run):
        return False
    had_no_material = set(run.received_handoffs.values_list("item_count", flat=True)) == {0}
    return had_no_material or not run.grades.exclude(status=Grade.Status.PASSED).exists()
