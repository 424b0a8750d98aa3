"""A run's steps in the terminal, as they happen."""

from rich.console import Console
from rich.text import Text

from apps.core.text import clip
from apps.runs.models import Run
from apps.traces.models import Span
from apps.traces.records import Kind, Status

_MARKS = {Status.OK: ("✓", "green"), Status.ERROR: ("✗", "red"), Status.RUNNING: ("…", "yellow")}


class Progress:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.console = Console(stderr=True, highlight=False)
        self.shown: set[tuple[str, str]] = set()

    def show_news(self) -> None:
        tree = Run.objects.filter(root_id=self.run.id).values("id")
        for span in Span.objects.filter(run_id__in=tree).exclude(kind=Kind.AGENT).order_by("started_at", "id"):
            is_a_wait = span.kind in (Kind.QUEUE, Kind.OTHER)
            if (span.status != Status.RUNNING or is_a_wait) and (span.span_id, span.status) not in self.shown:
                self.shown.add((span.span_id, span.status))
                self.console.print(_line(span), soft_wrap=True)


def _line(span: Span) -> Text:
    mark, colour = _MARKS[Status(span.status)]
    took = "" if span.duration_ms is None else f" {span.duration_ms / 1000:.1f} s"
    error = f"  {_printable(span.error)}" if span.error else ""
    return Text.assemble(
        (mark, colour), (f" {span.role} ", "bold"), _printable(span.name), (took, "dim"), (error, "red")
    )


def _printable(text: str) -> str:
    """What a page or a model wrote must not steer the terminal."""
    return clip("".join(character if character.isprintable() else " " for character in text), 200)
