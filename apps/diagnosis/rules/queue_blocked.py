"""A run cannot start, or could not, because others hold the slots."""

from collections import Counter
from collections.abc import Iterator

from apps.core.text import counted
from apps.diagnosis.causes import Action, Cause, Code, Link, Page, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import BlockedRun, blocked_runs
from apps.diagnosis.rules.shared import MAX_EVIDENCE_LINKS, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Reason

MAX_CANCEL_BUTTONS = 3


def find(lineage: Lineage) -> Iterator[Cause]:
    for blocked in blocked_runs(lineage, Reason.FLEET_LIMIT, Reason.ROLE_LIMIT, Reason.CONVERSATION_BUSY):
        run, by_limit = blocked.run, blocked.reason != Reason.CONVERSATION_BUSY
        found = lineage.fleet.runs.filter(id__in=blocked.holder_ids).select_related("role").defer("input", "output")
        holders = list(found.order_by("created_at"))
        by_role = Counter(holder.role.name for holder in holders)
        taken = listing(f"{counted(number, 'run')} of {the(role)}" for role, number in by_role.items())
        cancel = [
            Link(f"Cancel {holder}", Action.CANCEL, (holder.id,), holder.role.name)
            for holder in holders[:MAX_CANCEL_BUTTONS]
            if not holder.is_finished and not run.is_finished
        ]
        yield blocked.cause(
            Code.QUEUE_BLOCKED,
            subjects=blocked.holder_ids,
            clause=f"{the(run.role)} {'was' if run.is_finished else 'is'} stuck in the queue behind {_limit(blocked)}",
            aside=f"taken up by {taken}" if by_limit and taken else "",
            fix="Raise the limit, or cancel a run that holds a slot."
            if by_limit
            else "Wait for the earlier answer, or cancel its run.",
            evidence=[Link("The queue", Page.QUEUE), *map(run_link, holders[:MAX_EVIDENCE_LINKS])],
            remedies=[
                *([Link("Raise the limit", Page.EDIT_FLEET)] if by_limit else []),
                *cancel,
                *retry(lineage, run),
            ],
        )


def _limit(blocked: BlockedRun) -> str:
    if blocked.reason == Reason.CONVERSATION_BUSY:
        return "an earlier message in its conversation"
    whose = "the fleet's" if blocked.reason == Reason.FLEET_LIMIT else "its own"
    return f"{whose} limit of {counted(blocked.limit or 0, 'run')} at a time"
