"""A window of a trace's rows, placed on a time axis. The browser asks for another window as the reader scrolls."""

from dataclasses import dataclass
from datetime import datetime

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.core import clock
from apps.dashboard import call_inputs, formats
from apps.dashboard.explorer import labels
from apps.dashboard.explorer.axis import Axis
from apps.dashboard.explorer.filters import Filters, TextFilter
from apps.dashboard.explorer.matches import MAX_MATCHES, matching_spans
from apps.dashboard.statuses import Look
from apps.diagnosis import progress
from apps.runs.models import Run, ToolCall
from apps.traces import reading, tree
from apps.traces.models import Span, Trace
from apps.traces.records import Kind, Status

WINDOW_ROWS = 100
MAX_INDENT = 12
FOLD_ALL = "all"


class View(Filters):
    """How the reader has arranged the tree. All of it is in the address."""

    q = TextFilter(gettext_lazy("Search this trace"), gettext_lazy("Search"))
    failed = forms.BooleanField(required=False)
    fold = forms.CharField(required=False)  # span ids; after "all", they are the ones that stay open
    zoom = forms.CharField(required=False)
    row = forms.IntegerField(required=False, min_value=0)  # without it, the window holds the selected span
    move = forms.ChoiceField(required=False, choices=[(to, to) for to in ("first", "last", "next", "previous")])


@dataclass(frozen=True)
class Row:
    node: tree.TreeRow
    title: str
    note: str
    icon: str
    look: Look
    left: str
    width: str
    duration: str
    folded: bool
    red_branches: list[int]  # the depths at which a line to a failure further down passes this row
    context_only: bool  # it is shown because a span below it matches

    @property
    def indent(self) -> int:
        return min(self.node.depth, MAX_INDENT)


@dataclass(frozen=True)
class Waterfall:
    rows: list[Row]
    page: tree.TreePage
    axis: Axis
    selected: str
    fold: str
    zoomed: Span | None
    match_count: int | None  # None when nothing narrows the tree
    window: int = WINDOW_ROWS

    @property
    def rows_after(self) -> int:
        return self.page.total - self.page.offset - len(self.rows)

    @property
    def previous_offset(self) -> int:
        return max(0, self.page.offset - WINDOW_ROWS)

    @property
    def matches_capped(self) -> bool:
        return (self.match_count or 0) >= MAX_MATCHES


def build(trace: Trace, view: View, selected: str) -> Waterfall:
    spans = reading.spans_of_trace(trace.fleet_id, trace.trace_id)
    move, offset = view.get("move"), view.get("row")
    only = matching_spans(trace, view.get("q")) if view.get("q") else None
    if view.get("failed"):
        failed = tree.outline(trace).failed
        only = failed if only is None else only & failed
    if move in ("next", "previous"):
        among = tree.outline(trace).failed if only is None else only
        selected = _neighbour(trace, selected, among, backwards=move == "previous")
    elif move:
        offset = 0 if move == "first" else trace.span_count

    holding = selected if offset is None else ""
    folded, fold = _folds(trace, view.get("fold") or "", keep_open=holding)
    if only is not None:
        folded = set()
    page = tree.tree_page(trace, offset=offset or 0, limit=WINDOW_ROWS, holding=holding, folded=folded, only=only)
    if page.rows and (move in ("first", "last") or not selected):
        selected = page.rows[-1 if move == "last" else 0].span.span_id

    now = clock.now()
    zoomed = spans.filter(span_id=view.get("zoom")).first() if view.get("zoom") else None
    start, end = trace.started_at, now if trace.running_count else trace.ended_at
    if zoomed:
        start, end = zoomed.started_at, zoomed.ended_at or now
    axis = Axis(start, max((end - start).total_seconds(), 0.001))
    rows = _rows(page.rows, axis, now, folded, only)
    return Waterfall(rows, page, axis, selected, fold, zoomed, None if only is None else len(only))


def _neighbour(trace: Trace, selected: str, among: set[str], *, backwards: bool) -> str:
    """The nearest of `among` in the tree's order, going round at the end."""
    stops = [span_id for span_id, _depth in tree.outline(trace).order if span_id in among or span_id == selected]
    if selected not in stops:
        return stops[0] if stops else selected
    return stops[(stops.index(selected) + (-1 if backwards else 1)) % len(stops)]


def _folds(trace: Trace, fold: str, *, keep_open: str) -> tuple[set[str], str]:
    """The folded spans, and how the address says so."""
    if not fold:
        return set(), ""
    shape, named = tree.outline(trace), set(fold.split(","))
    by_default = set()
    if FOLD_ALL in named:
        by_default = {span_id for span_id, depth in shape.order if depth and span_id in shape.with_children}
    folded = by_default ^ (named & shape.with_children)
    if keep_open:
        folded -= shape.above({keep_open})
    return folded, ",".join([*named & {FOLD_ALL}, *sorted(folded ^ by_default)])


def _rows(nodes: list[tree.TreeRow], axis: Axis, now: datetime, folded: set[str], only: set[str] | None) -> list[Row]:
    run_ids = {node.span.run_id for node in nodes if node.span.run_id}
    runs = Run.objects.select_related("role_version").defer("input", "output", "role_version__definition")
    runs_by_id = runs.in_bulk(run_ids)
    calls = ToolCall.objects.filter(run__in=run_ids, span_id__in=[node.span.span_id for node in nodes])
    subjects = call_inputs.of_calls(calls)
    tools = call_inputs.of_claude_code(node.span for node in nodes)
    rows = []
    for node, branches in zip(nodes, _red_branches(nodes), strict=True):
        span = node.span
        run, end = runs_by_id.get(span.run_id), span.ended_at or now
        left = axis.share(span.started_at)
        title, subject = tools.get(span.span_id) or (labels.title(span), subjects.get(span.span_id, ""))
        row = Row(
            node,
            title,
            note=_note(node, run, subject, title),
            icon=labels.ICONS[span.kind],
            look=labels.look_of_span(span, run),
            left=f"{left:.2%}",
            width=f"{max(0, axis.share(end) - left):.2%}",
            duration=formats.duration(end - span.started_at),
            folded=span.span_id in folded,
            red_branches=branches,
            context_only=only is not None and span.span_id not in only,
        )
        rows.append(row)
    return rows


def _red_branches(nodes: list[tree.TreeRow]) -> list[list[int]]:
    passing: list[list[int]] = []
    depths: set[int] = set()
    for node in reversed(nodes):
        depths = {depth for depth in depths if depth <= node.depth}
        passing.append(sorted(depths))
        if 0 < node.depth <= MAX_INDENT and (node.failure_below or node.span.status == Status.ERROR):
            depths.add(node.depth)
    return passing[::-1]


def _note(node: tree.TreeRow, run: Run | None, subject: str, title: str) -> str:
    span = node.span
    if node.detached:
        return _("its parent is missing")
    if span.kind == Kind.AGENT and run and run.branch:
        return (_("{item}, retried") if run.replaced else "{item}").format(item=progress.name(run))
    if span.kind == Kind.AGENT:
        return f"v{run.role_version.number}" if run and run.role_version.number else _unless_in(title, span.role)
    if span.kind == Kind.MODEL and span.usage.total:
        return _("{sent} in, {out} out").format(sent=formats.tokens(span.usage.input), out=formats.tokens(span.output))
    return _unless_in(title.replace("_", "-"), labels.subject(subject))


def _unless_in(title: str, note: str) -> str:
    return "" if note in title else note
