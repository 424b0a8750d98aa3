"""How a span is named and marked, alike in its row and in its pane."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from apps.core import clock
from apps.core.text import clip
from apps.dashboard import statuses
from apps.dashboard.statuses import Look
from apps.runs.models import Run
from apps.runs.vocabulary import Status as RunStatus
from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status

WORKER_LOST = Look("bad", "warning", "Worker lost")
BROKEN_INPUT = Look("warn", "warning", "Ran on broken input")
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


def subject(text: str) -> str:
    return clip(text.removeprefix("https://").removeprefix("http://"), 200)


def has_lost_its_worker(run: Run) -> bool:
    """True until a scheduler puts it back in the queue, which never happens if that died too."""
    return run.status == RunStatus.RUNNING and run.lease_expires_at is not None and run.lease_expires_at < clock.now()


def looks_of_runs(runs: Collection[Run]) -> dict[UUID, Look]:
    """A run that did nothing wrong is still not plain green if a run before it in the chain had lasting errors."""
    consumers = [run for run in runs if run.producer_id]
    in_chains = Q(trace_id__in={run.trace_id for run in consumers})
    upstream = Run.objects.filter(in_chains | Q(id__in=[run.producer_id for run in consumers]))
    links = {row[0]: row[1:] for row in upstream.values_list("id", "producer_id", "unrecovered")}

    def look(run: Run) -> Look:
        own = WORKER_LOST if has_lost_its_worker(run) else statuses.of_run(run)
        producer_id = run.producer_id
        while own.tone == "good" and producer_id in links:
            producer_id, errors = links[producer_id]
            if errors:
                return BROKEN_INPUT
        return own

    return {run.id: look(run) for run in runs}


def look_of_span(span: Span, run: Run | None, run_looks: dict[UUID, Look]) -> Look:
    if run and run.span_id == span.span_id:
        return run_looks[run.id]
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
