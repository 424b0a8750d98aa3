"""The rule that no hand-off leads back to its own producer.

Roles may delegate in a circle, which the depth limit ends. But a sub-agent's hand-off starts its consumer at depth 0
again, so nothing would end a circle that has a hand-off in it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from apps.fleets.checks.select import sections, texts
from apps.fleets.problems import Problem

Starts = defaultdict[str, dict[str, str]]  # for each role, the roles that it starts, with the arrow that says how

_HANDS_OVER, _DELEGATES = " → ", " delegates to "


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    handoffs = {
        (producer, consumer): (*path, "consumer")
        for path, handoff in sections(data, "handoffs.*")
        for _, producer in texts(handoff, "producer")
        for _, consumer in texts(handoff, "consumer.*")
    }
    starts: Starts = defaultdict(dict)
    for path, sub_agent in texts(data, "roles.*.delegates.*"):
        starts[str(path[1])][sub_agent] = _DELEGATES
    for producer, consumer in handoffs:
        starts[producer][consumer] = _HANDS_OVER
    reached_from = cache(partial(_reached_from, starts))
    for (producer, consumer), path in handoffs.items():
        if producer in (came_from := reached_from(consumer)):
            way = role = producer
            while role != consumer:
                way = came_from[role] + starts[came_from[role]][role] + way
                role = came_from[role]
            yield Problem(path, f"the hand-offs form a cycle, which would never end: {producer}{_HANDS_OVER}{way}.")
            return


def _reached_from(starts: Starts, first: str) -> dict[str, str]:
    """Each role that `first` leads to, with the one before it on the shortest way."""
    came_from, waiting = {first: first}, deque([first])
    while waiting:
        role = waiting.popleft()
        for started in starts[role]:
            if started not in came_from:
                came_from[started] = role
                waiting.append(started)
    return came_from
