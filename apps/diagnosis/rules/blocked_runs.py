"""Runs that are stuck in the queue, or ended there. Three rules share these, each for its own reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from apps.core import clock
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import in_run
from apps.diagnosis.wording import how_long
from apps.runs.models import Run
from apps.runs.vocabulary import Fault, Reason, Status

# A worker that is alive takes a run well within this, unless all its threads are busy.
PICKUP_TIME = timedelta(seconds=5)


@dataclass(frozen=True)
class BlockedRun:
    run: Run
    reason: str
    since: datetime
    span_id: str
    holder_ids: list[str]
    limit: int | None

    @property
    def effect(self) -> str:
        if self.run.status == Status.TURNED_AWAY:
            return f"it was turned away after {self._length}"
        return f"it waited {self._length} in vain" if self.run.is_finished else ""

    @property
    def _length(self) -> str:
        return how_long((self.run.ended_at or clock.now()) - self.since)

    def cause(self, code: Code, **fields: Any) -> Cause:
        defaults = {
            "span_id": self.span_id,
            "at": self.since,
            "effect": self.effect,
            "evidence": [run_link(self.run), Link("The queue", Page.QUEUE)],
            "stage": Stage.BEFORE,
        }
        return in_run(code, self.run, **defaults | fields)


def blocked_runs(lineage: Lineage, *reasons: Reason) -> Iterator[BlockedRun]:
    for node in lineage.nodes:
        run = node.run
        if node.until is None and (run.status == Status.QUEUED or run.fault):
            blocked = _ended_there(lineage, run) if run.is_finished else _stuck(lineage, run)
            if blocked and blocked.reason in reasons:
                yield blocked


def _stuck(lineage: Lineage, run: Run) -> BlockedRun | None:
    wait = next((wait for wait in lineage.waits[run.id] if wait.ended_at is None), None)
    since, span_id = (wait.started_at, wait.span_id) if wait else (run.rung_at or run.created_at, run.span_id)
    reason, holder_ids, limit = lineage.admission.obstacle(run)
    if reason == Reason.NO_WORKER and lineage.has_workers:
        overlooked = wait and wait.reason == Reason.NO_WORKER and clock.now() - since > PICKUP_TIME
        if not overlooked:
            return None
    elif holder_ids and not lineage.admission.running and not lineage.has_workers:
        reason = Reason.NO_WORKER  # those ahead of it are not running either
    return BlockedRun(run, reason, since, span_id, [str(holder) for holder in holder_ids], limit)


def _ended_there(lineage: Lineage, run: Run) -> BlockedRun | None:
    """With the reason and the slot holders of that moment. A wait that the run outlived did no harm."""
    wait = next(reversed(lineage.waits[run.id]), None)
    if wait and wait.ended_at and run.ended_at and wait.ended_at >= run.ended_at:
        return BlockedRun(run, wait.reason, wait.started_at, wait.span_id, wait.holder_ids, wait.limit)
    if run.fault == Fault.QUEUE_BLOCKED:
        return BlockedRun(run, Reason.NO_WORKER, run.created_at, run.span_id, [], None)
    return None
