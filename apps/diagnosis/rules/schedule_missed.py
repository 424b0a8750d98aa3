"""A schedule came due and started nothing."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, Code, Link, Page, start_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import when
from apps.engine.models import Tick


def find(lineage: Lineage) -> Iterator[Cause]:
    for skip in lineage.skips:
        if skip.reason == Tick.Result.PAUSED or not skip.due_at:
            continue
        aside, fix = _("no scheduler was running"), _("Start one with `fleetdash scheduler` or `fleetdash up`.")
        if skip.reason == Tick.Result.QUEUE_FULL:
            aside, fix = _("the fleet's queue was full"), _("Let the queue drain, then run it by hand.")
        yield Cause(
            code=Code.SCHEDULE_MISSED,
            role=skip.role,
            at=skip.due_at,
            subjects=[skip.due_at.isoformat()],
            clause=_("the {role} did not start {when}").format(role=skip.role, when=when(skip.due_at, lineage.fleet)),
            aside=aside,
            fix=fix,
            evidence=[Link(_("Schedulers and the next ticks"), Page.QUEUE)],
            remedies=[start_link(skip.role)],
        )
