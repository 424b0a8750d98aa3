"""What the map says of lists, conditions and joins, where one run or payload of many would mislead."""

from collections import Counter

from django.db.models import Count
from django.utils.translation import gettext as _

from apps.dashboard import statuses
from apps.dashboard.statuses import Look
from apps.diagnosis import progress
from apps.diagnosis.progress import Progress
from apps.fleets.models import Fleet
from apps.fleets.spec import HandoffSpec
from apps.handoffs.models import Handoff, Join
from apps.runs.models import Run
from apps.runs.states import Mode


def progress_of(fleet: Fleet, role: str, last: Run | None) -> tuple[Progress, Look] | None:
    """For a role whose last run was one branch of many: how they all did."""
    if last is None or not last.branch:
        return None
    runs = Run.objects.filter(trace_id=last.trace_id, role=last.role_id, replaced=False).exclude(branch="")
    found = Progress.of(fleet.spec, role, runs.only(*progress.COLUMNS, *statuses.RUN_COLUMNS))
    if found.lost:
        return found, statuses.of_state("failed")._replace(word=found.losses)
    return found, max(map(statuses.of_run, found.runs or [last]), key=statuses.severity)


def look_of_join(fleet: Fleet, role: str) -> Look | None:
    """While the newest chain's join has not started."""
    if not fleet.spec.roles[role].join:
        return None
    joins = Join.objects.filter(role__fleet=fleet, role__name=role, opened_by__mode=Mode.REAL)
    looks: dict[str | None, Look] = {
        Join.Status.WAITING: Look("idle", "clock", _("Waiting for all payloads")),
        Join.Status.WITHHELD: Look("warn", "pause-circle", _("Withheld")),
    }
    return looks.get(joins.order_by("-pk").values_list("status", flat=True).first())


def look_of_branches(fleet: Fleet, last: Handoff) -> Look | None:
    """For a contract whose payloads come from branches: what became of all the chain's."""
    if not any(handoff.each for handoff in fleet.spec.handoffs) or not last.producer_run.branch:
        return None
    chain = Run.objects.filter(trace_id=last.producer_run.trace_id, fleet=last.fleet_id, replaced=False)
    payloads = Handoff.objects.filter(producer_run__in=chain, contract__name=last.contract.name)
    groups = payloads.values_list("status", "left_out").annotate(Count("pk"))
    counts = Counter({(status, left_out): count for status, left_out, count in groups})
    passed, left_out = counts[Handoff.Status.DELIVERED, False], counts[Handoff.Status.DELIVERED, True]
    if held := counts[Handoff.Status.HELD, False]:
        return statuses.of_state("held")._replace(word=_("{count:,} held").format(count=held))
    if last.status == Handoff.Status.REJECTED or not passed + left_out:
        return None
    text = _("{passed:,} of {count:,} went on") if left_out else _("{passed:,} delivered")
    return statuses.of_state("delivered")._replace(word=text.format(passed=passed, count=passed + left_out))


def icon_of(spec: HandoffSpec) -> str:
    if spec.each:
        return "each"
    return "when" if spec.when else "handoffs"
