"""Who is calling, and which rows they may touch."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja.security import HttpBearer

from apps.accounts.audit import Actor
from apps.core.errors import NotFound
from apps.fleets import permissions, tokens
from apps.fleets.models import ApiToken, Fleet
from apps.fleets.permissions import Action
from apps.privacy import confidential
from apps.runs.models import Run


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        return tokens.authenticate(token)


def token_of(request: Any) -> ApiToken:
    return request.auth


def actor(request: HttpRequest) -> Actor:
    return permissions.actor_of(token_of(request))


def fleet_for(request: HttpRequest, slug: str, action: Action = Action.VIEW) -> Fleet:
    fleet = permissions.fleet_for(token_of(request), action, slug)
    confidential.enter(fleet)
    return fleet


def run_for(request: HttpRequest, run_id: str, action: Action = Action.VIEW) -> Run:
    runs = Run.objects.select_related("fleet", "role", "role_version", "conversation")
    run = runs.filter(id=parse_id(run_id), fleet__in=permissions.visible_fleets(token_of(request))).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    permissions.require(token_of(request), action, run.fleet, run.role)
    confidential.enter(run.fleet)
    return run


def parse_id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise NotFound(f"{text!r} is not an id.") from None
