"""A trace as rows in depth-first order, a page at a time."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

from django.db import connection

from apps.traces.models import Span, Trace
from apps.traces.records import Status
from apps.traces.shape import depth_first

PAGE_SIZE = 200
REMEMBERED_FROM = 2000  # spans; a smaller outline is read in a few milliseconds


@dataclass(frozen=True, slots=True)
class Outline:
    """The shape of a whole trace, without its spans' rows."""

    order: list[tuple[str, int]]  # span id and depth
    pks: dict[str, int]
    with_children: set[str]
    above_failure: set[str]

    def above(self, span_ids: Collection[str]) -> set[str]:
        """The ancestors of these spans."""
        found: set[str] = set()
        wanted_below = 0  # walking backwards, the next span that is shallower than this is an ancestor
        for span_id, depth in reversed(self.order):
            if depth < wanted_below:
                found.add(span_id)
            if depth < wanted_below or span_id in span_ids:
                wanted_below = depth
        return found


@dataclass(frozen=True, slots=True)
class TreeRow:
    span: Span
    depth: int
    has_children: bool
    failure_below: bool

    @property
    def detached(self) -> bool:
        """Its parent never came, or its parents form a circle."""
        return self.depth == 0 and bool(self.span.parent_span_id)


@dataclass(frozen=True, slots=True)
class TreePage:
    rows: list[TreeRow]
    offset: int
    total: int

    @property
    def next_offset(self) -> int | None:
        end = self.offset + len(self.rows)
        return end if end < self.total else None


def tree_page(
    trace: Trace,
    *,
    offset: int = 0,
    limit: int = PAGE_SIZE,
    holding: str = "",
    folded: Collection[str] = (),
    only: set[str] | None = None,
) -> TreePage:
    """`holding` picks the page with that span, if there is one. Spans below a `folded` span are left out.

    With `only`, the tree has just those spans and their ancestors. An offset past the end gives the last rows.
    """
    shape = outline(trace)
    order = _without_folded(shape.order, set(folded)) if folded else shape.order
    if only is not None:
        kept = only | shape.above(only)
        order = [row for row in order if row[0] in kept]
    if holding:
        offset = next((at - at % limit for at, (span_id, _) in enumerate(order) if span_id == holding), offset)
    offset = max(offset if offset < len(order) else len(order) - limit, 0)
    shown = order[offset : offset + limit]
    found = Span.objects.filter(pk__in=[shape.pks[span_id] for span_id, _ in shown])
    spans = {span.span_id: span for span in found}
    rows = [
        TreeRow(spans[span_id], depth, span_id in shape.with_children, span_id in shape.above_failure)
        for span_id, depth in shown
        if span_id in spans
    ]
    return TreePage(rows, offset, len(order))


def outline(trace: Trace) -> Outline:
    if trace.span_count < REMEMBERED_FROM:
        return _read_outline(trace.fleet_id, trace.trace_id)
    return _remembered_outline(trace.fleet_id, trace.trace_id, trace.pk, trace.revision)


@functools.lru_cache(maxsize=4)
def _remembered_outline(fleet_id: int, trace_id: str, *version: int) -> Outline:
    return _read_outline(fleet_id, trace_id)


def _read_outline(fleet_id: int, trace_id: str) -> Outline:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT span_id, parent_span_id, status = %s, id FROM traces_span"
            " WHERE fleet_id = %s AND trace_id = %s ORDER BY started_at, id",
            [Status.ERROR.value, fleet_id, trace_id],
        )
        rows = cursor.fetchall()
    parents = {span_id: parent for span_id, parent, _, _ in rows}
    pks = {span_id: pk for span_id, _, _, pk in rows}
    above_failure: set[str] = set()
    for parent in [parent for _, parent, failed, _ in rows if failed]:
        while parent in parents and parent not in above_failure:
            above_failure.add(parent)
            parent = parents[parent]
    return Outline(depth_first(parents), pks, set(parents.values()), above_failure)


def _without_folded(order: list[tuple[str, int]], folded: set[str]) -> list[tuple[str, int]]:
    shown, fold_depth = [], None
    for span_id, depth in order:
        if fold_depth is None or depth <= fold_depth:
            shown.append((span_id, depth))
            fold_depth = depth if span_id in folded else None
    return shown
