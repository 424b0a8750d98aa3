from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from apps.api.access import actor, fleet_for, parse_id
from apps.api.lists import Listing, Paging, listing
from apps.core.errors import Invalid, NotFound
from apps.erasure import erasures, findings
from apps.erasure.models import Erasure, Kind
from apps.fleets.permissions import Action

router = Router()


class ErasureIn(Schema):
    model_config = ConfigDict(extra="forbid")  # a misspelt dry_run must not erase

    text: str
    dry_run: bool = False


class FindingOut(Schema):
    kind: Kind
    count: int


class ErasureOut(Schema):
    id: UUID
    status: Erasure.Status
    error: str | None
    total: int
    found: list[FindingOut]
    kept: list[FindingOut] = Field(description="Records in which the text stays, as a status, an id or a name.")
    in_definition: list[str] = Field(description="Where the definition holds the text, which is never edited.")
    run_ids: list[UUID]
    unfinished_run_ids: list[UUID]
    still_arriving: bool
    out_of_reach: list[str]
    requested_by: str
    created_at: datetime
    ended_at: datetime | None


@router.post("/fleets/{fleet}/erasures", response={200: ErasureOut, 202: ErasureOut, 500: ErasureOut})
def erase_text(request: HttpRequest, fleet: str, body: ErasureIn) -> Any:
    """Replaces the text throughout the fleet, or with `dry_run` says what holds it. With 202, a worker goes on."""
    if request.GET:
        raise Invalid("Send text and dry_run in the body, and nothing in the address.")
    owned = fleet_for(request, fleet, Action.MANAGE)
    erasure = erasures.start(owned, body.text, dry_run=body.dry_run, actor=actor(request))
    return Status(202 if erasure.is_under_way else 500 if erasure.error else 200, _describe(erasure))


@router.get("/fleets/{fleet}/erasures", response=Listing[ErasureOut])
def list_erasures(request: HttpRequest, fleet: str, query: Query[Paging]) -> Any:
    rows = fleet_for(request, fleet, Action.MANAGE).erasures.all()
    return listing(rows, "-created_at", query, lambda page: [_describe(erasure) for erasure in page])


@router.get("/fleets/{fleet}/erasures/{erasure_id}", response=ErasureOut)
def get_erasure(request: HttpRequest, fleet: str, erasure_id: str) -> Any:
    return _describe(_erasure_for(request, fleet, erasure_id))


@router.get("/fleets/{fleet}/erasures/{erasure_id}/export")
def export_findings(request: HttpRequest, fleet: str, erasure_id: str) -> StreamingHttpResponse:
    """The records that hold a dry run's text, as JSON Lines."""
    return findings.export(_erasure_for(request, fleet, erasure_id), actor=actor(request))


def _erasure_for(request: HttpRequest, slug: str, erasure_id: str) -> Erasure:
    if erasure := fleet_for(request, slug, Action.MANAGE).erasures.filter(pk=parse_id(erasure_id)).first():
        return erasure
    raise NotFound("There is no such erasure. A dry run is forgotten after an hour, or once its text is erased.")


def _describe(erasure: Erasure) -> dict[str, Any]:
    progress = erasures.progress_of(erasure)
    return (vars(erasure) | dict(progress)) | {
        "error": erasure.error or None,
        "total": progress.total,
        "found": findings.counted(progress.found),
        "kept": findings.counted(progress.kept),
        "unfinished_run_ids": sorted(progress.unfinished_run_ids),
        "out_of_reach": [str(sentence) for sentence in findings.OUT_OF_REACH],
    }
