"""What is due when a finished run is rated, or one of its required evals gives its result late."""

from apps.alerts.sources import outcomes
from apps.background.batches import each
from apps.diagnosis import stored
from apps.evals import ratings
from apps.evals.models import Grade, Rating
from apps.fleets.permissions import Principal
from apps.followup import holding
from apps.runs.locking import assert_locked, locked_run
from apps.runs.models import Run

BATCH = 100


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


def catch_up() -> None:
    """A grade is stored with the mark that this is due, so no crash loses it."""
    waiting = Grade.objects.filter(reviewed=False).order_by("at").values_list("run", flat=True)
    if run_ids := list(waiting[:BATCH]):
        each(Run.objects.filter(pk__in=run_ids).only("fleet"), _review_grades)


def _review_grades(run: Run) -> None:
    with locked_run(run) as run:
        if run.grades.filter(reviewed=False).update(reviewed=True):
            review(run)
