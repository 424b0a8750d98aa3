"""A tree from parent links that may be missing or circular."""

from collections import defaultdict
from collections.abc import Mapping


def depth_first(parents: Mapping[str, str]) -> list[tuple[str, int]]:
    """Every span once, with its depth, given each span's parent. Siblings keep the order of `parents`.

    True roots come first, then spans whose parent is missing, then circles. A circle is opened at its lowest id,
    so the result does not depend on the order in which spans arrived.
    """
    children: defaultdict[str, list[str]] = defaultdict(list)
    orphans = []
    for span_id, parent in parents.items():
        if parent and parent not in parents:
            orphans.append(span_id)
        else:
            children[parent].append(span_id)

    order: list[tuple[str, int]] = []
    _descend(children.pop("", []) + orphans, children, order)
    while children:  # what no root leads to hangs from a circle
        top = _lowest_in_circle(next(reversed(children)), parents)
        children[parents[top]].remove(top)
        _descend([top], children, order)
    return order


def _descend(tops: list[str], children: dict[str, list[str]], order: list[tuple[str, int]]) -> None:
    stack = [iter(tops)]
    while stack:
        depth = len(stack) - 1
        for span_id in stack[-1]:
            order.append((span_id, depth))
            if span_id in children:
                stack.append(iter(children.pop(span_id)))
                break
        else:
            stack.pop()


def _lowest_in_circle(span_id: str, parents: Mapping[str, str]) -> str:
    path: dict[str, int] = {}
    while span_id not in path:
        path[span_id] = len(path)
        span_id = parents[span_id]
    return min(list(path)[path[span_id] :])
