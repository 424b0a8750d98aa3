"""A run cannot start, or could not, because others hold the slots."""

from collections import Counter
from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Action, Cause, Code, Link, Page, edit_fleet, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.diagnosis.wording import listing
from apps.runs.models import Run
from apps.runs.states import Reason

MAX_CANCEL_BUTTONS = 3


def find(lineage: Lineage) -> Iterator[Cause]:
    queue = list(blocked_runs(lineage, Reason.FLEET_LIMIT, Reason.ROLE_LIMIT, Reason.CONVERSATION_BUSY))
    if not queue:
        return
    found = lineage.fleet.runs.filter(id__in={holder for blocked in queue for holder in blocked.holder_ids})
    found = found.select_related("role").defer("input", "output").order_by("created_at")
    for blocked in queue:
        run = blocked.node.run
        holders = [holder for holder in found if str(holder.id) in blocked.holder_ids]
        clause = _("the {role} is stuck in the queue behind {limit}")
        remedies = [_cancel_link(holder) for holder in holders[:MAX_CANCEL_BUTTONS] if not holder.is_finished]
        if run.is_finished:
            clause, remedies = _("the {role} was stuck in the queue behind {limit}"), []
        aside, fix = "", _("Wait for the earlier answer, or cancel its run.")
        if blocked.reason != Reason.CONVERSATION_BUSY:
            aside, fix = _taken_by(holders), _("Raise the limit, or cancel a run that holds a slot.")
            limit = "max_parallel_runs" if blocked.reason == Reason.FLEET_LIMIT else "max_parallel_runs_per_role"
            remedies.insert(0, edit_fleet(_("Raise the limit"), "limits", f"limits__{limit}"))
        yield blocked.cause(
            Code.QUEUE_BLOCKED,
            subjects=blocked.holder_ids,
            clause=clause.format(role=run.role, limit=_limit(blocked.reason, blocked.limit or 0)),
            aside=aside,
            fix=fix,
            evidence=[Link(_("The queue"), Page.QUEUE), *map(run_link, holders[:MAX_EVIDENCE_LINKS])],
            remedies=remedies + blocked.node.retry_links,
        )


def _cancel_link(run: Run) -> Link:
    return Link(_("Cancel {run}").format(run=run), Action.CANCEL, (run.id,), run.role.name)


def _taken_by(holders: list[Run]) -> str:
    runs = listing(
        ngettext("{count:,} run of the {role}", "{count:,} runs of the {role}", count).format(count=count, role=role)
        for role, count in Counter(holder.role.name for holder in holders).items()
    )
    return _("taken up by {runs}").format(runs=runs) if runs else ""


def _limit(reason: str, count: int) -> str:
    if reason == Reason.CONVERSATION_BUSY:
        return _("an earlier message in its conversation")
    text = ngettext("its own limit of {count:,} run at a time", "its own limit of {count:,} runs at a time", count)
    if reason == Reason.FLEET_LIMIT:
        text = ngettext(
            "the fleet's limit of {count:,} run at a time", "the fleet's limit of {count:,} runs at a time", count
        )
    return text.format(count=count)
