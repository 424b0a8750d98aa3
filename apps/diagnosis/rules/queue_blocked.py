"""A run cannot start, or could not, because others hold the slots."""

from collections import Counter
from collections.abc import Iterator

from apps.core.text import counted
from apps.diagnosis.causes import Cause, Code, Deed, Link, Place, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.holdups import Holdup, holdups
from apps.diagnosis.rules.shared import MAX_EVIDENCE_LINKS, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Reason

MAX_CANCEL_BUTTONS = 3


def find(lineage: Lineage) -> Iterator[Cause]:
    for holdup in holdups(lineage, Reason.FLEET_LIMIT, Reason.ROLE_LIMIT, Reason.CONVERSATION_BUSY):
        run, by_limit = holdup.run, holdup.reason != Reason.CONVERSATION_BUSY
        found = lineage.fleet.runs.filter(id__in=holdup.holder_ids).select_related("role").defer("input", "output")
        holders = list(found.order_by("created_at"))
        by_role = Counter(holder.role.name for holder in holders)
        taken = listing(f"{counted(number, 'run')} of {the(role)}" for role, number in by_role.items())
        cancel = [
            Link(f"Cancel {holder}", Deed.CANCEL, (holder.id,), holder.role.name)
            for holder in holders[:MAX_CANCEL_BUTTONS]
            if not holder.is_finished and not run.is_finished
        ]
        yield holdup.cause(
            Code.QUEUE_BLOCKED,
            subjects=holdup.holder_ids,
            clause=f"{the(run.role)} {'was' if run.is_finished else 'is'} stuck in the queue behind {_wall(holdup)}",
            aside=f"taken up by {taken}" if by_limit and taken else "",
            fix="Raise the limit, or cancel a run that holds a slot."
            if by_limit
            else "Wait for the earlier answer, or cancel its run.",
            evidence=[Link("The queue", Place.QUEUE), *map(run_link, holders[:MAX_EVIDENCE_LINKS])],
            remedies=[
                *([Link("Raise the limit", Place.EDIT_FLEET)] if by_limit else []),
                *cancel,
                *retry(lineage, run),
            ],
        )


def _wall(holdup: Holdup) -> str:
    if holdup.reason == Reason.CONVERSATION_BUSY:
        return "an earlier message in its conversation"
    whose = "the fleet's" if holdup.reason == Reason.FLEET_LIMIT else "its own"
    return f"{whose} limit of {counted(holdup.limit or 0, 'run')} at a time"
