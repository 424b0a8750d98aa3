from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field

from apps.api.access import run_for
from apps.api.lists import Listing
from apps.core.text import storable
from apps.provenance import following, tracing
from apps.provenance.figures import Kind

router = Router()


class FigureOut(Schema):
    text: str
    start: int
    kind: Kind
    status: tracing.Status
    role: str = Field(description="The role that read it, worked it out or first wrote it, or else the last known.")
    run_id: UUID
    span_id: str
    subject: str = Field(description="The URL, tool or document, or `input`, `prompt` or `person`.")
    excerpt: str
    carried_by: list[str]
    instead_of: str | None
    note: str = Field(description="How it was derived, or why it is unknown.")


class SightingOut(Schema):
    role: str
    run_id: UUID
    span_id: str
    subject: str
    excerpt: str
    passed_on: bool


class FollowedOut(Schema):
    steps: list[SightingOut]
    in_answer: bool
    lost_in: str | None = Field(description="The last role that had the words and did not pass them on.")
    complete: bool = Field(description="False if a part of the chain cannot be read.")


@router.get("/runs/{run_id}/sources", response=Listing[FigureOut])
def sources(request: HttpRequest, run_id: str) -> Any:
    """Where each figure of the run's answer came from, which does not say that it was used rightly."""
    run = run_for(request, run_id)
    return {"items": [figure.as_json() for figure in tracing.trace(run, run.output)]}


@router.get("/runs/{run_id}/follow", response=FollowedOut)
def follow(request: HttpRequest, run_id: str, text: str) -> Any:
    """Which roles of the run's chain had these words, and which of them lost them."""
    return following.follow(run_for(request, run_id), storable(text)).as_json()
