"""A table's rows as lines. A merged cell is repeated in each column and row that it covers."""

from dataclasses import dataclass, field

_WIDEST_CELL = 50  # columns; "colspan=999" is a common way to say "all"


@dataclass(frozen=True)
class Cell:
    first_block: int
    columns: int = 1
    rows: int = 1

    @classmethod
    def of(cls, first_block: int, attributes: dict[str, str | None]) -> "Cell":
        return cls(first_block, min(_span(attributes.get("colspan")), _WIDEST_CELL), _span(attributes.get("rowspan")))


@dataclass
class Row:
    cells: list[Cell] = field(default_factory=list)
    holds_table: bool = False


class Grid:
    """Remembers the cells that reach down from earlier rows."""

    def __init__(self) -> None:
        self._from_above: dict[int, tuple[str, int]] = {}  # by column: the text, and how many more rows it covers

    def lay_out(self, cells: list[Cell], texts: list[str]) -> list[str]:
        """The text in each column of the next row."""
        columns = dict(self._from_above)
        column = 0
        for cell, text in zip(cells, texts, strict=True):
            is_whole_row = len(cells) == 1 and not self._from_above
            for _ in range(1 if is_whole_row else cell.columns):
                while column in columns:
                    column += 1
                columns[column] = text, cell.rows
        self._from_above = {column: (text, rows - 1) for column, (text, rows) in columns.items() if rows > 1}
        return [columns.get(column, ("", 0))[0] for column in range(max(columns, default=-1) + 1)]


def _span(value: str | None) -> int:
    digits = (value or "").strip()[:5]
    return max(int(digits), 1) if digits.isdecimal() else 1
