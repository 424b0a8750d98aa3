from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema, Status

from apps.api.access import actor, fleet_for, token_of
from apps.api.lists import Listing, Paging, listing
from apps.engine import controls
from apps.erasure import fleets
from apps.fleets import definitions, permissions, tokens
from apps.fleets.permissions import Action
from apps.retention import archiving

router = Router()

_YAML = {"application/yaml": {"schema": {"type": "string"}}}


class FleetOut(Schema):
    slug: str
    title: str
    revision: int
    paused: bool
    archived_at: datetime | None


class AppliedOut(Schema):
    fleet: str
    changed: bool
    changes: list[str]


class TokenIn(Schema):
    name: str
    access: Literal["view", "run", "ingest", "own"]


class TokenOut(TokenIn):
    token: str


class PausedOut(Schema):
    paused: bool


@router.get("/fleets", response=Listing[FleetOut])
def list_fleets(request: HttpRequest, query: Query[Paging]) -> Any:
    return listing(permissions.visible_fleets(token_of(request)), "-created_at", query)


@router.get("/fleets/{fleet}", openapi_extra={"responses": {200: {"content": _YAML}}})
def export_fleet(request: HttpRequest, fleet: str) -> HttpResponse:
    """The fleet file. It needs the access `own`, as it may hold webhook addresses and secrets."""
    file = definitions.export(fleet_for(request, fleet, Action.MANAGE))
    return HttpResponse(file, content_type="application/yaml; charset=utf-8")


@router.put("/fleets/{fleet}", response=AppliedOut, openapi_extra={"requestBody": {"content": _YAML}})
def apply_fleet(request: HttpRequest, fleet: str, force: bool = False, dry_run: bool = False) -> Any:
    """Applies the fleet file in the body, all or nothing. Only an administrator's token creates a fleet."""
    if not permissions.is_administrator(token_of(request)):
        fleet_for(request, fleet, Action.MANAGE)
    applied = definitions.apply_file(request.body, slug=fleet, actor=actor(request), force=force, dry_run=dry_run)
    return {"fleet": fleet, "changed": applied.changed, "changes": applied.changes}


@router.delete("/fleets/{fleet}", response={204: None})
def delete_fleet(request: HttpRequest, fleet: str) -> Any:
    """Cancels its unfinished runs, and deletes all that it holds. Spend stays, for the shared budgets."""
    fleets.delete(fleet_for(request, fleet, Action.MANAGE), actor=actor(request))
    return Status(204, None)


@router.post("/fleets/{fleet}/tokens", response={201: TokenOut})
def create_token(request: HttpRequest, fleet: str, body: TokenIn) -> Any:
    """The token is shown this once."""
    owned = fleet_for(request, fleet, Action.MANAGE)
    token, text = tokens.create_token(body.name, access=body.access, fleet=owned, actor=actor(request))
    return Status(201, {"name": token.name, "access": token.access, "token": text})


@router.post("/fleets/{fleet}/pause", response=PausedOut)
def pause_fleet(request: HttpRequest, fleet: str) -> Any:
    return controls.set_fleet_paused(fleet_for(request, fleet, Action.MANAGE), True, actor=actor(request))


@router.post("/fleets/{fleet}/resume", response=PausedOut)
def resume_fleet(request: HttpRequest, fleet: str) -> Any:
    return controls.set_fleet_paused(fleet_for(request, fleet, Action.MANAGE), False, actor=actor(request))


@router.post("/fleets/{fleet}/archive", response=FleetOut)
def archive_fleet(request: HttpRequest, fleet: str) -> Any:
    """Cancels its unfinished runs. It then starts nothing and alerts nobody."""
    return archiving.archive(fleet_for(request, fleet, Action.MANAGE), actor=actor(request))


@router.post("/fleets/{fleet}/restore", response=FleetOut)
def restore_fleet(request: HttpRequest, fleet: str) -> Any:
    """It stays paused until it is resumed."""
    return archiving.restore(fleet_for(request, fleet, Action.MANAGE), actor=actor(request))


@router.post("/fleets/{fleet}/roles/{role}/pause", response=PausedOut)
def pause_role(request: HttpRequest, fleet: str, role: str) -> Any:
    owned = fleet_for(request, fleet, Action.MANAGE)
    return controls.set_role_paused(owned, role, True, actor=actor(request)).spec.roles[role]


@router.post("/fleets/{fleet}/roles/{role}/resume", response=PausedOut)
def resume_role(request: HttpRequest, fleet: str, role: str) -> Any:
    owned = fleet_for(request, fleet, Action.MANAGE)
    return controls.set_role_paused(owned, role, False, actor=actor(request)).spec.roles[role]
