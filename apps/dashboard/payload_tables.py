"""A hand-off's payload as tables, with each of the contract's errors on the cell that it is about."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _

from apps.core.text import as_text, clip, storable
from apps.validation import schemas

MAX_TABLES = 10
MAX_ROWS = 100  # and beyond them, every row with an error
MAX_COLUMNS = 20
MAX_CELL_CHARACTERS = 400
MAX_KEYS_IN_A_CELL = 10

Path = tuple[str | int, ...]
_MISSING = object()


@dataclass(frozen=True)
class Cell:
    text: str
    missing: bool
    errors: list[str]
    keys: list[str]  # of the memory entries that it names


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]  # each with its label
    total: int | None = None  # a list's length; a table of single fields has none
    hidden_columns: int = 0


def tabulate(
    payload: Any,
    schema: dict[str, Any],
    errors: list[dict[str, str]],
    expand: Callable[[str], str],
    *,
    cell_characters: int = MAX_CELL_CHARACTERS,
) -> list[Table]:
    """One table for the single fields, and one for each list. `expand` fills in a storage key's placeholders."""
    if not isinstance(payload, dict):
        return []
    lists = dict(islice(((name, value) for name, value in payload.items() if isinstance(value, list)), MAX_TABLES))
    shown = payload | {name: items[:MAX_ROWS] for name, items in lists.items()}
    keys = [(field, expand(storable(key))) for field, key in schemas.storage_keys(schema, shown)]
    marks = _Marks([(error["field"], error["message"]) for error in errors], keys, cell_characters)
    properties = _part(schema, "properties")
    singles = [name for name in dict.fromkeys([*properties, *payload]) if name not in lists]
    rows = [(_label(name), [marks.cell((name,), payload.get(name, _MISSING))]) for name in singles[:MAX_ROWS]]
    tables = [Table(_("Fields"), [_("Value")], rows)] if rows else []
    return tables + [_of_list(name, items, _part(properties, name, "items"), marks) for name, items in lists.items()]


@dataclass(frozen=True)
class _Marks:
    errors: list[tuple[str, str]]
    keys: list[tuple[str, str]]
    cell_characters: int

    def errors_at(self, path: Path) -> list[str]:
        return [f"{rest.lstrip('.')} {message}".strip() for rest, message in _at_or_below(path, self.errors)]

    def cell(self, path: Path, value: Any) -> Cell:
        keys = [key for _field, key in islice(_at_or_below(path, self.keys), MAX_KEYS_IN_A_CELL)]
        plain_key = bool(keys) and isinstance(value, str)
        text = "" if value is _MISSING or plain_key else storable(clip(as_text(value), self.cell_characters))
        return Cell(text, value is _MISSING, self.errors_at(path), keys)


def _at_or_below(path: Path, found: list[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    """Each with the rest of its field's name."""
    name = schemas.field_name(path)
    rests = ((field[len(name) :], value) for field, value in found if field.startswith(name))
    return ((rest, value) for rest, value in rests if rest[:1] in ("", ".", "["))


def _of_list(name: str, items: list[Any], item_schema: dict[str, Any], marks: _Marks) -> Table:
    indexes = (rest[1:].partition("]")[0] for rest, _message in _at_or_below((name,), marks.errors))
    faulty = {int(index) for index in indexes if index.isdecimal() and int(index) < len(items)}
    shown = {index: items[index] for index in sorted({*range(min(len(items), MAX_ROWS)), *faulty})}
    names = [*_part(item_schema, "properties"), *(k for item in shown.values() if isinstance(item, dict) for k in item)]
    every_column = list(dict.fromkeys(names))
    columns = every_column[:MAX_COLUMNS]

    def cells(index: int, item: Any) -> list[Cell]:
        if isinstance(item, dict) and columns:
            return [marks.cell((name, index, column), item.get(column, _MISSING)) for column in columns]
        return [marks.cell((name, index), item)]

    rows = [(str(index), cells(index, item)) for index, item in shown.items()]
    headings = [_label(column) for column in columns] or [_("Value")]
    return Table(_label(name), headings, rows, len(items), len(every_column) - len(columns))


def _part(schema: Any, *keys: str) -> dict[str, Any]:
    """A schema may be `true` in any place."""
    for key in keys:
        schema = schema.get(key) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}


def _label(name: str) -> str:
    return storable(clip(name, 80))
