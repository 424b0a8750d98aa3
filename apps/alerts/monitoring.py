"""When the sources look at a fleet: after each run, and whenever time, an edit or spending calls for a review."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from apps.alerts.models import Watch
from apps.alerts.sources import approvals, budgets, failures, outcomes, scores
from apps.background.batches import each
from apps.budgets.models import Spend
from apps.core import clock
from apps.fleets.models import Fleet
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from apps.runs.states import FollowUp

BATCH = 5  # fleets in one turn, so that a due time which hundreds share delays no other periodic job
REVIEW_INTERVAL = timedelta(minutes=1)  # between two reviews of a fleet that is merely at work

# Outcomes first: "the briefing is missing, because the scan failed" says more than "the scan failed".
_SOURCES = (outcomes, failures, budgets, scores)
AFTER_RUN: dict[str, Callable[[Run], None]] = {
    FollowUp.OUTCOME_ALERTS: outcomes.update_after_run,
    FollowUp.RUN_ALERTS: failures.update_after_run,
    FollowUp.BUDGET_ALERTS: budgets.update_after_run,
    FollowUp.SCORE_ALERTS: scores.update_after_run,
}


def update_due_fleets() -> None:
    """One query, and no write, while nothing is due."""
    each(_due().order_by(F("watch__reviewed_at").asc(nulls_first=True))[:BATCH], _update_fleet)


def review_soon(fleet: Fleet) -> None:
    Watch.objects.filter(fleet=fleet).update(next_at=clock.now())


def _due() -> QuerySet[Fleet]:
    now = clock.now()
    # Asked whether any row is newer, PostgreSQL expects to meet one soon, and reads the whole ledger.
    last_spent_at = Subquery(Spend.objects.filter(fleet=OuterRef("pk")).order_by("-at").values("at")[:1])
    return Fleet.objects.filter(
        Q(watch=None)
        | Q(watch__revision__lt=F("revision"))
        | Q(watch__next_at__lte=now)
        | Q(watch__reviewed_at__lt=last_spent_at, watch__reviewed_at__lte=now - REVIEW_INTERVAL),
        archived_at=None,
    )


def _update_fleet(fleet: Fleet) -> None:
    with locked_fleet(fleet) as fleet:
        if not _due().filter(pk=fleet.pk).exists():  # another scheduler was first
            return
        watch = {"revision": fleet.revision, "reviewed_at": clock.now(), "next_at": outcomes.next_review(fleet)}
        each(_SOURCES, lambda source: transaction.atomic()(source.update_incidents)(fleet))
        if not Watch.objects.filter(fleet=fleet, revision=fleet.revision).exists():
            approvals.reassign(fleet)
        Watch.objects.update_or_create(fleet=fleet, defaults=watch)
