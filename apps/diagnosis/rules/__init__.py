"""One rule for each cause code, in the file of that name.

A rule is a function `find(lineage)` that yields at most one cause for each run, holding all its subjects.
"""

from collections.abc import Callable, Iterable
from importlib import import_module

from apps.diagnosis import elsewhere
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage

RULES: list[Callable[[Lineage], Iterable[Cause]]] = [import_module(f"{__name__}.{code}").find for code in Code]


def find_all(lineage: Lineage) -> list[Cause]:
    """In no order, and with those that an owner has dismissed."""
    return list(elsewhere.adapted(cause for rule in RULES for cause in rule(lineage)))
