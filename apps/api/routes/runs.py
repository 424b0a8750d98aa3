from datetime import datetime
from typing import Any
from uuid import UUID

import ninja
from django.http import HttpRequest
from ninja import Body, Query, Router, Schema
from pydantic import ConfigDict

from apps.api.access import actor, fleet_for, run_for
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import Invalid
from apps.core.text import as_text, storable
from apps.engine import controls, joins, queue, retries, triggers
from apps.fleets.permissions import Action
from apps.runs.serializers import describe
from apps.runs.states import Status, Trigger

router = Router()


class UsageOut(Schema):
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class RunOut(Schema):
    id: UUID
    fleet: str
    role: str
    role_version: int
    status: Status
    trigger: Trigger
    trial: bool
    replay_id: UUID | None
    parent_id: UUID | None
    retry_of: UUID | None
    item: str | None
    replaced: bool
    conversation: str | None
    trace_id: str
    input: str
    output: str
    payloads_expired: bool
    error: str | None
    usage: UsageOut
    total_usage: UsageOut
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class QueuedRunOut(RunOut):
    position: int
    reason: str
    waits_for: list[UUID]


class QueueOut(Schema):
    running: list[RunOut]
    queued: list[QueuedRunOut]
    queued_count: int


class RunIn(Schema):
    model_config = ConfigDict(extra="forbid")

    input: Any = None
    conversation: str | None = None
    idempotency_key: str | None = None
    trial: bool = False


class RetriesIn(Schema):
    model_config = ConfigDict(extra="forbid")

    run_ids: list[UUID] | None = None
    trace_id: str | None = None


class SkippedOut(Schema):
    run_id: UUID
    reason: str


class RetriesOut(Schema):
    runs: list[RunOut]
    skipped: list[SkippedOut]


class RunFilter(Paging):
    role: str | None = None
    status: Status | None = None
    trigger: Trigger | None = None
    replays: bool = False  # the runs of replays, in place of the others


@router.post("/fleets/{fleet}/roles/{role}/runs", response={202: RunOut})
def start_run(request: HttpRequest, fleet: str, role: str, body: Body[RunIn] = RunIn()) -> Any:  # noqa: B008
    """Queues a run. An input that is not text reaches the model as JSON."""
    run = triggers.start_run(
        fleet_for(request, fleet, Action.RUN),
        role,
        Trigger.API,
        "" if body.input is None else as_text(body.input),
        actor=actor(request),
        conversation=body.conversation,
        idempotency_key=body.idempotency_key or request.headers.get("Idempotency-Key", ""),
        trial=body.trial,
    )
    return ninja.Status(202, describe([run])[0])


@router.get("/fleets/{fleet}/runs", response=Listing[RunOut])
def list_runs(request: HttpRequest, fleet: str, query: Query[RunFilter]) -> Any:
    wanted = {"role__name": storable(query.role), "status": query.status, "trigger": query.trigger}
    runs = fleet_for(request, fleet).runs.filter(**{field: value for field, value in wanted.items() if value})
    runs = runs.filter(replay__isnull=not query.replays)
    return listing(runs.select_related("role", "role_version", "conversation"), "-created_at", query, describe)


@router.get("/runs/{run_id}", response=RunOut)
def get_run(request: HttpRequest, run_id: str) -> Any:
    return describe([run_for(request, run_id)])[0]


@router.post("/runs/{run_id}/cancel", response=RunOut)
def cancel_run(request: HttpRequest, run_id: str) -> Any:
    return describe([controls.cancel(run_for(request, run_id, Action.RUN), actor=actor(request))])[0]


@router.post("/runs/{run_id}/retry", response={202: RunOut})
def retry_run(request: HttpRequest, run_id: str) -> Any:
    """A new run with the same input, week and page baselines."""
    again = triggers.retry(run_for(request, run_id, Action.RUN), actor=actor(request))
    return ninja.Status(202, describe([again])[0])


@router.post("/fleets/{fleet}/retries", response={202: RetriesOut})
def retry_runs(request: HttpRequest, fleet: str, body: RetriesIn) -> Any:
    """Retries the failed ones among `run_ids`, or the failed branches of the chain `trace_id`."""
    found = fleet_for(request, fleet, Action.RUN)
    if (body.run_ids is None) == (body.trace_id is None):
        raise Invalid("Give either run_ids or trace_id.")
    run_ids = body.run_ids or []
    if body.trace_id:
        run_ids = triggers.retryable_ids(retries.in_chain(found, storable(body.trace_id)))
    runs, skipped = triggers.retry_together(found, run_ids, actor=actor(request))
    reasons = [{"run_id": run_id, "reason": reason} for run_id, reason in skipped.items()]
    return ninja.Status(202, {"runs": describe(runs), "skipped": reasons})


@router.post("/runs/{run_id}/joins/{role}/start", response={202: RunOut})
def start_join(request: HttpRequest, run_id: str, role: str) -> Any:
    """Starts a join of the run's chain that is withheld, without the branches that failed."""
    run = run_for(request, run_id, Action.RUN)
    return ninja.Status(202, describe([joins.start_without_missing(run, role, actor=actor(request))])[0])


@router.get("/fleets/{fleet}/queue", response=QueueOut)
def get_queue(request: HttpRequest, fleet: str) -> Any:
    """The running runs, and the first 1,000 queued ones."""
    now = queue.look(fleet_for(request, fleet))
    queued = [
        run | {"position": place.position, "reason": place.reason, "waits_for": place.waits_for}
        for run, place in zip(describe([place.run for place in now.queued]), now.queued, strict=True)
    ]
    return {"running": describe(now.running), "queued": queued, "queued_count": now.queued_count}
