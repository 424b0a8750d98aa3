"""Whether research is paid for twice: sources that several roles fetched, and reads that memory served instead."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Count, F, Min, Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core import clock
from apps.core.local_dates import LocalDate
from apps.fleets.models import Fleet
from apps.memory.models import Event
from apps.privacy import confidential
from apps.runs.models import ToolCall
from apps.runs.states import Mode

FETCHING_TOOLS = ("fetch_page", "watch_page")


@dataclass(frozen=True)
class Repeat:
    week: date
    source: str
    by_role: list[tuple[str, int]]  # with its fetches; first the role that came first

    @property
    def extra(self) -> int:
        return sum(count for _role, count in self.by_role[1:])


@dataclass(frozen=True)
class Fetches:
    total: int
    repeats: list[Repeat]

    @property
    def repeated(self) -> int:
        return sum(repeat.extra for repeat in self.repeats)

    @property
    def share(self) -> float | None:
        return self.repeated / self.total if self.total else None

    @property
    def in_words(self) -> str:
        text = ngettext("{repeated:,} of {count:,} fetch", "{repeated:,} of {count:,} fetches", self.total)
        return text.format(repeated=self.repeated, count=self.total) if self.total else _("No page fetched")


def source_of(url: str) -> str:
    return url.strip().partition("#")[0].rstrip("/")


def fetches(fleet: Fleet, since: datetime, until: datetime) -> Fetches:
    """A fetch is repeated when another role had read the same source earlier in that calendar week."""
    runs = fleet.runs.filter(created_at__gte=since, created_at__lt=until, mode=Mode.REAL)
    if (hidden := confidential.hidden_runs(fleet.pk)) is not None:
        runs = runs.exclude(id__in=hidden)
    calls = (
        ToolCall.objects.filter(run__in=runs, name__in=FETCHING_TOOLS, state=ToolCall.State.OK)
        .annotate(day=LocalDate("started_at", fleet.zone, since, clock.now()))
        .values_list("day", "subject", "run__role__name")
        .annotate(count=Count("id"), first=Min("started_at"))
        .order_by("first")
    )
    readers: defaultdict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for day, url, role, count, _first in calls:
        readers[day - timedelta(days=day.weekday()), source_of(url)][role] += count
    repeats = [Repeat(*key, list(roles.items())) for key, roles in readers.items() if len(roles) > 1]
    repeats.sort(key=lambda repeat: (repeat.extra, repeat.week), reverse=True)
    return Fetches(sum(roles.total() for roles in readers.values()), repeats)


def memory_reads(fleet: Fleet, since: datetime, until: datetime) -> list[Any]:
    """For each role: the entries that it was served, how many of those another role wrote, and its misses."""
    events = fleet.memory_events.filter(at__gte=since, at__lt=until, replay=None)
    events = events.filter(op__in=(Event.Op.READ, Event.Op.MISS))
    served = Q(op=Event.Op.READ)
    by_another = Q(version__run__role__isnull=False) & ~Q(version__run__role=F("role"))
    return list(
        events.exclude(reason=Event.Reason.LIST)
        .values(name=F("role__name"))
        .annotate(
            served=Count("id", filter=served),
            shared=Count("id", filter=served & by_another),
            missed=Count("id", filter=~served),
        )
        .order_by("-served", "name")
    )
