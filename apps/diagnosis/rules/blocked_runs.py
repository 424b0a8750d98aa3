"""Runs that are stuck in the queue, or ended there. Three rules share these, each for its own reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _

from apps.core import clock
from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import how_long
from apps.runs.models import Wait
from apps.runs.states import Fault, Reason, Status

# A worker that is alive takes a run well within this, unless all its threads are busy.
PICKUP_TIME = timedelta(seconds=5)


@dataclass(frozen=True)
class BlockedRun:
    node: Node
    reason: str
    since: datetime
    span_id: str
    holder_ids: list[str]
    limit: int | None

    def cause(self, code: Code, **fields: Any) -> Cause:
        run = self.node.run
        effect = _("it ended in the queue after {length}") if run.is_finished else ""
        if run.status == Status.TURNED_AWAY:
            effect = _("it was turned away after {length}")
        effect = effect.format(length=how_long((run.ended_at or clock.now()) - self.since))
        fields.setdefault("evidence", [run_link(run), Link(_("The queue"), Page.QUEUE)])
        return self.node.cause(code, span_id=self.span_id, at=self.since, effect=effect, stage=Stage.BEFORE, **fields)


def blocked_runs(lineage: Lineage, *reasons: Reason) -> Iterator[BlockedRun]:
    for node in lineage.nodes:
        run = node.run
        if node.until is None and (run.status == Status.QUEUED or run.fault):
            blocked = _ended_in_queue(lineage, node) if run.is_finished else _still_queued(lineage, node)
            if blocked and blocked.reason in reasons:
                yield blocked


def _still_queued(lineage: Lineage, node: Node) -> BlockedRun | None:
    run = node.run
    wait = next((wait for wait in lineage.waits[run.id] if wait.ended_at is None), None)
    since, span_id = (wait.started_at, wait.span_id) if wait else (run.rung_at or run.created_at, run.span_id)
    reason, holder_ids, limit = lineage.admission.obstacle(run)
    if reason == Reason.NO_WORKER and lineage.has_workers:
        overlooked = wait and wait.reason == Reason.NO_WORKER and clock.now() - since > PICKUP_TIME
        if not overlooked:
            return None
    elif holder_ids and not lineage.admission.running and not lineage.has_workers:
        reason = Reason.NO_WORKER  # those ahead of it are not running either
    return BlockedRun(node, reason, since, span_id, [str(holder) for holder in holder_ids], limit)


def _ended_in_queue(lineage: Lineage, node: Node) -> BlockedRun | None:
    """With the reason and the slot holders of that moment. A wait that the run outlived did no harm."""
    run = node.run
    wait = next(reversed(lineage.waits[run.id]), None)
    if wait and wait.ended_at and run.ended_at and wait.ended_at >= run.ended_at:
        return BlockedRun(
            node, wait.reason, _queued_at(lineage.waits[run.id]), wait.span_id, wait.holder_ids, wait.limit
        )
    if run.fault == Fault.QUEUE_BLOCKED:
        return BlockedRun(node, Reason.NO_WORKER, run.created_at, run.span_id, [], None)
    return None


def _queued_at(waits: list[Wait]) -> datetime:
    """When the last stay in the queue began. A new reason ends one wait and begins the next at the same moment."""
    since = waits[-1].started_at
    for wait in reversed(waits[:-1]):
        if wait.ended_at == since:
            since = wait.started_at
    return since
