from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import ninja
from django.http import HttpRequest
from django.utils import timezone
from ninja import Body, Field, Query, Router, Schema
from pydantic import ConfigDict, field_validator

from apps.api.access import actor, fleet_for, run_for
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import Invalid
from apps.core.text import as_text, storable
from apps.engine import controls, joins, queue, retries, triggers
from apps.erasure import chains
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.history import search
from apps.history.runs import STATUSES, Criteria, passing
from apps.runs.labels import Label, SourceKind
from apps.runs.serializers import describe
from apps.runs.states import Status, Trigger

MAX_SEARCHED_SPANS = 10_000

router = Router()


class UsageOut(Schema):
    input_tokens: int = Field(description="Cached ones included.")
    output_tokens: int
    cost_usd: float | None = Field(description="Null when a price is unknown.")


class LabelSourceOut(Schema):
    kind: SourceKind
    subject: str  # the address, or the name of the tool, webhook, namespace or collection
    role: str  # the one that read it
    run_id: UUID
    span_id: str
    through: list[str]  # the roles that passed it on, beginning with that one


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
    cause: str | None = Field(description="The code of a fault that raised no error.")
    labels: list[Label]
    label_sources: dict[Label, list[LabelSourceOut]]
    usage: UsageOut
    total_usage: UsageOut = Field(description="With that of its sub-agents, which `usage` leaves out.")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class RunsOut(Listing[RunOut]):
    further: int | None = Field(None, description="Pass it as `before`, to search older runs.")


class QueuedRunOut(RunOut):
    position: int
    reason: str = Field(
        description="fleet_limit, role_limit, conversation_busy, fleet_paused, role_paused, no_worker or starting."
    )
    waits_for: list[UUID]


class QueueOut(Schema):
    running: list[RunOut]
    queued: list[QueuedRunOut]
    queued_count: int


class RunIn(Schema):
    model_config = ConfigDict(extra="forbid")

    input: Any = None
    conversation: str | None = None
    idempotency_key: str | None = Field(default=None, description="A key that the role has seen gives that run again.")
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
    status: Literal[*STATUSES] | None = None  # type: ignore[valid-type]
    trigger: Trigger | None = None
    q: str = Field("", max_length=200, description="Whole words in a run's input, results or errors.")
    since: datetime | None = Field(None, description="Created then or later. Without a zone, in the fleet's.")
    until: datetime | None = Field(None, description="Created before then.")
    before: int | None = Field(None, ge=1, le=2**62, description="The `further` of a search, to search older runs.")
    replays: bool = Field(False, description="The runs of replays, in place of the others.")

    @field_validator("since", "until")
    @classmethod
    def _has_an_ordinary_year(cls, moment: datetime | None) -> datetime | None:
        if moment and not 1900 <= moment.year < 9999:  # the calendar's ends overflow when their zone is changed
            raise ValueError("give a year from 1900 to 9998")
        return moment


@router.post("/fleets/{fleet}/roles/{role}/runs", response={202: RunOut})
def start_run(request: HttpRequest, fleet: str, role: str, body: Body[RunIn] = RunIn()) -> Any:  # noqa: B008
    """Queues a run. An input that is not text reaches the model as JSON. 409 in an archived fleet."""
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


@router.get("/fleets/{fleet}/runs", response=RunsOut)
def list_runs(request: HttpRequest, fleet: str, query: Query[RunFilter]) -> Any:
    found = fleet_for(request, fleet)
    role = found.roles.filter(name=storable(query.role)).first() if query.role else None
    if query.role and role is None:
        return {"items": []}
    hits = search.in_runs(found, query.q, before=query.before, limit=MAX_SEARCHED_SPANS) if query.q.strip() else None
    wanted = Criteria(
        role=role,
        status=query.status,
        trigger=query.trigger,
        hits=hits,
        since=_aware(query.since, found),
        until=_aware(query.until, found),
        replays=query.replays,
    )
    runs, _stopped_at = passing(found, wanted)
    runs = runs.prefetch_related("fleet", "role", "role_version", "conversation")  # joins would change the index
    return listing(runs, "-created_at", query, describe) | {"further": hits.further if hits else None}


def _aware(moment: datetime | None, fleet: Fleet) -> datetime | None:
    return timezone.make_aware(moment, fleet.zone) if moment and timezone.is_naive(moment) else moment


@router.get("/runs/{run_id}", response=RunOut)
def get_run(request: HttpRequest, run_id: str) -> Any:
    return describe([run_for(request, run_id)])[0]


@router.delete("/runs/{run_id}", response={204: None})
def delete_run(request: HttpRequest, run_id: str) -> Any:
    """Its whole chain, which must have ended, with its spans, replays and cases. Spend stays."""
    run = run_for(request, run_id, Action.MANAGE)
    chains.delete(run.fleet, run.trace_id, actor=actor(request))
    return ninja.Status(204, None)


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
