"""Hand-offs must form no cycle. One that a delegation may or may not close is stopped on delivery instead."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from apps.fleets.checks.select import sections, texts
from apps.fleets.problems import Path, Problem


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    producers: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    for path, handoff in sections(data, "handoffs.*"):
        for _, producer in texts(handoff, "producer"):
            for _, consumer in texts(handoff, "consumer.*"):
                producers[consumer][producer] = (*path, "consumer")
    try:
        TopologicalSorter(producers).prepare()
    except CycleError as error:
        cycle = error.args[1]
        message = f"the hand-offs form a cycle, which would never end: {' → '.join(cycle)}."
        yield Problem(producers[cycle[-1]][cycle[-2]], message)
