"""How a span is named and marked, alike in its row and in its pane."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.core.text import clip
from apps.dashboard import statuses
from apps.dashboard.statuses import Look
from apps.runs.models import Run
from apps.runs.states import Status as RunStatus
from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status

HAD_ERRORS = Look("warn", "warning", gettext_lazy("Had errors"))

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
    if span.name.startswith("claude_code."):
        return span.role if span.kind == Kind.AGENT else span.name.removeprefix("claude_code.")
    operation, _space, rest = span.name.partition(" ")
    if rest and operation in _OPERATIONS:
        return f"{_OPERATIONS[operation]} {rest}".strip()
    return span.name or _("(no name)")


def subject(text: str) -> str:
    return clip(text.removeprefix("https://").removeprefix("http://"), 200)


def look_of_span(span: Span, run: Run | None) -> Look:
    if run and run.span_id == span.span_id:
        return statuses.of_run(run)
    if run and span.status == Status.RUNNING:
        if run.has_lost_its_worker:
            return statuses.WORKER_LOST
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
