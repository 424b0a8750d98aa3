"""Formats the lists, times and durations that go into a sentence."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils.dateformat import format as format_date
from django.utils.text import get_text_list
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core import clock
from apps.core.text import clip
from apps.fleets.models import Fleet

MAX_NAMED = 5


def sentence(clause: str) -> str:
    clause = clause.strip()
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith((".", "?", "!", "…")) else ".")


def listing(names: Iterable[str]) -> str:
    """A, B and C. A long list ends in "and 12 more"."""
    return get_text_list(_shortened(names), _("and"))


def role_listing(roles: Iterable[str]) -> str:
    return listing(_("the {role}").format(role=role) for role in roles)


def particulars(parts: Iterable[str]) -> str:
    return "; ".join(_shortened(part.rstrip(".") for part in parts))


def _shortened(names: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(filter(None, names)))
    if len(names) <= MAX_NAMED + 1:
        return names
    return [*names[:MAX_NAMED], _("{count:,} more").format(count=len(names) - MAX_NAMED)]


def site_names(urls: set[str]) -> dict[str, str]:
    """The host, or host and path where one host has several pages."""
    bare = {url: url.split("://")[-1].removeprefix("www.") for url in urls}
    hosts = {url: name.partition("/")[0] for url, name in bare.items()}
    pages = Counter(hosts.values())
    return {url: clip(hosts[url] if pages[hosts[url]] == 1 else bare[url], 80) for url in urls}


def when(moment: datetime, fleet: Fleet) -> str:
    """In the fleet's zone, and absolute, since it may be read in a mail days later: "on Mon 21 Dec at 09:00"."""
    local = moment.astimezone(fleet.zone)
    pattern = "D j M" if local.year == clock.now().astimezone(fleet.zone).year else "D j M Y"
    return _("on {date} at {time}").format(date=format_date(local, pattern), time=f"{local:%H:%M}")


def how_long(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    if seconds < 1:
        return _("under a second")
    size = next((size for size in (86400, 3600, 60) if seconds >= 2 * size), 1)
    count = round(seconds / size)
    templates = {
        86400: ngettext("{count:,} day", "{count:,} days", count),
        3600: ngettext("{count:,} hour", "{count:,} hours", count),
        60: ngettext("{count:,} minute", "{count:,} minutes", count),
        1: ngettext("{count:,} second", "{count:,} seconds", count),
    }
    return templates[size].format(count=count)
