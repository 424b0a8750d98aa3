from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Router, Schema, Status

from apps.api.access import actor, fleet_for
from apps.fleets import secret_values
from apps.fleets.permissions import Action

router = Router()


class SecretIn(Schema):
    value: str


class SecretOut(Schema):
    name: str
    source: Literal["fleet", "environment"] | None
    problem: str
    set_at: datetime | None = Field(None, alias="own.set_at")


class SecretsOut(Schema):
    items: list[SecretOut]


@router.get("/fleets/{fleet}/secrets", response=SecretsOut)
def list_secrets(request: HttpRequest, fleet: str) -> Any:
    """The fleet's own and those that it names, without their values."""
    return {"items": secret_values.listed(fleet_for(request, fleet, Action.MANAGE))}


@router.put("/fleets/{fleet}/secrets/{name}", response=SecretOut)
def set_secret(request: HttpRequest, fleet: str, name: str, body: SecretIn) -> Any:
    """What `${NAME}` stands for in this fleet alone. It wins over the environment's, and is never shown again."""
    return secret_values.put(fleet_for(request, fleet, Action.MANAGE), name, body.value, actor=actor(request))


@router.delete("/fleets/{fleet}/secrets/{name}", response={204: None})
def remove_secret(request: HttpRequest, fleet: str, name: str) -> Any:
    secret_values.remove(fleet_for(request, fleet, Action.MANAGE), name, actor=actor(request))
    return Status(204, None)
