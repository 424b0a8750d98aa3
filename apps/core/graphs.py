"""Walking from name to name."""

from collections.abc import Callable, Iterable


def reachable(start: str, neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, frontier = {start}, {start}
    while frontier := {other for name in frontier for other in neighbours(name)} - found:
        found |= frontier
    return found
