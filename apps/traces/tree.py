"""A trace as rows in depth-first order, a page at a time."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Case, F, When

from apps.traces.models import Span, Trace
from apps.traces.reading import scan_of_trace, spans_by_id
from apps.traces.records import Status
from apps.traces.shape import depth_first

PAGE_SIZE = 200
CACHED_FROM = 2000  # spans; a smaller outline is read in a few milliseconds
CACHED_TRACES = 4

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Outline:
    """The shape of a whole trace, without its spans' rows."""

    order: list[tuple[str, int]]  # span id and depth
    with_children: set[str]
    failed: set[str]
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
    """`holding` centres the page on that span, if there is one. Spans below a `folded` span are left out.

    With `only`, the tree has just those spans and their ancestors. An offset past the end gives the last rows.
    """
    shape = outline(trace)
    order = _without_folded(shape.order, set(folded)) if folded else shape.order
    if only is not None:
        kept = only | shape.above(only)
        order = [row for row in order if row[0] in kept]
    if holding and holding in (span_ids := [span_id for span_id, _ in order]):
        offset = min(span_ids.index(holding) - limit // 2, len(order) - limit)
    offset = max(offset if offset < len(order) else len(order) - limit, 0)
    shown = order[offset : offset + limit]
    spans = spans_by_id(trace, (span_id for span_id, _ in shown))
    rows = [
        TreeRow(spans[span_id], depth, span_id in shape.with_children, span_id in shape.above_failure)
        for span_id, depth in shown
        if span_id in spans
    ]
    return TreePage(rows, offset, len(order))


def cached_by_revision(read: Callable[[Trace], T]) -> Callable[[Trace], T]:
    """Keeps what was worked out from all the spans of a large trace, until one of them changes."""

    @functools.lru_cache(maxsize=CACHED_TRACES)
    def of_revision(trace: Trace, *_version: object) -> T:
        return read(trace)

    @functools.wraps(read)
    def cached(trace: Trace) -> T:
        is_large = trace.span_count >= CACHED_FROM
        return of_revision(trace, trace.trace_id, trace.revision) if is_large else read(trace)

    return cached


@cached_by_revision
def outline(trace: Trace) -> Outline:
    id_if_failed = Case(When(status=Status.ERROR, then=F("span_id")))
    rows = list(
        scan_of_trace(trace).order_by("started_at", "pk").values_list("span_id", "parent_span_id", id_if_failed)
    )
    parents = {span_id: parent for span_id, parent, _ in rows}
    failed = {span_id for _, _, span_id in rows if span_id}
    above_failure: set[str] = set()
    for parent in map(parents.__getitem__, failed):
        while parent in parents and parent not in above_failure:
            above_failure.add(parent)
            parent = parents[parent]
    return Outline(depth_first(parents), set(parents.values()), failed, above_failure)


def _without_folded(order: list[tuple[str, int]], folded: set[str]) -> list[tuple[str, int]]:
    shown, fold_depth = [], None
    for span_id, depth in order:
        if fold_depth is None or depth <= fold_depth:
            shown.append((span_id, depth))
            fold_depth = depth if span_id in folded else None
    return shown
