"""Takes a hand-off from its producer to its consumers."""

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.core import clock, cron
from apps.core.errors import Conflict
from apps.engine import consumers, joins
from apps.engine.dispatch import dispatch
from apps.fleets.merge import same
from apps.fleets.spec import HandoffSpec
from apps.handoffs import contracts, items, staging
from apps.handoffs.models import Handoff
from apps.memory import publishing
from apps.runs import faults
from apps.runs.locking import assert_locked, locked_fleet
from apps.runs.models import Replay, Run
from apps.runs.states import Status as RunStatus
from apps.validation.expressions import ExpressionError

Status = Handoff.Status


def deliver(handoff: Handoff) -> None:
    """Judges it again, then rejects it, holds it or starts its consumers."""
    assert_locked(handoff.fleet_id)
    spec = handoff.producer_run.fleet_spec.handoff(handoff.contract.name)
    replay = handoff.producer_run.replay
    decided = _recorded_decision(handoff, replay) if replay and spec and spec.approval else None
    if decided:
        staging.set_payload(handoff, decided.payload)  # with any correction
    if not contracts.validate(handoff) or spec is None:
        contracts.save(handoff, Status.REJECTED)
    elif handoff.fleet.spec.is_observed(spec.producer):  # it was held while the fleet was changed
        refuse(handoff, "Its roles now run elsewhere, so there is no consumer to start.")
    elif _closes_a_cycle(handoff):
        refuse(handoff, "This chain has passed through this hand-off already, and a cycle would never end.")
    elif obstacle := _choose(handoff, spec):
        refuse(handoff, obstacle)
    elif handoff.left_out:  # so there is nothing to approve or to wait for
        _start_consumers(handoff, spec)
    elif decided and decided.approval and decided.was_refused:
        refuse(handoff, decided.approval.verdict)
    elif replay:  # which waits neither for a person nor for a time
        _start_consumers(handoff, spec)
    elif spec.approval and not (handoff.approval and handoff.approval.status == Approval.Status.APPROVED):
        handoff.approval = _ask_for_approval(handoff, spec)
        handoff.release_at = None  # if the rule came during a hold, the sweep would ask again at each turn
        contracts.save(handoff, Status.HELD)
    elif spec.not_before and handoff.release_at is None:
        handoff.release_at = cron.next_tick(spec.not_before, handoff.fleet.zone, clock.now())
        contracts.save(handoff, Status.HELD)
    else:
        _start_consumers(handoff, spec)


def refuse(handoff: Handoff, why: str) -> None:
    handoff.errors = [{"field": "", "message": why}]
    contracts.save(handoff, Status.REJECTED)


def release(handoff: Handoff, *, actor: Actor) -> Handoff:
    """Delivers a hand-off that is held for its `not_before` now."""
    with locked_fleet(handoff.fleet) as fleet:
        handoff = fleet.handoffs.get(pk=handoff.pk)
        fleet.require_not_archived()
        if handoff.status != Status.HELD:
            raise Conflict(f"This hand-off is {handoff.get_status_display().lower()}, not held.")
        if handoff.release_at is None:
            raise Conflict("This hand-off waits for an approval. Decide that instead.")
        deliver(handoff)
        joins.review(handoff.producer_run)
        audit.record(actor, "handoff.release", fleet=fleet.slug, subject=str(handoff.id))
        dispatch(fleet)
    return handoff


def deliver_again(handoff: Handoff, *, actor: Actor, anyway: bool = False) -> Handoff:
    """For a rejected payload, once the contract is fixed. What its producer wrote to memory is published with it."""
    with locked_fleet(handoff.fleet) as fleet:
        handoff = fleet.handoffs.get(pk=handoff.pk)
        fleet.require_not_archived()
        _check_can_deliver_again(handoff)
        producer = handoff.producer_run
        if not anyway and _was_done_again(handoff):
            raise Conflict(
                f"A newer payload exists: {producer.role} has run again with the same input, and handed over "
                f"{handoff.contract}. Delivering this one too would do the work twice. To do that, deliver it anyway."
            )
        if producer.status != RunStatus.SUCCEEDED:
            publishing.restore(producer)
        _make_good(handoff)
        handoff.release_at = None
        deliver(handoff)
        if handoff.status == Status.REJECTED:  # raising also takes back what was restored
            raise Conflict(f"The payload still breaks the contract {handoff.contract}. {handoff.problems}")
        joins.review(producer)
        audit.record(actor, "handoff.deliver_again", fleet=fleet.slug, subject=str(handoff.id))
        dispatch(fleet)
    return handoff


def deliver_again_as_recorded(run: Run, replay: Replay) -> None:
    """In a replay: passes on a rejected payload if a person did so then, unless the replay changes its contract."""
    assert_locked(run.fleet_id)
    for recorded in Handoff.objects.filter(producer_run=run.original_id, status=Status.DELIVERED):
        name = recorded.contract.name
        spec, own = replay.spec.handoff(name), run.handoffs.filter(contract=recorded.contract_id)
        if spec is None or spec != replay.recorded_spec.handoff(name) or own.filter(status=Status.DELIVERED).exists():
            continue
        equal = [it for it in own.order_by("created_at") if same(it.payload, recorded.payload)]
        if equal and not _choose(handoff := equal[-1], spec):
            publishing.restore(run)
            _make_good(handoff)
            handoff.errors = []
            _start_consumers(handoff, spec)


def _was_done_again(handoff: Handoff) -> bool:
    """Another branch of its own chain is other work, also where the list has the same item twice."""
    producer = handoff.producer_run
    newer = handoff.newer.filter(producer_run__input=producer.input)
    if producer.branch:
        newer = newer.exclude(producer_run__trace_id=producer.trace_id)
    return newer.exists()


def _make_good(handoff: Handoff) -> None:
    """The rejections no longer count against the producer, so its consumers' input is not broken."""
    producer = handoff.producer_run
    if handoff.approval:  # it fitted when a person was asked
        return
    failed = faults.harmful(producer.calls.filter(subject=handoff.contract.name))
    producer.change(delivered_again=True, unrecovered=max(producer.unrecovered - len(failed), 0))


def _check_can_deliver_again(handoff: Handoff) -> None:
    producer = handoff.producer_run
    if handoff.status != Status.REJECTED:
        raise Conflict(f"This hand-off is {handoff.get_status_display().lower()}, not rejected.")
    if handoff.payloads_expired:
        raise Conflict(f"This payload has expired, so it cannot be delivered again. Run {producer.role} anew.")
    if producer.replaced:
        raise Conflict(f"This run of {producer.role} has been retried, and the retry's payload counts instead.")
    if not producer.is_real:
        raise Conflict("This payload is from a trial run or a replay, which delivers nothing.")
    if handoff.fleet.runs.filter(id=producer.root_id, ended_at=None).exists():
        raise Conflict(f"{producer.role} is still at work, and may fix the payload itself.")
    if producer.handoffs.filter(contract=handoff.contract, status__in=(Status.DELIVERED, Status.HELD)).exists():
        raise Conflict("Another payload of the same run has been handed over already.")


def _closes_a_cycle(handoff: Handoff) -> bool:
    """A fleet file can hold no cycle of hand-offs, but a consumer may delegate to a producer before it."""
    if not any(role.delegates for role in handoff.producer_run.fleet_spec.roles.values()):
        return False
    earlier: Handoff | None = handoff
    while earlier:
        earlier = Handoff.objects.filter(consumer_runs=earlier.producer_run.root_id).first()
        if earlier and earlier.contract_id == handoff.contract_id:
            return True
    return False


def _recorded_decision(handoff: Handoff, replay: Replay) -> Handoff | None:
    """The original chain's hand-off of the same payload, if a person was asked about it."""
    decided = Handoff.objects.filter(producer_run__in=replay.recorded_runs, contract=handoff.contract_id)
    asked = Approval.objects.filter(run__in=replay.recorded_runs, kind=Approval.Kind.HANDOFF)
    spans = [span_id for span_id, shown in asked.values_list("parent_span_id", "input") if same(shown, handoff.payload)]
    equal = decided.filter(span_id__in=spans).order_by("created_at")
    return equal.filter(producer_run=handoff.producer_run.original_id).first() or equal.first()


def _ask_for_approval(handoff: Handoff, spec: HandoffSpec) -> Approval:
    items = "" if handoff.item_count is None else f" with {handoff.item_count} items"
    summary = inbox.Summary(
        cause=f"{spec.producer} has finished {spec.handoff}{items}, which needs approval.",
        recommendation=f"Hand it over to {', '.join(spec.consumer)}.",
    )
    return inbox.ask(
        handoff.producer_run,
        Approval.Kind.HANDOFF,
        summary,
        tool=spec.tool_name,
        input=handoff.payload,
        below_span=handoff.span_id,
    )


def _start_consumers(handoff: Handoff, spec: HandoffSpec) -> None:
    handoff.delivered_at = clock.now()
    contracts.save(handoff, Status.DELIVERED)
    consumers.start(handoff, spec)


def _choose(handoff: Handoff, spec: HandoffSpec) -> str:
    """Notes on the hand-off what `each` and `when` let through, or gives the reason why it cannot go on."""
    try:
        handoff.chosen, handoff.left_out = items.choose(spec, handoff.payload)
    except ExpressionError as error:
        return f"Its condition ({spec.when}) could not be worked out: {error}."
    if consumers.would_be_too_many(handoff, spec):
        return f"Its items would take the chain past {consumers.MAX_RUNS_IN_A_CHAIN:,} runs."
    return ""
