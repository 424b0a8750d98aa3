"""The work on the way to a join that came to nothing."""

from collections.abc import Collection, Iterator

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.states import Status

Missing = dict[str, str]  # role, run_id and error


def find(fleet: Fleet, trace_id: str, roles: Collection[str], contracts: Collection[str]) -> list[Missing]:
    """Of these roles' runs, which have all ended, in the order of their lists."""
    runs = fleet.runs.filter(trace_id=trace_id, role__name__in=roles, replaced=False).select_related("role")
    errors = {run: run.error or run.get_status_display() for run in _failed(runs.defer("input", "output"))}
    for handoff in _rejected(runs, contracts):
        errors[handoff.producer_run] = f"Its hand-off {handoff.contract} was rejected. {handoff.problems}"
    in_order = sorted(errors, key=lambda run: (run.branch, run.created_at))
    return [{"role": run.role.name, "run_id": str(run.id), "error": errors[run]} for run in in_order]


def _failed(runs: QuerySet[Run]) -> Iterator[Run]:
    """A sub-agent counts if its callers succeeded without making its failure good."""
    failed = list(runs.exclude(status=Status.SUCCEEDED).filter(delivered_again=False))
    yield from (run for run in failed if not run.parent_id)
    sub_agents = [run for run in failed if run.parent_id]
    if sub_agents:
        roots = Run.objects.filter(id__in={run.root_id for run in sub_agents}, status=Status.SUCCEEDED)
        callers = Run.objects.filter(root_id__in=roots.values("id"), status=Status.SUCCEEDED)
        lost = {call.child_id for call in faults.unrecovered(ToolCall.objects.filter(run__in=callers))}
        yield from (run for run in sub_agents if run.id in lost)


def _rejected(runs: QuerySet[Run], contracts: Collection[str]) -> list[Handoff]:
    """Of runs that succeeded all the same, and passed on no other payload for that contract."""
    # Asked for a status or a contract, SQLite would walk the fleet's whole history and not this chain.
    payloads = Handoff.objects.filter(producer_run__in=runs, contract__name__in=contracts)
    states = list(payloads.values_list("id", "producer_run", "contract", "status"))
    passed = {(run, contract) for _id, run, contract, status in states if status == Handoff.Status.DELIVERED}
    stuck = (row for row in states if row[1:3] not in passed)
    ids = [handoff_id for handoff_id, _run, _contract, status in stuck if status == Handoff.Status.REJECTED]
    published = Run.objects.filter(id=OuterRef("producer_run__root_id"), status=Status.SUCCEEDED)
    counts = Q(Exists(published), producer_run__status=Status.SUCCEEDED) | Q(producer_run__delivered_again=True)
    rejected = Handoff.objects.filter(counts, id__in=ids).select_related("contract", "producer_run__role")
    return list(rejected.defer("payload").order_by("created_at"))
