"""One rule for each cause code, in the file of that name.

A rule is a function `find(lineage)` that yields at most one cause for each run, holding all its subjects.
"""

from collections.abc import Callable, Iterable
from importlib import import_module

from apps.diagnosis import elsewhere
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage

RULES: list[Callable[[Lineage], Iterable[Cause]]] = [import_module(f"{__name__}.{code}").find for code in Code]

# An edit of a role is no suspect for these.
_EXTERNAL = {
    Code.APPROVAL_PENDING,
    Code.BUDGET_EXCEEDED,
    Code.CONTRACT_CHANGED,
    Code.DELIVERY_FAILED,
    Code.INTERNAL_ERROR,
    Code.MEMORY_EVICTED,
    Code.NO_WORKER,
    Code.QUEUE_BLOCKED,
    Code.ROLE_CHANGED,
    Code.ROLE_PAUSED,
    Code.RUN_CANCELLED,
    Code.SCHEDULE_MISSED,
    Code.SOURCE_UNREACHABLE,
}


def find_causes(lineage: Lineage) -> list[Cause]:
    """The root first: the run that never was, then the runs from upstream down. Suspects follow the facts."""
    positions = {node.run: position for position, node in enumerate(lineage.nodes)}

    def rank(cause: Cause) -> tuple[bool, int, int, float]:
        position = positions[cause.run] if cause.run else -1
        return cause.suspect, position, cause.stage, cause.at.timestamp() if cause.at else 0

    found = (elsewhere.with_a_fix_that_can_be_made(cause) for rule in RULES for cause in rule(lineage))
    causes = sorted(found, key=rank)
    facts = [cause for cause in causes if not cause.suspect]
    misbehaved = {cause.role for cause in facts if cause.code not in _EXTERNAL}
    return [cause for cause in causes if not cause.suspect or not facts or cause.role in misbehaved]
