"""What is wrong with a definition, and where."""

from collections.abc import Iterable
from dataclasses import dataclass

from apps.core.errors import Invalid
from apps.validation.schemas import field_name

MAX_PROBLEMS = 50  # that are listed for one file

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    line: int | None = None  # an edit in the browser has no lines

    def __str__(self) -> str:
        place = [f"line {self.line}"] if self.line else []
        if self.path:
            place.append(field_name(self.path))
        return f"{', '.join(place)}: {self.message}" if place else self.message


class InvalidDefinition(Invalid):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)
        lines = [str(problem) for problem in self.problems[:MAX_PROBLEMS]]
        if len(self.problems) > MAX_PROBLEMS:
            lines.append("There are more problems than these.")
        super().__init__("\n".join(lines))
