"""The tables in which replacing the text entails more than an update."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import AuditEntry
from apps.background.batches import in_short_transactions
from apps.core import clock
from apps.core.text import digest
from apps.erasure import journals, search_indexes
from apps.erasure.needle import Needle
from apps.erasure.table import Changes, Table
from apps.fleets.models import Fleet
from apps.knowledge.models import Passage
from apps.knowledge.words import indexed
from apps.outbox.models import Message
from apps.runs.models import Run, Setup, Step
from apps.traces.models import Span, Trace

_DEFINING = ("fleet.apply", "fleet.edit")


class Journals(Table):
    def may_hold(self, needle: Needle, stored: str) -> bool:
        return '"citations"' in stored or needle.is_in(stored)  # see `journals.content`

    def holders(self, fleet: Fleet, pks: Sequence[Any]) -> QuerySet[Run]:
        return journals.with_later_turns(fleet, set(self.run_ids(pks).values()))

    def prepare(self, fleet: Fleet, changes: dict[Any, Changes]) -> None:
        journals.unseal(self.holders(fleet, list(changes)))

    def save(self, row: Step, changes: Changes) -> None:
        super().save(row, changes)
        if row.kind == Step.Kind.REPLY and "content" in changes:
            row.content = changes["content"]
            journals.note_new_requests(row)


class Spans(Table):
    """For a span's row and for its payload's, which have the same key."""

    def save(self, row: Any, changes: Changes) -> None:
        for fleet_id, trace_id in Span.objects.filter(pk=row.pk).values_list("fleet", "trace_id"):
            # First, as every writer of spans locks the trace. Pages keep a large trace by its revision.
            Trace.objects.filter(fleet=fleet_id, trace_id=trace_id).update(revision=F("revision") + 1)
        super().save(row, changes)
        search_indexes.index_again(row.pk)


class Passages(Table):
    def save(self, row: Passage, changes: Changes) -> None:
        """The index follows only inserts and deletions."""
        self.rows([row.pk]).delete()
        vars(row).update(changes)
        row.heading_words, row.content_words = indexed(row.heading, row.content)
        row.save(force_insert=True)


class Messages(Table):
    def save(self, row: Message, changes: Changes) -> None:
        """What is left of an address may be someone else's."""
        if "address" in changes and row.status not in (Message.Status.SENT, Message.Status.WITHHELD):
            why = _("Its address was erased.")
            changes = changes | {"status": Message.Status.WITHHELD, "error": why, "ended_at": clock.now()}
        super().save(row, changes)


class Setups(Table):
    """Fleets with the same prompt share a row, so this fleet's runs get a copy."""

    def of(self, fleet: Fleet) -> QuerySet[Setup]:
        return Setup.objects.filter(pk__in=fleet.runs.values("setup"))

    def holders(self, fleet: Fleet, pks: Sequence[Any]) -> QuerySet[Run]:
        return fleet.runs.filter(setup__in=pks)

    def prepare(self, fleet: Fleet, changes: dict[Any, Changes]) -> None:
        for setup in self.rows(list(changes)):
            erased = {"system": setup.system, "tools": setup.tools} | changes[setup.pk]

            def move(run_id: Any, erased: Changes = erased) -> None:
                copy, _ = Setup.objects.get_or_create(digest=digest(*erased.values()), defaults=erased)
                Run.objects.filter(pk=run_id).update(setup=copy)

            in_short_transactions(list(self.holders(fleet, [setup.pk]).values_list("pk", flat=True)), move)

    def save(self, row: Setup, changes: Changes) -> None:
        """The row stays as it is. `drop_unused` removes it, unless another fleet has it too."""

    def drop_unused(self, needle: Needle) -> None:
        """Also those of deleted runs. They are no fleet's any more, so they are neither counted nor shown."""
        for _last, pks in self.search(needle, unused_setups()):
            in_short_transactions(pks, lambda pk: unused_setups().filter(pk=pk).delete())


def unused_setups() -> QuerySet[Setup]:
    return Setup.objects.filter(~Exists(Run.objects.filter(setup=OuterRef("pk"))))


class Decisions(Table):
    """The audit log, less its edits of the definition."""

    def of(self, fleet: Fleet) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.filter(fleet=fleet.slug).exclude(action__in=_DEFINING)


class Edits(Table):
    """The audit log's copies of the definition. A replay goes by them."""

    def __init__(self, *arguments: Any, **columns: Any) -> None:
        super().__init__(*arguments, **columns)
        self.name += ".edit"

    def of(self, fleet: Fleet) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.filter(fleet=fleet.slug, action__in=_DEFINING)
