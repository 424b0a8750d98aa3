"""The rules that a definition must pass before it is saved.

They read plain data, and pass over whatever has the wrong shape, so one reading reports every fault at once.
"""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks import addresses, cycles, kinds, observed, references, schemas, shapes, sizes, values
from apps.fleets.problems import Problem


def problems(data: Any, slug: str | None) -> Iterator[Problem]:
    if not isinstance(data, dict):
        return
    if too_large := list(sizes.problems(data)):
        yield from too_large
        return
    yield from values.problems(data, slug)
    for rules in (kinds, observed, references, cycles, schemas, addresses, shapes):
        yield from rules.problems(data)
