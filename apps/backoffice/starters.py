"""New fleets, made from the example files."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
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
from apps.fleets.models import Fleet
from apps.fleets.spec import FleetSpec
from apps.fleets.validation import parse_file
from apps.web import pages

WATCHLIST = "competitor-watchlist"
TITLES = {WATCHLIST: "Competitor watchlist", "support": "Customer support", "research": "Research"}
SCAN, WRITER, RESPONDER = "competitor-watchlist-scan", "competitive-briefing-writer", "slack-question-responder"

MAX_SITES = 50
SITES_AT_ONCE = 25
SITE_TIMEOUT_SECONDS = 10
TIME_FOR_THE_BRIEFING = timedelta(minutes=30)


@dataclass(frozen=True)
class SiteTest:
    url: str
    title: str = ""
    words: int = 0
    problem: str = ""


@cache
def example(name: str) -> FleetSpec:
    if name not in TITLES:
        raise NotFound("There is no such template.")
    return parse_file((settings.RESOURCES / "examples" / f"{name}.yaml").read_bytes())


def watchlist(*, sites: list[str], day: str, at: time, channel: str, email: str) -> dict[str, Any]:
    definition = example(WATCHLIST).as_written()
    roles = definition["roles"]
    roles[SCAN] |= {"sources": sites, "triggers": [{"cron": cron_line(day, at)}]}
    roles[WRITER]["deliver"] = [{key: to} for key, to in {"slack": channel, "email": email}.items() if to]
    roles[RESPONDER]["triggers"] = [{"slack": channel}] if channel else []
    definition["outcomes"]["briefing"]["due"] = _due(day, at)
    return definition


def create(definition: dict[str, Any], *, slug: str, timezone: str, owner: User) -> Fleet:
    file = json.dumps(definition | {"fleet": slug, "timezone": timezone, "owner": owner.email})
    taken = Conflict(f"There is a fleet {slug!r} already. Choose another name.")
    with write_transaction():
        if Fleet.objects.filter(slug__iexact=slug).exists():
            raise taken
        applied = definitions.apply_file(file, actor=Actor.of(owner), note="Created from a template")
        if applied.fleet.revision != 1 or not applied.changed:  # someone else was quicker; this rolls back
            raise taken
        users.accept_in(slug, owner, actor=Actor.of(owner))
    return applied.fleet


def try_sites(urls: Iterable[str]) -> list[SiteTest]:
    """Reads each as the scan will."""
    with ThreadPoolExecutor(SITES_AT_ONCE) as pool:
        return list(pool.map(_try_site, urls))


def _try_site(url: str) -> SiteTest:
    try:
        page = pages.fetch_page(url, timeout=SITE_TIMEOUT_SECONDS)
    except pages.PageUnreadable as error:
        return SiteTest(url, problem=str(error))
    return SiteTest(url, page.title, len(page.text.split()))


def _due(day: str, at: time) -> str:
    days = list(WEEKDAYS)
    due = datetime.combine(date.min, at) + TIME_FOR_THE_BRIEFING
    return cron_line(days[(days.index(day) + (due.date() - date.min).days) % 7], due.time())
