"""An approval as a page shows it to one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from apps.accounts.models import User
from apps.approvals import approvers, duplicates
from apps.approvals.duplicates import Duplicates
from apps.approvals.models import Approval
from apps.dashboard import payload_tables
from apps.dashboard.payload_tables import Table
from apps.fleets.spec import GUARD
from apps.provenance import steering
from apps.runs.labels import Label

ITEMS_IN_A_LIST = 10  # of each list of a payload; the approval's own page shows more
MAX_CELL_CHARACTERS = 4000  # a mail's text, say, is read before it is approved


@dataclass
class Card:
    approval: Approval
    may_decide: bool
    approvers: list[str]
    duplicates: Duplicates | None
    items: int

    @property
    def shows_a_passage(self) -> bool:
        approval = self.approval
        is_the_guard_s = approval.kind == Approval.Kind.HOOK and GUARD in approval.hooks
        return is_the_guard_s and Label.UNTRUSTED in approval.run.label_sources

    @cached_property
    def passage(self) -> steering.Passage | None:
        return steering.passage_behind(self.approval.run, self.approval.tool, self.approval.input)

    @cached_property
    def tables(self) -> list[Table]:
        payload = self.approval.approved_input
        if not isinstance(payload, dict):
            return []
        lengths = [len(value) for value in payload.values() if isinstance(value, list)]
        shown = {name: value[: self.items] if isinstance(value, list) else value for name, value in payload.items()}
        tables = payload_tables.tabulate(shown, {}, [], str, cell_characters=MAX_CELL_CHARACTERS)
        fields, lists = [table for table in tables if table.total is None], [t for t in tables if t.total is not None]
        return fields + [replace(table, total=length) for table, length in zip(lists, lengths, strict=False)]


def cards(approvals: Sequence[Approval], user: User, *, is_owner: bool, items: int = ITEMS_IN_A_LIST) -> list[Card]:
    alike = duplicates.find(approvals)
    return [
        Card(
            approval,
            may_decide=is_owner or approvers.is_named(user, approval),
            approvers=sorted(approvers.named_for(approval)),
            duplicates=alike.get(approval.pk),
            items=items,
        )
        for approval in approvals
    ]
