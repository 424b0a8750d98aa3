from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Router, Schema, Status

from apps.api.access import actor, fleet_for, run_for
from apps.core.text import storable
from apps.diagnosis.assessment import State, Verdict
from apps.diagnosis.causes import Code
from apps.diagnosis.explain import answer, explain_outcome, explain_run
from apps.diagnosis.serializers import serialize
from apps.diagnosis.traces import explain_trace
from apps.fleets.permissions import Action
from apps.followup import reviews

router = Router()


class CauseOut(Schema):
    code: Code
    role: str | None
    run_id: UUID | None
    span_id: str | None
    subjects: list[str]
    text: str
    fix: str
    suspect: bool


class DismissalIn(Schema):
    code: Code
    from_now_on: bool = False


class StepOut(Schema):
    text: str
    at: datetime | None
    code: Code | None
    run_ids: list[UUID]


class ChangeOut(Schema):
    what: str
    before: str
    now: str


class ChoiceOut(Schema):
    kind: Literal["outcome", "role"]
    name: str


class DiagnosisOut(Schema):
    verdict: Verdict
    summary: str
    causes: list[CauseOut]
    incidental: list[CauseOut]
    dismissed: list[CauseOut]
    state: State | None
    outcome: str | None
    run_id: UUID | None
    under_way: bool
    steps: list[StepOut]
    last_good_run_id: UUID | None
    changes: list[ChangeOut]
    ruled_out: list[str]
    evidence_expired: bool
    choices: list[ChoiceOut]


@router.get("/fleets/{fleet}/why", response=DiagnosisOut)
def why(request: HttpRequest, fleet: str, q: str = "", outcome: str = "") -> Any:
    """By an outcome's name, or by a question that names an outcome or a role. With neither, the worst outcome."""
    found = fleet_for(request, fleet)
    return serialize(explain_outcome(found, outcome) if outcome else answer(found, q))


@router.get("/runs/{run_id}/why", response=DiagnosisOut)
def why_run(request: HttpRequest, run_id: str) -> Any:
    return serialize(explain_run(run_for(request, run_id)))


@router.post("/runs/{run_id}/dismissals", response={204: None})
def dismiss_suspect(request: HttpRequest, run_id: str, body: DismissalIn) -> Any:
    """Sets aside a suspect that is laid at this run: there alone, or for its role and subjects from now on."""
    run = run_for(request, run_id, Action.EDIT_ROLE)
    reviews.dismiss(run, body.code, from_now_on=body.from_now_on, actor=actor(request))
    return Status(204, None)


@router.delete("/runs/{run_id}/dismissals/{code}", response={204: None})
def restore_suspect(request: HttpRequest, run_id: str, code: Code) -> Any:
    reviews.restore(run_for(request, run_id, Action.EDIT_ROLE), code, actor=actor(request))
    return Status(204, None)


@router.get("/fleets/{fleet}/traces/{trace_id}/why", response=DiagnosisOut)
def why_trace(request: HttpRequest, fleet: str, trace_id: str) -> Any:
    """For a trace from elsewhere, the span in which its failure began."""
    return serialize(explain_trace(fleet_for(request, fleet), storable(trace_id).lower()))
