"""A run's steps in the terminal, as they happen."""

from django.db.models import QuerySet
from rich.console import Console
from rich.text import Text

from apps.core.text import clip
from apps.replay.report import Report
from apps.runs.models import Run
from apps.traces.models import Span
from apps.traces.records import Kind, Status

_MARKS = {Status.OK: ("✓", "green"), Status.ERROR: ("✗", "red"), Status.RUNNING: ("…", "yellow")}


class Progress:
    def __init__(self, runs: QuerySet[Run]) -> None:
        self.runs = runs
        self.console = Console(stderr=True, highlight=False)
        self.shown: set[tuple[str, str]] = set()

    def show_news(self) -> None:
        tree = self.runs.values("id")
        for span in Span.objects.filter(run_id__in=tree).exclude(kind=Kind.AGENT).order_by("started_at", "id"):
            is_a_wait = span.kind in (Kind.QUEUE, Kind.OTHER)
            if (span.status != Status.RUNNING or is_a_wait) and (span.span_id, span.status) not in self.shown:
                self.shown.add((span.span_id, span.status))
                self.console.print(_line(span), soft_wrap=True)


def _line(span: Span) -> Text:
    mark, colour = _MARKS[Status(span.status)]
    took = "" if span.duration_ms is None else f" {span.duration_ms / 1000:.1f} s"
    error = f"  {clip(printable(span.error), 200)}" if span.error else ""
    return Text.assemble(
        (mark, colour), (f" {span.role} ", "bold"), clip(printable(span.name), 200), (took, "dim"), (error, "red")
    )


def printable(text: str) -> str:
    """What a page or a model wrote must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def summary_of(reports: list[Report]) -> str:
    recorded, live = (sum(report.model_calls[kind] for report in reports) for kind in ("recorded", "live"))
    tools = sum(len(report.live_tool_calls) for report in reports)
    costs = [report.cost for report in reports]
    cost = "unknown" if None in costs else f"${sum(filter(None, costs)):.4f}"
    return f"Model calls: {recorded:,} from the record, {live:,} live. Live tool calls: {tools:,}. Cost: {cost}."
