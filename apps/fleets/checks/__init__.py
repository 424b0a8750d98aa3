"""The rules that a definition must pass before it is saved.

They read plain data, and pass over whatever has the wrong shape, so one reading reports every fault at once.
"""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks import cycles, kinds, references, schemas, values
from apps.fleets.problems import Problem


def problems(data: Any, slug: str | None) -> Iterator[Problem]:
    if isinstance(data, dict):
        yield from values.problems(data, slug)
        yield from kinds.problems(data)
        yield from references.problems(data)
        yield from cycles.problems(data)
        yield from schemas.problems(data)
