"""What happens when a run ends: publish or roll back, wake the caller, start the consumers."""

from django.db.models import Sum

from apps.agents import retries
from apps.approvals import inbox
from apps.background import tasks
from apps.core import clock
from apps.core.durations import spell
from apps.engine import deadlines, delivery, joins, suspension, waits
from apps.engine.dispatch import dispatch
from apps.handoffs import staging
from apps.memory import eviction, publishing
from apps.privacy.secrets import mask
from apps.runs import faults, spans
from apps.runs.locking import assert_locked
from apps.runs.models import Run, ToolCall
from apps.runs.states import UNFINISHED, Ending, Fault, Status

FOLLOW_UP_TASK = "fleetdash.follow_up"


def end(run: Run, ending: Ending) -> None:
    assert_locked(run.fleet_id)
    _save_ending(run, ending)
    caller = run.fleet.runs.get(id=run.parent_id) if run.parent_id else None
    if ending.status != Status.SUCCEEDED:
        _cancel_sub_agents(run)
        _roll_back(run)
    elif caller:
        publishing.pass_to_caller(run, caller)
        staging.pass_to_caller(run, caller)
    elif run.is_trial:
        _roll_back(run)
    else:
        _publish(run)
    if run.replay and run.original and run.original.delivered_again:
        delivery.deliver_again_as_recorded(run, run.replay)
    if caller:
        suspension.wake_caller(run, caller)
        deadlines.stop_or_start_clocks(caller)
    elif not run.is_trial and joins.may_concern(run):
        _go_on_to_joins(run)
    dispatch(run.fleet)
    tasks.enqueue(FOLLOW_UP_TASK, run.id)  # last, so that the next run's start does not queue behind it


def out_of_time(run: Run) -> Ending:
    if model_error := retries.at_deadline(run):
        return model_error
    timeout = run.role_version.spec.timeout
    error = f"The run was not done within its timeout of {spell(timeout)}."
    if run.parent_id and run.duration is not None and run.duration < timeout:
        error = "Its caller's time ran out."
    waited_for = [call.subject or call.name for call in run.calls.filter(ended_at=None)]
    return Ending(Status.TIMED_OUT, error=error, fault=Fault.TIMED_OUT, subjects=waited_for)


def _save_ending(run: Run, ending: Ending) -> None:
    now = clock.now()
    waits.end(run, error=ending.error)
    unrecovered = len(faults.unrecovered(run.calls.all()))
    if run.role_version.spec.delegates:
        unrecovered += run.children.filter(status=Status.SUCCEEDED).aggregate(sum=Sum("unrecovered"))["sum"] or 0
    run.change(
        status=ending.status,
        output=mask(ending.output),
        error=ending.error,
        fault=ending.fault,
        fault_subjects=ending.subjects,
        unrecovered=unrecovered,
        label_sources=run.label_sources,
        ended_at=now,
        wait_reason="",
        wake_at=None,
        lease_expires_at=None,
    )
    if ending.status == Status.SUCCEEDED:
        spans.record_run(run)
    else:
        why = f"Abandoned: the run ended as {ending.status}."
        run.calls.filter(ended_at=None).update(state=ToolCall.State.ERROR, ready=False, error=why, ended_at=now)
        inbox.withdraw_all(run)
        spans.abandon_open(run, why)


def _cancel_sub_agents(run: Run) -> None:
    error = f"Its caller {run.role} ended as {run.status}."
    for other in run.fleet.runs.filter(root_id=run.root_id, status__in=UNFINISHED).select_related("role"):
        if str(run.id) in other.ancestor_ids:
            _save_ending(other, Ending(Status.CANCELLED, error=error, fault=Fault.CANCELLED))
            _roll_back(other)
            tasks.enqueue(FOLLOW_UP_TASK, other.id)


def _go_on_to_joins(run: Run) -> None:
    """A join also runs for a chain that had nothing to hand over, unless that only answered a message."""
    if run.status == Status.SUCCEEDED and not (run.original or run).conversation_id and not run.continues_a_chain:
        joins.open_ahead_of(run)
    joins.review(run)


def _roll_back(run: Run) -> None:
    publishing.roll_back(run)
    staging.roll_back(run)


def _publish(run: Run) -> None:
    if run.replay_id:
        publishing.keep_in_replay(run)
    wrote = run.is_real and publishing.publish(run)
    for handoff in staging.staged_for(run):
        handoff.fleet = run.fleet
        if handoff.producer_run_id == run.id:  # and not a sub-agent's
            handoff.producer_run = run
        delivery.deliver(handoff)
    if wrote:  # last, so that a full namespace shows as an eviction and not as a broken contract
        eviction.enforce_size_caps(run)
