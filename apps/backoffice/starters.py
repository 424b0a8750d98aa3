"""New fleets, made from an example or from an uploaded file."""

import json
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

from django.conf import settings

from apps.accounts import users
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.backoffice.editors.fields import WEEKDAYS, cron_line
from apps.core.db import write_transaction
from apps.core.errors import Conflict, NotFound
from apps.fleets import definitions
from apps.fleets.definitions import Applied, InvalidDefinition
from apps.fleets.models import Fleet
from apps.fleets.spec import FleetSpec, SourceSpec
from apps.fleets.validation import parse_file, with_lines

WATCHLIST = "competitor-watchlist"
TITLES = {
    WATCHLIST: "Competitor watchlist",
    "support": "Customer support",
    "research": "Research",
    "leads": "Lead enrichment",
}
SCAN, WRITER, RESPONDER = "competitor-watchlist-scan", "competitive-briefing-writer", "slack-question-responder"

MAX_SITES = 50
TIME_FOR_THE_BRIEFING = timedelta(minutes=30)


@cache
def example(name: str) -> FleetSpec:
    if name not in TITLES:
        raise NotFound("There is no such template.")
    return parse_file((settings.RESOURCES / "examples" / f"{name}.yaml").read_bytes())


def watchlist(*, sources: list[SourceSpec], day: str, at: time, channel: str, email: str) -> dict[str, Any]:
    definition = example(WATCHLIST).as_written()
    roles = definition["roles"]
    roles[SCAN] |= {"sources": [source.as_written() for source in sources], "triggers": [{"cron": cron_line(day, at)}]}
    roles[WRITER]["deliver"] = [{key: to} for key, to in {"slack": channel, "email": email}.items() if to]
    roles[RESPONDER]["triggers"] = [{"slack": channel}] if channel else []
    definition["outcomes"]["briefing"]["due"] = _due(day, at)
    return definition


def create(definition: dict[str, Any], *, slug: str, timezone: str, owner: User) -> Fleet:
    file = json.dumps({"guard": "ask"} | definition | {"fleet": slug, "timezone": timezone, "owner": owner.email})
    return _create(file, slug, owner, "Created in the browser").fleet


def from_file(content: bytes, *, slug: str, uploader: User) -> Applied:
    """Under the file's own name, unless `slug` gives another. Nobody uploads a fleet that they then cannot manage."""
    spec = parse_file(content)
    is_owner = uploader.email.lower() in (spec.owner, spec.backup_owner)
    changes = {"fleet": slug or spec.fleet}
    if not is_owner and not (spec.owner and uploader.is_administrator):
        changes["owner"] = uploader.email
    try:
        return _create(json.dumps(spec.as_written() | changes), changes["fleet"], uploader, "Uploaded")
    except InvalidDefinition as error:
        raise InvalidDefinition(with_lines(error.problems, content)) from error


def _create(file: str, slug: str, owner: User, note: str) -> Applied:
    taken = Conflict(f"There is a fleet {slug!r} already. Choose another name.")
    with write_transaction():
        if Fleet.objects.filter(slug__iexact=slug).exists():
            raise taken
        applied = definitions.apply_file(file, actor=Actor.of(owner), note=note)
        if applied.fleet.revision != 1 or not applied.changed:  # someone else was quicker; this rolls back
            raise taken
        users.accept_in(slug, owner, actor=Actor.of(owner))
    return applied


def _due(day: str, at: time) -> str:
    days = list(WEEKDAYS)
    due = datetime.combine(date.min, at) + TIME_FOR_THE_BRIEFING
    return cron_line(days[(days.index(day) + (due.date() - date.min).days) % 7], due.time())
