"""One erasure's way through a fleet's tables. It reads without a lock, and writes in short transactions."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from apps.accounts.audit import Actor
from apps.background.batches import in_short_transactions
from apps.core.db import empty_log
from apps.engine import controls
from apps.erasure import definitions, search_indexes, vocabulary
from apps.erasure.models import Kind
from apps.erasure.needle import Needle
from apps.erasure.progress import MAX_LISTED_RUNS, Progress
from apps.erasure.rules import Eraser
from apps.erasure.table import ROWS_IN_MEMORY, Changes, Table
from apps.erasure.tables import SETUPS, TABLES
from apps.fleets.models import Fleet
from apps.runs.locking import locked_fleet
from apps.runs.models import Run

# Runs go on meanwhile, and may copy the text to where the sweep has been. So it ends with a round that finds nothing.
MAX_ROUNDS = 4


def eraser_for(fleet: Fleet, needle: Needle) -> Eraser:
    return Eraser(needle, vocabulary.names_of(fleet), any(definitions.places(needle, fleet.definition)))


class Search:
    """Counts what holds the text, and changes nothing. Its steps can be left off after any of them."""

    def __init__(self, fleet: Fleet, needle: Needle, progress: Progress) -> None:
        self.fleet, self.needle, self.progress, self.eraser = fleet, needle, progress, eraser_for(fleet, needle)
        progress.in_definition = list(definitions.places(needle, fleet.definition))

    def steps(self) -> Iterator[None]:
        progress = self.progress
        for table in dropwhile(lambda table: progress.table not in ("", table.name), TABLES):
            if progress.table != table.name:
                progress.table, progress.after = table.name, None
            rows = table.of(self.fleet)
            for last, pks in table.search(self.needle, rows.filter(pk__gt=progress.after) if progress.after else rows):
                if changes := self._look_at(table, pks):
                    self._found(table, changes)
                progress.after = last
                yield

    def _look_at(self, table: Table, pks: list[Any]) -> dict[Any, Changes]:
        found = {}
        for row in table.rows(pks).iterator(ROWS_IN_MEMORY):
            if changes := table.changes(self.eraser, row):
                found[row.pk] = changes
            if self.progress.round == 1 and table.still_holds(self.needle, row, changes):
                _count(self.progress.kept, table.kind, 1)
        return found

    def _found(self, table: Table, changes: dict[Any, Changes]) -> None:
        _count(self.progress.found, table.kind, len(changes))
        self._note(table, list(changes))

    def _note(self, table: Table, pks: list[Any]) -> QuerySet[Run]:
        """Returns the unfinished runs that hold these rows."""
        progress = self.progress
        progress.examples.setdefault(table.kind, (table.name, str(pks[0])))
        progress.run_ids = list(dict.fromkeys([*progress.run_ids, *table.run_ids(pks).values()]))[:MAX_LISTED_RUNS]
        unfinished = table.holders(self.fleet, pks).filter(ended_at=None)
        progress.unfinished_run_ids.update(unfinished.values_list("pk", flat=True))
        return unfinished


class Sweep(Search):
    """Replaces it too. `save_progress` is called in each transaction, and raises if another worker has taken over."""

    def __init__(
        self, fleet: Fleet, needle: Needle, progress: Progress, *, actor: Actor, save_progress: Callable[[], None]
    ) -> None:
        super().__init__(fleet, needle, progress)
        self.actor, self.save_progress = actor, save_progress

    def steps(self) -> Iterator[None]:
        progress = self.progress
        while True:
            if not progress.table:
                yield from self._cancel_those_under_way()
            yield from super().steps()
            if not progress.changed_in_round or progress.round == MAX_ROUNDS:
                break
            progress.round, progress.table, progress.changed_in_round = progress.round + 1, "", False
        progress.still_arriving = progress.changed_in_round
        SETUPS.drop_unused(self.needle)
        if progress.found.get(Kind.SPANS):
            yield from search_indexes.forget_logged_words(self.fleet, self.needle)
        yield from search_indexes.compact()
        empty_log()

    def _cancel_those_under_way(self) -> Iterator[None]:
        """Before the long search, during which they could send the text somewhere."""
        unfinished = self.fleet.runs.filter(ended_at=None).values("pk")
        for table in TABLES:
            if table.to_run and table.kind != Kind.SPANS:
                rows = table.model._base_manager.filter(**{f"{table.to_run}__in": unfinished})
                for _last, pks in table.search(self.needle, rows):
                    if holding := [row.pk for row in table.rows(pks) if table.changes(self.eraser, row)]:
                        self._cancel(self._note(table, holding))
                    yield

    def _cancel(self, runs: QuerySet[Run]) -> None:
        roots = list(runs.values_list("root_id", flat=True))  # a sub-agent's caller is about to be told what it knows
        controls.cancel_all(Run.objects.filter(pk__in=roots), actor=self.actor)

    def _found(self, table: Table, changes: dict[Any, Changes]) -> None:
        self._cancel(self._note(table, list(changes)))
        table.prepare(self.fleet, changes)
        self.progress.changed_in_round = True
        lock = partial(locked_fleet, self.fleet)
        in_short_transactions(changes, partial(self._replace, table), opening=lock, closing=self.save_progress)

    def _replace(self, table: Table, pk: Any) -> None:
        """As the row is now, which may not be as it was read."""
        if (row := table.rows([pk]).first()) and (changes := table.changes(self.eraser, row)):
            try:
                with transaction.atomic():
                    table.save(row, changes)
            except IntegrityError:  # a run wrote the same key again, after the first was replaced
                other_marks = replace(self.eraser, needle=Needle(self.needle.text, secrets.token_bytes()))
                table.save(row, table.changes(other_marks, row))
            _count(self.progress.found, table.kind, 1)


def _count(counts: dict[str, int], kind: str, more: int) -> None:
    counts[kind] = counts.get(kind, 0) + more
