"""Puts a new run in the queue."""

import uuid
from datetime import datetime
from typing import NamedTuple

from apps.accounts.audit import Actor
from apps.core import clock, rows
from apps.core.errors import Conflict, NotFound
from apps.core.text import did_you_mean, storable
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.privacy.secrets import mask
from apps.runs import faults, labels, replaying, spans
from apps.runs.labels import Label, SourceKind, Sources
from apps.runs.locking import assert_locked
from apps.runs.models import Conversation, Replay, Run
from apps.runs.states import SOMEONE_WAITS, Fault, Mode, Trigger
from apps.traces.records import new_span_id, new_trace_id
from apps.vault import loaded


class Item(NamedTuple):
    position: int
    name: str


def active_role(fleet: Fleet, name: str) -> Role:
    try:
        return fleet.roles.select_related("current").get(name=storable(name), archived=False)
    except Role.DoesNotExist:
        raise NotFound(f"{fleet} has no role {name!r}.{did_you_mean(name, fleet.spec.roles)}") from None


def role_for(upstream: Run, name: str) -> Role:
    """The role that a run hands off or delegates to."""
    return replaying.role_in(upstream.replay, name) if upstream.replay else active_role(upstream.fleet, name)


def require_not_observed(role: Role) -> None:
    if role.fleet.spec.is_observed(role.name):
        raise Conflict(f"{role} runs elsewhere, so fleetdash can only watch it. Start or stop it in its own program.")


def create_run(
    role: Role,
    trigger: Trigger,
    text: str,
    *,
    requested_by: Actor,
    mode: Mode,
    draft: RoleVersion | None,
    conversation: Conversation | None,
    idempotency_key: str,
    reply_to: dict[str, object] | None,
    triggered_at: datetime | None,
    baseline_at: datetime | None,
) -> Run:
    """A run that begins a chain."""
    loaded.refresh()  # its input may hold a secret that another process has just stored
    run = _new(role, trigger, text, conversation)
    run.requested_by, run.requested_by_account = requested_by.name, requested_by.user
    run.mode = mode
    run.role_version = draft or run.role_version
    run.idempotency_key = idempotency_key
    run.reply_to = reply_to
    run.triggered_at = triggered_at or run.triggered_at
    run.baseline_at = baseline_at
    return _insert(run, _of_input(run))


def create_retry(original: Run, role: Role, *, requested_by: Actor, in_chain: bool = False) -> Run:
    run = _new(role, Trigger.MANUAL, original.input, original.conversation)
    run.requested_by, run.requested_by_account = requested_by.name, requested_by.user
    run.retry_of = original
    run.linked_span = [original.trace_id, original.span_id]
    _copy(original, run, "mode", "reply_to", "broken_input", "triggered_at", "baseline_at", "effect_key")
    if in_chain:
        run.once_key = f"retry:{original.id.hex}"
        _copy(original, run, "trace_id", "parent_span_id", "branch", "item")
    _insert(run, _of_input(original))
    run.received_handoffs.set(original.received_handoffs.all())
    return run


def create_replayed(replay: Replay, *, requested_by: Actor) -> Run:
    """The first run of a replay."""
    original = replay.original
    trigger = Trigger.HANDOFF if original.was_handed_its_input else Trigger(original.trigger)
    run = _new(replaying.role_in(replay, original.role.name), trigger, original.input)
    run.requested_by, run.requested_by_account = requested_by.name, requested_by.user
    run.linked_span, run.give_up_at = [original.trace_id, original.span_id], None
    _copy(original, run, "broken_input", "triggered_at", "effect_key")
    replaying.place(run, replay, original)
    return _insert(run, _of_input(original))


def create_consumer(
    producer: Run,
    role: Role,
    payload: str,
    sources: Sources,
    *,
    below_span: str,
    once_key: str = "",
    item: Item | None = None,
) -> Run:
    run = _next_in_chain(producer, role, payload, below_span, once_key)
    run.broken_input = passes_on_a_fault(producer)
    _copy(producer, run, "branch", "item")
    if item:
        run.branch = branch_below(producer.branch, item.position)
        run.item = " / ".join(filter(None, (producer.item, mask(item.name))))
    replaying.place_after(run, producer)
    return _insert(run, sources)


def create_join(first: Run, role: Role, text: str, sources: Sources, *, producers: list[Run], is_complete: bool) -> Run:
    """It stands below `first`, from which the chain set out towards it, and belongs to no branch."""
    run = _next_in_chain(first, role, text, first.span_id, f"join:{first.trace_id}")
    run.broken_input = not is_complete or any(map(passes_on_a_fault, producers or [first]))
    replaying.place_after(run, first)
    return _insert(run, sources)


def branch_below(branch: str, position: int) -> str:
    """Branches sort as text in the order of their lists."""
    return f"{branch}.{position:04}".removeprefix(".")


def create_sub_agent(caller: Run, role: Role, task: str, *, below_span: str, effect_key: str) -> Run:
    run = _new(role, Trigger.DELEGATE, task)
    run.parent = caller
    run.ancestor_ids = caller.lineage_ids
    run.parent_span_id = below_span
    run.effect_key = effect_key
    run.begun = True
    _copy(caller, run, "mode", "root_id", "trace_id", "triggered_at", "baseline_at")
    _copy(caller, run, "branch", "item")
    replaying.place_after(run, caller)
    return _insert(run, labels.passed_on(caller))


def _next_in_chain(earlier: Run, role: Role, text: str, below_span: str, once_key: str) -> Run:
    run = _new(role, Trigger.HANDOFF, text)
    run.parent_span_id, run.once_key = below_span, once_key
    _copy(earlier, run, "trace_id", "triggered_at")
    return run


def passes_on_a_fault(producer: Run) -> bool:
    return producer.broken_input or bool(producer.cause) or _had_lasting_errors(producer)


def _had_lasting_errors(producer: Run) -> bool:
    """What another contract rejected takes nothing from the payload that went through."""
    if not producer.unrecovered or producer.delivered_again:  # which has taken its rejections off the count
        return producer.unrecovered > 0
    failed = faults.harmful(producer.calls.all())
    return producer.unrecovered > sum(call.fault == Fault.CONTRACT_VIOLATED for call in failed)


def _new(role: Role, trigger: Trigger, text: str, conversation: Conversation | None = None) -> Run:
    assert role.current
    require_not_observed(role)
    now, run_id = clock.now(), uuid.uuid4()
    run = Run(
        id=run_id,
        fleet=role.fleet,
        role=role,
        role_version=role.current,
        trigger=trigger,
        input=role.fleet.mask(storable(text)),
        root_id=run_id,
        trace_id=new_trace_id(),
        span_id=new_span_id(),
        effect_key=run_id.hex,
        triggered_at=now,
        created_at=now,
    )
    if trigger in SOMEONE_WAITS:
        run.give_up_at = now + role.fleet.spec.limits.queue_timeout
    if conversation:
        run.conversation, run.conversation_turn = conversation, 1
        if previous := conversation.runs.order_by("conversation_turn").last():
            run.conversation_turn = (previous.conversation_turn or 0) + 1
            run.linked_span = [previous.trace_id, previous.span_id]
    return run


def _copy(source: Run, target: Run, *fields: str) -> None:
    for field in fields:
        setattr(target, field, getattr(source, field))


def _of_input(run: Run) -> Sources:
    """A new webhook's run has none stored, and neither has one from before there were labels."""
    if run.input_label_sources is None and run.trigger == Trigger.WEBHOOK:
        name = run.requested_by.removeprefix("webhook ")
        return labels.read_by(run, Label.UNTRUSTED, SourceKind.WEBHOOK, name, span_id=run.span_id)
    return run.input_label_sources or {}


def _insert(run: Run, sources: Sources) -> Run:
    assert_locked(run.fleet_id)
    labels.give_with_input(run, sources)
    rows.insert(run)
    spans.record_run(run)
    return run
