"""Each outcome's newest verdict, stored once its fleet has come to rest, for the pages that show it at every poll.

A stored one is used only while nothing that it depends on can have changed. Otherwise it is worked out on the spot.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.metadata import version
from uuid import UUID

from django.db.models import Exists, F, OuterRef, QuerySet
from pydantic import TypeAdapter

from apps.confidential import readers
from apps.core import clock, cron
from apps.core.db import OUTAGE, write_transaction
from apps.core.text import storable
from apps.diagnosis import outcomes
from apps.diagnosis.assessment import Assessment, State, Verdict
from apps.diagnosis.models import StoredVerdicts
from apps.diagnosis.skipped_starts import SCHEDULER_GRACE
from apps.fleets.models import Fleet
from apps.privacy import confidential
from apps.runs import changes

logger = logging.getLogger(__name__)

BATCH = 10  # fleets in one turn, so that a due time which hundreds share delays no other periodic job
RENEWED_AFTER = timedelta(minutes=10)  # for what lies outside the fleet, such as a person's name
TRUSTED_FOR = timedelta(hours=1)
REST = timedelta(seconds=5)  # for each hundred runs that were read, so that a huge chain cannot occupy the scheduler


@dataclass(frozen=True)
class OutcomeVerdict:
    name: str
    role: str
    state: State
    verdict: Verdict
    saved_baselines: bool
    headline: str
    held_answer: str
    at: datetime | None
    start_id: UUID | None

    @classmethod
    def of(cls, found: Assessment) -> "OutcomeVerdict":
        return cls(
            name=found.name,
            role=found.role,
            state=found.state,
            verdict=found.verdict,
            saved_baselines=found.saved_baselines,
            headline=storable(found.headline),
            held_answer=found.held_answer.text if found.held_answer else "",
            at=found.at,
            start_id=found.start.id if found.start else None,
        )


_JSON = TypeAdapter(list[OutcomeVerdict])


def of_fleet(fleet: Fleet) -> list[OutcomeVerdict]:
    return of_fleets([fleet])[fleet]


def of_fleets(fleets: Collection[Fleet]) -> dict[Fleet, list[OutcomeVerdict]]:
    """One query for all whose stored verdicts hold."""
    stored = _valid().filter(fleet__in=fleets).in_bulk()
    found = {}
    for fleet in fleets:
        row = stored.get(fleet.pk)
        # Whoever may read the particulars gets them from the chain, which also records that they were read.
        if row and row.changes == fleet.changes and (not row.withholds or confidential.is_barred(fleet.pk)):
            found[fleet] = _JSON.validate_python(row.outcomes)
        else:
            found[fleet] = worked_out(fleet)
    return found


def worked_out(fleet: Fleet) -> list[OutcomeVerdict]:
    return [OutcomeVerdict.of(assessment) for assessment in outcomes.current(fleet)]


def next_moment(fleet: Fleet, now: datetime) -> datetime:
    """When time alone may next change a verdict: a due time passes, or a schedule's tick does and starts nothing."""
    spec, zone = fleet.spec, fleet.zone
    schedules = {trigger.cron for role in spec.roles.values() for trigger in role.triggers if trigger.cron}
    due_times = {outcome.due for outcome in spec.outcomes.values() if outcome.due}
    ticks = [cron.next_tick(line, zone, now) for line in schedules | due_times]
    missed = [cron.next_tick(line, zone, now - SCHEDULER_GRACE) + SCHEDULER_GRACE for line in schedules]
    return min([*ticks, *missed, now + TRUSTED_FOR])


def store_changed() -> None:
    """The scheduler's job. One query, and no write, while nothing has changed."""
    now = clock.now()
    recent = _valid().filter(fleet=OuterRef("pk"), stored_at__gt=now - RENEWED_AFTER)
    fleets = Fleet.objects.filter(~Exists(recent), ~changes.is_at_work(), deleted_at=None)
    fleets = fleets.exclude(verdicts__stored_at__lte=now, verdicts__rests_until__gt=now).defer("last_applied")
    for fleet in fleets.order_by(F("verdicts__stored_at").asc(nulls_first=True))[:BATCH]:
        _store(fleet)


def _valid() -> QuerySet[StoredVerdicts]:
    now = clock.now()
    unchanged = StoredVerdicts.objects.filter(changes=F("fleet__changes"), release=_release())
    return unchanged.filter(stored_at__lte=now, valid_until__gt=now)


def _store(fleet: Fleet) -> None:
    """It reads without the lock, and keeps what it found only if the fleet has not changed meanwhile."""
    now = clock.now()
    row = StoredVerdicts(fleet=fleet, changes=fleet.changes, release=_release(), stored_at=now, valid_until=now)
    try:
        _fill(row)
    except OUTAGE:
        raise
    except Exception:
        logger.exception("The verdicts of %s could not be stored", fleet)
        row.rests_until = now + RENEWED_AFTER
    with write_transaction(contending_for=fleet.pk):
        if Fleet.objects.select_for_update(no_key=True).filter(pk=fleet.pk, changes=fleet.changes).exists():
            row.save()


def _fill(row: StoredVerdicts) -> None:
    fleet, assessments = row.fleet, outcomes.current(row.fleet)
    whole = told = [OutcomeVerdict.of(assessment) for assessment in assessments]
    if fleet.holds_confidential:
        with readers.for_outsiders(fleet):
            told = worked_out(fleet)
    runs_read = max((len(assessment.lineage.records.runs) for assessment in assessments), default=0)
    row.outcomes, row.withholds = _JSON.dump_python(told, mode="json"), told != whole
    row.rests_until = row.stored_at + REST * (runs_read // 100)
    row.valid_until = next_moment(fleet, row.stored_at)


@cache
def _release() -> str:
    """Another one may have other rules."""
    return version("fleetdash")
