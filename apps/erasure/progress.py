"""How far an erasure has got, and what it has found, as `Erasure.progress` keeps it. It never holds the text."""

from uuid import UUID

from pydantic import BaseModel

MAX_LISTED_RUNS = 100  # the rest are erased too, and not listed


class Progress(BaseModel):
    round: int = 1
    table: str = ""  # the one that is being searched
    after: int | UUID | str | None = None  # the last key of it that was
    changed_in_round: bool = False

    found: dict[str, int] = {}  # rows, by kind
    examples: dict[str, tuple[str, str]] = {}  # a table and a key, by kind
    kept: dict[str, int] = {}  # rows in which it is, or is also, structure: a field's name, a status, an id
    in_definition: list[str] = []
    run_ids: list[UUID] = []  # the first that were found
    unfinished_run_ids: set[UUID] = set()  # which are cancelled
    still_arriving: bool = False  # the last round found new copies too

    @property
    def total(self) -> int:
        return sum(self.found.values())
