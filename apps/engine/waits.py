"""Records each stretch that a run spends in the queue, as it begins."""

from datetime import datetime

from apps.core import clock, rows
from apps.engine import deadlines
from apps.engine.admission import Obstacle
from apps.runs import spans
from apps.runs.locking import assert_locked
from apps.runs.models import Run, Wait
from apps.runs.states import PAUSED
from apps.traces.records import Kind, new_span_id


def begin(run: Run, obstacle: Obstacle) -> None:
    assert_locked(run.fleet_id)
    pause_changed = (run.wait_reason in PAUSED) != (obstacle.reason in PAUSED)
    if run.wait_reason != obstacle.reason:
        now = clock.now()
        end(run, at=now)
        holder_ids = [str(holder) for holder in obstacle.holder_ids]
        wait = run.waits.create(
            reason=obstacle.reason, holder_ids=holder_ids, limit=obstacle.limit, span_id=new_span_id(), started_at=now
        )
        _record_span(run, wait)
    run.change(wait_reason=obstacle.reason, rung_at=None)
    if pause_changed:
        deadlines.stop_or_start_clocks(run)


def end(run: Run, *, error: str = "", at: datetime | None = None) -> None:
    assert_locked(run.fleet_id)
    if run.wait_reason and (wait := run.waits.filter(ended_at=None).first()):
        wait.ended_at = at or clock.now()
        rows.update(wait, "ended_at")
        _record_span(run, wait, error)


def _record_span(run: Run, wait: Wait, error: str = "") -> None:
    attributes = {
        "fleetdash.queue.reason": wait.reason,
        "fleetdash.queue.waits_for": wait.holder_ids,
        "fleetdash.queue.limit": wait.limit,
    }
    spans.record(
        run,
        Kind.QUEUE,
        f"queued: {wait.get_reason_display().lower()}",
        attributes,
        span_id=wait.span_id,
        started_at=wait.started_at,
        running=wait.ended_at is None,
        error=error,
    )
