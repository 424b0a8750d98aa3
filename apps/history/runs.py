"""Which of a fleet's runs pass some filters."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Case, Q, QuerySet, When
from django.utils.translation import gettext_lazy as _

from apps.evals.models import Grade, Rating
from apps.fleets.models import Fleet, Role
from apps.history.search import SearchHits
from apps.runs.models import IS_DEGRADED, Run
from apps.runs.states import UNFINISHED, Status

STATUSES: dict[str, tuple[Any, Q]] = {
    "unfinished": (_("Not finished"), Q(status__in=UNFINISHED)),
    "degraded": (_("Finished with a fault"), Q(IS_DEGRADED, status=Status.SUCCEEDED)),
    "eval_failed": (_("Failed an eval"), Q(id__in=Grade.objects.filter(status=Grade.Status.FAILED).values("run"))),
    "rated_bad": (_("Rated as not useful"), Q(id__in=Rating.objects.filter(good=False).values("run"))),
    **{status.value: (status.label, Q(status=status)) for status in Status},
}


@dataclass(frozen=True, kw_only=True)
class Criteria:
    role: Role | None = None
    status: str | None = None  # one of STATUSES
    trigger: str | None = None
    hits: SearchHits | None = None
    since: datetime | None = None
    until: datetime | None = None  # the first moment that is left out
    replays: bool = False  # the runs of replays, in place of the others


def passing(fleet: Fleet, wanted: Criteria, *, scan: int | None = None) -> tuple[QuerySet[Run], datetime | None]:
    """The runs that pass, and the moment at which the scan stopped if older ones may pass too.

    The most selective filter picks the index. With `scan`, the others are tried on only so many of its rows, so that a
    combination that never occurs does not read the whole history.
    """
    role, status, trigger = wanted.role, wanted.status, wanted.trigger
    by_status = STATUSES[status][1] if status else Q()
    if wanted.hits:
        rows = Run.objects.filter(id__in=list(wanted.hits.by("run_id")))
    elif status == "unfinished":
        rows = Run.objects.filter(id__in=fleet.runs.filter(by_status).values("id"))
    elif status in ("eval_failed", "rated_bad"):
        rows = Run.objects.filter(by_status, _without_index(Q(fleet=fleet)))
    elif status and status != Status.SUCCEEDED:
        rows = fleet.runs.filter(by_status)
    elif role:
        rows = role.runs.all()
    else:
        rows = fleet.runs.filter(Q(trigger=trigger) if trigger else by_status)
    rows = rows.filter(replay__isnull=not wanted.replays)
    if wanted.since:
        rows = rows.filter(created_at__gte=wanted.since)
    if wanted.until:
        rows = rows.filter(created_at__lt=wanted.until)

    stopped_at = None
    if scan and sum(map(bool, (role, status, trigger))) > 1:
        stopped_at = rows.order_by("-created_at").values_list("created_at", flat=True)[scan:].first()
        rows = rows.filter(created_at__gt=stopped_at) if stopped_at else rows
    others = by_status & Q(**{name: value for name, value in (("role", role), ("trigger", trigger)) if value})
    return rows.filter(_without_index(others)) if others else rows, stopped_at


def _without_index(condition: Q) -> Case:
    """Inside CASE, it cannot tempt SQLite to another index."""
    return Case(When(condition, then=True), default=False)
