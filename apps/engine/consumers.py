"""Starts the runs that a delivered payload is for, or keeps it for a join."""

import json
from collections.abc import Iterator
from typing import Any

from apps.engine import joins
from apps.fleets.models import Role
from apps.fleets.spec import HandoffSpec
from apps.handoffs import contracts, items
from apps.handoffs.models import Handoff, Join
from apps.runs.creation import Item, create_consumer, role_for
from apps.runs.models import Run

MAX_RUNS_IN_A_CHAIN = 10_000  # lists within lists multiply


def would_be_too_many(handoff: Handoff, spec: HandoffSpec) -> bool:
    if not handoff.chosen:
        return False
    so_far = Run.objects.filter(trace_id=handoff.producer_run.trace_id, fleet=handoff.fleet_id).count()
    return so_far + len(handoff.chosen) * len(set(spec.consumer)) > MAX_RUNS_IN_A_CHAIN


def start(handoff: Handoff, spec: HandoffSpec) -> None:
    producer = handoff.producer_run
    chains_joins = joins.open_ahead_of(producer) if joins.may_concern(producer) else {}
    if handoff.left_out:
        return
    consumers: list[Run] = []
    for name in dict.fromkeys(spec.consumer):
        if name not in chains_joins:
            consumers += _runs(handoff, spec, role_for(producer, name), keyed=bool(chains_joins))
        elif chains_joins[name].status != Join.Status.STARTED:
            chains_joins[name].handoffs.add(handoff)
    handoff.consumer_runs.add(*consumers)


def _runs(handoff: Handoff, spec: HandoffSpec, role: Role, *, keyed: bool) -> Iterator[Run]:
    def create(payload: Any, once_key: str, item: Item | None = None) -> Run:
        text, sources = json.dumps(payload, ensure_ascii=False), contracts.labels_with(handoff, payload)
        return create_consumer(
            handoff.producer_run, role, text, sources, below_span=handoff.span_id, once_key=once_key, item=item
        )

    if handoff.chosen is None:
        yield create(handoff.payload, f"handoff:{handoff.id.hex}" if keyed else "")
        return
    names = items.names(items.of(spec, handoff.payload))
    for position in handoff.chosen:
        payload = items.cut_down(spec, handoff.payload, position)
        yield create(payload, f"item:{handoff.id.hex}:{position}", Item(position, names[position]))
