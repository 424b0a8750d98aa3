"""The time range that a waterfall shows."""

import math
from dataclasses import dataclass
from datetime import datetime

from apps.dashboard import formats

MAX_TICKS = 4
_ROUND_SECONDS = [step / 1000 for step in (1, 2, 5, 10, 25, 50, 100, 250, 500)]
_ROUND_SECONDS += [1, 2, 3, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800]


@dataclass(frozen=True)
class Axis:
    start: datetime
    seconds: float

    def share(self, moment: datetime) -> float:
        return min(1, max(0, (moment - self.start).total_seconds() / self.seconds))

    @property
    def ticks(self) -> list[tuple[str, str]]:
        least = self.seconds / MAX_TICKS
        step = next((step for step in _ROUND_SECONDS if step >= least), math.ceil(least / 3600) * 3600)
        marks = [step * count for count in range(MAX_TICKS) if step * count < self.seconds * 0.82]
        return [(f"{mark / self.seconds:.1%}", formats.duration(mark) if mark else "0") for mark in marks]
