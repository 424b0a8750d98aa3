"""One table, as an erasure sees it: which rows are a fleet's, how to search them, and how to change them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import CharField, Model, Q, QuerySet, TextField
from django.db.models.functions import Cast

from apps.core.text import as_text
from apps.erasure.models import Kind
from apps.erasure.needle import Needle
from apps.erasure.rules import Eraser, Rule, apply
from apps.fleets.models import Fleet
from apps.runs.models import Run

ROWS_IN_A_READ = 200
ROWS_IN_MEMORY = 20  # a payload may have megabytes

Changes = dict[str, Any]


class Table:
    """`to_fleet` and `to_run` are lookups, and `columns` the rule for each column that can hold words."""

    def __init__(
        self, kind: Kind, model: type[Model], /, *, to_fleet: str = "fleet", to_run: str = "", **columns: Rule
    ) -> None:
        self.kind, self.model, self.to_fleet, self.to_run, self.columns = kind, model, to_fleet, to_run, columns
        self.name = model._meta.label_lower

    def of(self, fleet: Fleet) -> QuerySet[Any]:
        return self.model._base_manager.filter(Q((self.to_fleet, fleet.pk)))

    def rows(self, pks: Sequence[Any]) -> QuerySet[Any]:
        return self.model._base_manager.filter(pk__in=pks)

    def search(self, needle: Needle, rows: QuerySet[Any]) -> Iterator[tuple[Any, list[Any]]]:
        """For each batch of these rows, its last key and the keys of those that may hold the text. It only reads.

        Neither database can be asked: they fold only some letters, and know nothing of escapes.
        """
        pks = list(rows.order_by("pk").values_list("pk", flat=True))
        stored = [Cast(column, TextField()) for column in self.columns]
        for start in range(0, len(pks), ROWS_IN_A_READ):
            batch = pks[start : start + ROWS_IN_A_READ]
            texts = self.rows(batch).values_list("pk", *stored).iterator(ROWS_IN_MEMORY)
            yield batch[-1], [pk for pk, *values in texts if self.may_hold(needle, "\0".join(filter(None, values)))]

    def may_hold(self, needle: Needle, stored: str) -> bool:
        return needle.is_in(stored)

    def changes(self, eraser: Eraser, row: Model) -> Changes:
        changes = {}
        for column, rule in self.columns.items():
            if (value := getattr(row, column)) is not None and (erased := apply(rule, eraser, value)) != value:
                changes[column] = _fitted(erased, self.model._meta.get_field(column), eraser.needle)
        return changes

    def still_holds(self, needle: Needle, row: Model, changes: Changes) -> bool:
        after = (changes.get(column, getattr(row, column)) for column in self.columns)
        return any(needle.is_in(as_text(value)) for value in after if value is not None)

    def shown(self, row: Model, changes: Changes) -> dict[str, Any]:
        """The columns that hold the text, as they are now."""
        values = {column: getattr(row, column) for column in changes}
        return {column: json.loads(value) if column == "body" else value for column, value in values.items()}

    def run_ids(self, pks: Sequence[Any]) -> dict[Any, Any]:
        """For each of these rows that belongs to a run."""
        if not self.to_run:
            return {}
        return {pk: run_id for pk, run_id in self.rows(pks).values_list("pk", self.to_run) if run_id}

    def holders(self, fleet: Fleet, pks: Sequence[Any]) -> QuerySet[Run]:
        """The runs that work with these rows, and so cannot go on."""
        return Run.objects.filter(
            pk__in=list(self.rows(pks).values_list(self.to_run, flat=True)) if self.to_run else []
        )

    def prepare(self, fleet: Fleet, changes: dict[Any, Changes]) -> None:
        """What must be done before these rows change, outside their transaction. It may be done twice."""

    def save(self, row: Any, changes: Changes) -> None:
        self.rows([row.pk]).update(**changes)


def _fitted(value: Any, field: object, needle: Needle) -> Any:
    """A mark may be longer than the text was. What is cut ends in one, so that it stays unique."""
    if not (isinstance(field, CharField) and field.max_length and len(value) > field.max_length):
        return value
    mark = needle.mark(value)
    return value[: field.max_length - len(mark)] + mark
