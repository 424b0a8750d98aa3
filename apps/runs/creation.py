"""Puts a new run in the queue. Call these under the fleet's lock."""

import uuid
from typing import Any

from apps.core import clock, rows
from apps.core.errors import NotFound
from apps.core.secrets import mask
from apps.core.text import did_you_mean, storable
from apps.fleets.models import Fleet, Role
from apps.runs import spans
from apps.runs.models import Conversation, Run
from apps.runs.vocabulary import SOMEONE_WAITS, Trigger
from apps.traces.records import new_span_id, new_trace_id


def active_role(fleet: Fleet, name: str) -> Role:
    try:
        return fleet.roles.select_related("current").get(name=storable(name), archived=False)
    except Role.DoesNotExist:
        raise NotFound(f"{fleet} has no role {name!r}.{did_you_mean(name, fleet.spec.roles)}") from None


def create_run(
    fleet: Fleet, role: Role, trigger: Trigger, text: str, *, conversation: Conversation | None = None, **fields: Any
) -> Run:
    """A run that begins a chain of its own, unless `fields` say where it comes from."""
    now, run_id = clock.now(), uuid.uuid4()
    defaults: dict[str, Any] = {
        "role_version": role.current,
        "root_id": run_id,
        "trace_id": new_trace_id(),
        "triggered_at": now,
        "effect_key": run_id.hex,
        "give_up_at": now + fleet.spec.limits.queue_timeout if trigger in SOMEONE_WAITS else None,
    }
    if conversation:
        before = conversation.runs.order_by("conversation_turn").last()
        defaults["conversation_turn"] = (before.conversation_turn or 0) + 1 if before else 1
        defaults["linked_span"] = [before.trace_id, before.span_id] if before else None
    run = Run(
        id=run_id,
        fleet=fleet,
        role=role,
        trigger=trigger,
        input=mask(storable(text)),
        conversation=conversation,
        span_id=new_span_id(),
        created_at=now,
        **defaults | fields,
    )
    rows.insert(run)
    spans.record_run(run)
    return run


def create_sub_agent(caller: Run, role: Role, task: str, *, below_span: str, effect_key: str) -> Run:
    return create_run(
        caller.fleet,
        role,
        Trigger.DELEGATE,
        task,
        parent=caller,
        root_id=caller.root_id,
        ancestor_ids=caller.lineage_ids,
        trace_id=caller.trace_id,
        parent_span_id=below_span,
        triggered_at=caller.triggered_at,
        baseline_at=caller.baseline_at,
        effect_key=effect_key,
        trial=caller.trial,
        begun=True,
    )
