"""A retry begins a new chain, unless its chain fans out or joins. There it takes the earlier attempt's place."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core.errors import Conflict
from apps.engine import delivery, endings, joins
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.runs.creation import active_role, create_retry
from apps.runs.locking import assert_locked, run_of
from apps.runs.models import Run
from apps.runs.states import FAILURES, Ending, Fault, Mode, Status, Trigger


def still_failed(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Those that did not succeed, that nobody has made good or retried, and that can be."""
    untouched = ~Exists(Run.objects.filter(retry_of=OuterRef("pk"))) & Q(replaced=False, delivered_again=False)
    runs = runs.exclude(trigger=Trigger.OBSERVED)
    return runs.filter(untouched, status__in=FAILURES, parent=None, payloads_expired=False, mode=Mode.REAL)


def in_chain(fleet: Fleet, trace_id: str) -> QuerySet[Run]:
    """The runs of a chain that fans out or joins, less its first, whose retry would do all the work again."""
    return Run.objects.filter(~Q(once_key="") | ~Q(branch=""), trace_id=trace_id, fleet=fleet)


def queue(run: Run, *, actor: Actor) -> Run:
    """Dispatch afterwards."""
    assert_locked(run.fleet_id)
    if run.is_observed:
        raise Conflict(f"This run of {run.role} ran elsewhere. Run it again in its own program.")
    if run.replaced and not run.parent_id:
        run = _newest_attempt(run)
        if run.status == Status.SUCCEEDED or not run.is_finished:
            return run
    _check(run)
    stays = run.continues_a_chain and (bool(run.branch) or (joins.may_concern(run) and joins.involve(run)))
    again = create_retry(run, active_role(run.fleet, run.role.name), requested_by=actor, in_chain=stays)
    if stays:
        _replace(run)
        joins.review(again)
    audit.record(actor, "run.retry", fleet=run.fleet.slug, subject=str(run.id), after=str(again.id))
    return again


def _check(run: Run) -> None:
    if not run.is_finished:
        raise Conflict(f"This run is still {run.status}. Cancel it first, or wait for it.")
    if run.replay_id:
        raise Conflict("This run is part of a replay. Replay the original again instead.")
    if run.parent_id:
        raise Conflict(f"This is a sub-agent, whose answer nobody waits for now. Retry run {run.root_id}.")
    if run.payloads_expired:
        raise Conflict("The payloads of this run have expired, so it cannot be retried. Start a new run.")
    run.fleet.require_not_archived()


def _newest_attempt(run: Run) -> Run:
    while run.replaced:
        later = run.retries.filter(trace_id=run.trace_id).first()
        if later is None:
            raise Conflict("A run before this one has been retried, and what follows from that retry counts instead.")
        run = later
    return run


def _replace(run: Run) -> None:
    """With its sub-agents and what followed from it, short of a join, which never runs again for a branch."""
    roots = [run.id]
    while roots:
        trees = Run.objects.filter(root_id__in=roots)
        trees.update(replaced=True)
        _call_off(run.fleet, trees)
        consumers = Run.objects.filter(received_handoffs__producer_run__in=trees, replaced=False)
        followers = consumers.exclude(role__joins__trace_id=run.trace_id).values_list("id", "trace_id")
        roots = [run_id for run_id, trace_id in followers if trace_id == run.trace_id]


def _call_off(fleet: Fleet, runs: QuerySet[Run]) -> None:
    """What is still to come of an earlier attempt would do the item's work a second time."""
    why = "A run before it was retried, and that retry counts instead."
    for run_id in runs.filter(ended_at=None, parent=None).values_list("id", flat=True):
        endings.end(run_of(fleet, run_id), Ending(Status.CANCELLED, error=why, fault=Fault.CANCELLED))
    for handoff in Handoff.objects.filter(producer_run__in=runs, status=Handoff.Status.HELD):
        if handoff.approval and handoff.approval.status == Approval.Status.PENDING:
            inbox.close(handoff.approval, Approval.Status.EXPIRED, note=why)
        delivery.refuse(handoff, why)
