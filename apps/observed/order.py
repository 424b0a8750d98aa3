"""What came before what in one trace."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from apps.observed.outline import Invocation

MAX_PREDECESSORS = 100
MAX_RUNS_IN_A_ROW = 100  # a diagnosis follows them by recursion
OVERLAP = timedelta(milliseconds=5)  # some senders round their times, or end a span just after the next began


def predecessors(invocations: list[Invocation], skipped: set[Invocation]) -> dict[Invocation, list[Invocation]]:
    """For each, the runs beside it that had ended when it began, and that no other of those came after."""
    siblings: defaultdict[Invocation | None, list[Invocation]] = defaultdict(list)
    for invocation in invocations:
        if invocation not in skipped:
            siblings[invocation.parent].append(invocation)
    found: dict[Invocation, list[Invocation]] = {}
    depths: dict[Invocation | None, int] = {None: 0}
    by_end = {parent: sorted(beside, key=_end) for parent, beside in siblings.items()}
    for invocation in invocations:
        before = _just_before(invocation, by_end.get(invocation.parent, []))
        depth = 1 + max(depths[other] for other in (invocation.parent, *before))
        if depth > MAX_RUNS_IN_A_ROW:
            before, depth = [], 1
        found[invocation], depths[invocation] = before, depth
    return found


def _just_before(invocation: Invocation, by_end: list[Invocation]) -> list[Invocation]:
    stop = bisect_right(by_end, invocation.span.started_at + OVERLAP, key=_end)
    latest = by_end[max(0, stop - MAX_PREDECESSORS - 1) : stop]
    ended = [other for other in latest if _came_before(other, invocation)][-MAX_PREDECESSORS:]
    if not ended:
        return []
    last = max(ended, key=lambda other: other.created_at)
    return [other for other in ended if not _came_before(other, last)]


def _came_before(earlier: Invocation, later: Invocation) -> bool:
    if earlier.created_at >= later.created_at:
        return False
    # Two short runs that began together ran side by side.
    tolerance = min(OVERLAP, (later.span.started_at - earlier.span.started_at) / 2)
    return _end(earlier) <= later.span.started_at + tolerance


def _end(invocation: Invocation) -> datetime:
    return invocation.span.ended_at


def retried(invocations: list[Invocation], inputs: Mapping[Invocation, str]) -> set[Invocation]:
    """The failed runs that their program began again. An input that was not recorded may have been the same."""
    found: set[Invocation] = set()
    failed: defaultdict[str, list[Invocation]] = defaultdict(list)
    for later in (invocation for invocation in invocations if invocation.parent is None):
        for earlier in failed[later.role]:
            is_same = inputs[earlier] == inputs[later] or not inputs[earlier]
            if is_same and _came_before(earlier, later):
                found.add(earlier)
        if later.failed:
            failed[later.role].append(later)
    return found


def roles_in_order(invocations: list[Invocation]) -> list[tuple[str, str]]:
    """Each pair of roles of which the first began before the second, and not as its sub-agent."""
    begun: set[tuple[str, frozenset[str]]] = set()
    pairs: set[tuple[str, str]] = set()
    for invocation in invocations:
        role = invocation.role
        pairs |= {(earlier, role) for earlier, callers in begun if earlier != role and role not in callers}
        begun.add((role, frozenset(caller.role for caller in invocation.ancestors)))
    return sorted(pairs)
