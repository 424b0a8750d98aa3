"""The spans of a run. Within a transaction they are collected, and written together just before it commits."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from apps.core import clock
from apps.core.text import as_text, clip
from apps.fleets.extensions import Ruling
from apps.runs.models import Run
from apps.runs.states import Status as RunStatus
from apps.traces.records import Kind, SpanRecord, Status, new_span_id
from apps.traces.writer import close_open_spans, write_spans

_pending: ContextVar[defaultdict[int, dict[str, SpanRecord]] | None] = ContextVar("pending_spans", default=None)


@contextmanager
def collected() -> Iterator[None]:
    if _pending.get() is not None:
        yield
        return
    token = _pending.set(defaultdict(dict))
    try:
        yield
        _flush()
    finally:
        _pending.reset(token)


def _flush() -> None:
    pending = _pending.get()
    while pending:
        fleet_id, records = pending.popitem()
        write_spans(fleet_id, list(records.values()))


def record(
    run: Run,
    kind: Kind,
    name: str,
    attributes: dict[str, Any],
    *,
    span_id: str = "",
    parent: str | None = None,
    started_at: datetime | None = None,
    ended_at: datetime | None = None,
    running: bool = False,
    error: str = "",
    **more: Any,
) -> str:
    """Records a span below the run's own, or below `parent`. Recording the same id again replaces it."""
    now = clock.now()
    span = SpanRecord(
        trace_id=run.trace_id,
        span_id=span_id or new_span_id(),
        parent_span_id=run.span_id if parent is None else parent,
        name=name,
        kind=kind,
        status=Status.RUNNING if running else Status.ERROR if error else Status.OK,
        started_at=started_at or now,
        ended_at=None if running else ended_at or now,
        error=error,
        run_id=run.id,
        role=run.role.name,
        attributes={key: value for key, value in attributes.items() if value is not None},
        **more,
    )
    if (pending := _pending.get()) is None:
        write_spans(run.fleet_id, [span])
    else:
        pending[run.fleet_id][span.span_id] = span
    return span.span_id


def record_ruling(run: Run, hook: str, event: str, ruling: Ruling, *, below_span: str) -> None:
    attributes = {
        "fleetdash.hook.name": hook,
        "fleetdash.hook.event": event,
        "fleetdash.hook.decision": ruling.decision or "set",
        "fleetdash.hook.reason": ruling.reason or None,
        "fleetdash.hook.set": clip(as_text(ruling.set), 2000) if ruling.set else None,
    }
    error = (ruling.reason or "Denied.") if ruling.decision == "deny" else ""
    record(run, Kind.HOOK, f"hook {hook}: {ruling.decision or 'set'}", attributes, parent=below_span, error=error)


def record_run(run: Run) -> None:
    failed = run.is_finished and run.status != RunStatus.SUCCEEDED
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": run.role.name,
        "gen_ai.agent.version": str(run.role_version.number),
        "gen_ai.conversation.id": str(run.conversation_id) if run.conversation_id else None,
        "error.type": run.fault or None,
        "fleetdash.run.id": str(run.id),
        "fleetdash.run.status": run.status if run.is_finished else None,
        "fleetdash.run.trigger": run.trigger,
        "fleetdash.run.input": run.input,
        "fleetdash.run.output": run.output or None,
    }
    record(
        run,
        Kind.AGENT,
        f"invoke_agent {run.role.name}",
        attributes,
        span_id=run.span_id,
        parent=run.parent_span_id,
        started_at=run.created_at,
        ended_at=run.ended_at,
        running=not run.is_finished,
        error=(run.error or run.get_status_display()) if failed else "",
        links=[tuple(run.linked_span)] if run.linked_span else [],
    )


def abandon_open(run: Run, why: str) -> None:
    """Ends whatever the run was in the middle of, so that no page shows it as running for ever."""
    _flush()
    close_open_spans(run.fleet_id, run.id, at=clock.now(), error=why)
    record_run(run)
