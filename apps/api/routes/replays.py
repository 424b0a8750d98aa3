from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import ninja
from django.http import HttpRequest
from ninja import Body, Field, Query, Router, Schema
from pydantic import ConfigDict

from apps.api.access import actor, fleet_for, parse_id, run_for, token_of
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import NotFound
from apps.core.text import as_text
from apps.diagnosis.assessment import State
from apps.fleets import permissions
from apps.privacy import confidential
from apps.replay import cases, changes, replays
from apps.replay.changes import Changes, OtherResult
from apps.replay.report import Report
from apps.replay.serializers import describe
from apps.runs.models import Replay
from apps.runs.states import Status

router = Router()


class ReplayIn(Schema):
    model_config = ConfigDict(extra="forbid")

    roles: dict[str, dict[str, Any]] = Field(default={}, description="The keys to change, by the role's name.")
    handoffs: dict[str, dict[str, Any]] = Field(default={}, description="The keys to change, by the hand-off's name.")
    results: dict[str, Any] = Field(default={}, description="Other results, by the tool call's span id.")
    file: str | dict[str, Any] | None = Field(default=None, description="A fleet file to replay on. It is not applied.")


class ReplayedRunOut(Schema):
    role: str
    run_id: UUID
    original_id: UUID | None
    status: Status
    output: str
    error: str | None
    changed: bool


class ModelCallsOut(Schema):
    recorded: int
    live: int


class LiveCallOut(Schema):
    role: str
    run_id: UUID
    span_id: str
    tool: str
    subject: str


class ReplayOut(Schema):
    id: UUID
    fleet: str
    original_id: UUID
    status: Literal["running", "done"]
    runs: list[ReplayedRunOut]
    model_calls: ModelCallsOut
    live_tool_calls: list[LiveCallOut]
    outcomes: dict[str, State]
    cost_usd: float | None


class CaseIn(Schema):
    model_config = ConfigDict(extra="forbid")

    name: str
    run_id: str
    expect: dict[str, Any] = Field(
        {}, description="For each role, a check in CEL, or {check, contains, does_not_contain, sourced, rubric}."
    )


class CaseOut(Schema):
    id: UUID
    name: str
    run_id: UUID
    expect: dict[str, Any]
    created_at: datetime


@router.post("/runs/{run_id}/replay", response={202: ReplayOut})
def replay_run(request: HttpRequest, run_id: str, body: Body[ReplayIn] = ReplayIn()) -> Any:  # noqa: B008
    """Runs the run's whole chain again in the world as it was, with these changes, which need `own`."""
    run = run_for(request, run_id)
    wanted = Changes(
        roles=body.roles,
        handoffs=body.handoffs,
        results={span_id: OtherResult(value, value) for span_id, value in body.results.items()},
        file=None if body.file is None else as_text(body.file),
    )
    changes.require_right(token_of(request), run, wanted)
    replay = replays.start(changes.plan(run, wanted), actor=actor(request))
    return ninja.Status(202, describe(Report(replay)))


@router.get("/replays/{replay_id}", response=ReplayOut)
def get_replay(request: HttpRequest, replay_id: str) -> Any:
    token = token_of(request)
    replay = Replay.objects.filter(id=parse_id(replay_id), fleet__in=permissions.visible_fleets(token)).first()
    if replay is None:
        raise NotFound(f"There is no replay {replay_id}.")
    permissions.require(token, permissions.Action.VIEW, replay.fleet)
    confidential.enter(replay.fleet)
    confidential.require_readable(replay)
    return describe(Report(replay))


@router.post("/fleets/{fleet}/cases", response={201: CaseOut})
def keep_case(request: HttpRequest, fleet: str, body: CaseIn) -> Any:
    """Keeps the run's chain as a test."""
    found = fleet_for(request, fleet)
    cases.require_right(token_of(request), found, body.expect)
    run = found.runs.filter(id=parse_id(body.run_id)).first()
    if run is None:
        raise NotFound(f"{found} has no run {body.run_id}.")
    return ninja.Status(201, cases.keep(run, body.name, body.expect, actor=actor(request)))


@router.get("/fleets/{fleet}/cases", response=Listing[CaseOut])
def list_cases(request: HttpRequest, fleet: str, query: Query[Paging]) -> Any:
    return listing(fleet_for(request, fleet).cases.all(), "-created_at", query)


@router.delete("/fleets/{fleet}/cases/{case_id}", response={204: None})
def delete_case(request: HttpRequest, fleet: str, case_id: str) -> Any:
    found = fleet_for(request, fleet)
    case = found.cases.filter(id=parse_id(case_id)).first()
    if case is None:
        raise NotFound(f"{found} has no case {case_id}.")
    cases.require_right(token_of(request), found, case.expect)
    cases.delete(case, actor=actor(request))
    return ninja.Status(204, None)
