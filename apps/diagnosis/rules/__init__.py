"""One rule for each cause code, in the file of that name.

A rule is a function `find(lineage)` that yields at most one cause for each run, holding all its subjects.
It reads domain rows and a run's evidence, and never messages or span bodies, which expire first.

To add one:

1. Add its code to `Code` in `causes.py`, and its file here. `model_refused.py` is the shortest example.
2. If the runtime does not record the reason yet, record it where the decision is made. What only the payloads show is
   a check in `apps/evidence/checks/`.
3. Plant the fault with a function of the same name in `benchmarks/diagnosis/faults.py` or `silent_faults.py`. The tests
   run that for every code, and open each link and press each button on its Why page.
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
