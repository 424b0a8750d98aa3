"""What is due when a finished run is rated, a suspect is dismissed, or a required eval gives its result late."""

from django.db.models import Q

from apps.accounts.audit import Actor
from apps.alerts.sources import outcomes
from apps.background.batches import each
from apps.diagnosis import dismissals, stored
from apps.evals import ratings
from apps.evals.models import Grade, Rating
from apps.fleets.permissions import Principal
from apps.followup import holding
from apps.runs.locking import assert_locked, locked_run
from apps.runs.models import Run

BATCH = 100
LATER_CHAINS = 20  # each costs a diagnosis, under the lock


def review(run: Run) -> None:
    """The verdict on the run's chain may have changed, so whatever follows the verdict looks again."""
    assert_locked(run.fleet_id)
    stored.store(run)
    if not run.replay_id:
        holding.look_again(run)
        outcomes.update_after_review(run)


def rate(run: Run, rater: Principal, good: bool, note: str = "") -> Rating:
    with locked_run(run) as run:
        rating = ratings.rate(run, rater, good, note)
        review(run)
    return rating


def dismiss(run: Run, code: str, *, from_now_on: bool, actor: Actor) -> None:
    with locked_run(run) as run:
        dismissals.dismiss(run, code, from_now_on=from_now_on, actor=actor)
        _review_from(run)


def restore(run: Run, code: str, *, actor: Actor) -> None:
    with locked_run(run) as run:
        dismissals.restore(run, code, actor=actor)
        _review_from(run)
        outcomes.reopen_incidents(run.fleet)


def _review_from(run: Run) -> None:
    """A dismissal may cover the role's later runs too."""
    review(run)
    later = run.fleet.runs.filter(role=run.role, created_at__gt=run.created_at, evidence__has_key="signs")
    newest = later.exclude(trace_id=run.trace_id).order_by("-created_at")[:LATER_CHAINS]
    for other in {it.trace_id: it for it in reversed(newest)}.values():
        review(other)


def catch_up() -> None:
    """A grade is stored with the mark that this is due, so no crash loses it."""
    waiting = Grade.objects.filter(reviewed=False).order_by("at").values_list("run", flat=True)
    if run_ids := list(waiting[:BATCH]):
        each(Run.objects.filter(pk__in=run_ids).only("fleet"), _review_grades)


def _review_grades(run: Run) -> None:
    with locked_run(run) as run:
        if run.grades.filter(reviewed=False).update(reviewed=True) and not _other_branches_will_follow(run):
            review(run)


def _other_branches_will_follow(run: Run) -> bool:
    """A review reads the whole chain, so it waits for the last required grade of a list's branches."""
    if not run.branch:
        return False
    required = [spec.name for spec in run.role_version.spec.evals if spec.required]
    to_come = Q(reviewed=False) | Q(status=Grade.Status.PENDING, name__in=required, run__role_version=run.role_version)
    return Grade.objects.filter(to_come, run__trace_id=run.trace_id).exists()
