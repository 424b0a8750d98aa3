"""How a span is named and marked, alike in its row and in its pane."""

from apps.core import clock
from apps.dashboard import statuses
from apps.dashboard.statuses import Look
from apps.runs.models import Run
from apps.runs.vocabulary import Status as RunStatus
from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status

WORKER_LOST = Look("bad", "warning", "Worker lost")
HAD_ERRORS = Look("warn", "warning", "Had errors")

ICONS: dict[str, str] = {
    Kind.AGENT: "role",
    Kind.MODEL: "model",
    Kind.TOOL: "tool",
    Kind.HANDOFF: "handoffs",
    Kind.MEMORY: "memory",
    Kind.QUEUE: "clock",
    Kind.HOOK: "hook",
    Kind.BUDGET: "spend",
    Kind.OTHER: "circle",
}
_OPERATIONS = {"invoke_agent": "", "execute_tool": "", "chat": "", "upsert_memory": "write", "search_memory": "read"}


def title(span: Span) -> str:
    """The conventions begin a name with its operation, which the icon tells already."""
    operation, _, rest = span.name.partition(" ")
    if rest and operation in _OPERATIONS:
        return f"{_OPERATIONS[operation]} {rest}".strip()
    return span.name or "(no name)"


def has_lost_its_worker(run: Run) -> bool:
    """True until a scheduler puts it back in the queue, which never happens if that died too."""
    return run.status == RunStatus.RUNNING and run.lease_expires_at is not None and run.lease_expires_at < clock.now()


def look_of_run(run: Run) -> Look:
    return WORKER_LOST if has_lost_its_worker(run) else statuses.of_run(run)


def look_of_span(span: Span, run: Run | None) -> Look:
    if run and run.span_id == span.span_id:
        return look_of_run(run)
    if run and span.status == Status.RUNNING:
        if has_lost_its_worker(run):
            return WORKER_LOST
        if run.status != RunStatus.RUNNING:
            return statuses.of_state(RunStatus.WAITING)
    return statuses.of_state(span.status)


def look_of_trace(trace: Trace) -> Look:
    """From its summary alone, for a list."""
    if trace.status == Status.ERROR:
        return statuses.of_state("failed")
    if trace.error_count:
        return HAD_ERRORS
    return statuses.of_state("ok" if trace.root_span_id else "incomplete")
