from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status

from apps.api.access import actor, fleet_for
from apps.api.lists import Listing, Paging, listing
from apps.confidential import readers
from apps.core.errors import NotFound
from apps.core.text import storable
from apps.fleets.permissions import Action
from apps.memory import eviction
from apps.memory.models import Entry, Event
from apps.privacy import confidential

router = Router()


class KeyOut(Schema):
    key: str
    version: int
    published_at: datetime

    @staticmethod
    def resolve_version(entry: Entry) -> int | None:
        return entry.version.number


class EntryOut(KeyOut):
    value: Any

    @staticmethod
    def resolve_value(entry: Entry) -> Any:
        return entry.version.value


class EventOut(Schema):
    op: Event.Op
    key: str
    role: str | None
    run_id: UUID | None
    other_run_id: UUID | None
    version: int | None
    reason: str
    detail: str
    at: datetime

    @staticmethod
    def resolve_role(event: Event) -> str | None:
        return event.role.name if event.role else None

    @staticmethod
    def resolve_version(event: Event) -> int | None:
        return event.version.number if event.version else None


class KeyFilter(Paging):
    prefix: str = ""


class EventFilter(Paging):
    op: Event.Op | None = None
    key: str | None = None


@router.get("/fleets/{fleet}/memory/entries", response=Listing[KeyOut])
def list_entries(request: HttpRequest, fleet: str, query: Query[KeyFilter]) -> Any:
    found = fleet_for(request, fleet)
    entries = readers.with_prefix(found, found.memory_entries.all(), storable(query.prefix))
    return listing(entries.select_related("version").defer("version__value"), "-published_at", query)


@router.get("/fleets/{fleet}/memory/entries/{path:key}", response=EntryOut)
def get_entry(request: HttpRequest, fleet: str, key: str) -> Any:
    found = fleet_for(request, fleet)
    if confidential.is_barred(found.pk):
        entries = readers.findable(found, found.memory_entries.filter(key=storable(key)))
        if not entries.exists():
            raise NotFound("There is no entry with this key, or it is confidential.")
    return eviction.get(found, key)


@router.delete("/fleets/{fleet}/memory/entries/{path:key}", response={204: None})
def delete_entry(request: HttpRequest, fleet: str, key: str) -> Any:
    """Logged as an eviction."""
    eviction.delete(fleet_for(request, fleet, Action.MANAGE), key, actor=actor(request))
    return Status(204, None)


@router.get("/fleets/{fleet}/memory/events", response=Listing[EventOut])
def list_events(request: HttpRequest, fleet: str, query: Query[EventFilter]) -> Any:
    wanted = {"op": query.op, "key": storable(query.key)}
    found = fleet_for(request, fleet)
    events = found.memory_events.filter(replay=None)
    events = readers.findable(found, events) if query.key else events
    events = events.filter(**{name: value for name, value in wanted.items() if value})
    return listing(events.select_related("role", "version").defer("version__value"), "-at", query)
