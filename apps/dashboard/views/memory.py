"""Shared memory: what it holds, and its audit log."""

from typing import Any

from django.db.models import Case, QuerySet, When
from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.confidential import readers
from apps.core.errors import NotFound
from apps.core.text import storable
from apps.core.verbatim import VerbatimJSONField
from apps.dashboard import access, filtering, memory_usage, responses
from apps.dashboard.pager import paginate
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.memory import eviction
from apps.memory.models import MAX_KEY_LENGTH, Event, Version
from apps.privacy import confidential

PAGE_SIZE = 25
VERSIONS_ON_A_PAGE = 10
PREVIEWED_CHARACTERS = 20_000  # a longer value stays in the database until its own page is opened
LOGS = {
    "all": gettext_lazy("All activity"),
    Event.Op.WRITE: gettext_lazy("Writes"),
    Event.Op.READ: gettext_lazy("Reads"),
    Event.Op.MISS: gettext_lazy("Misses"),
    Event.Op.DENIED: gettext_lazy("Denials"),
    Event.Op.CONFLICT: gettext_lazy("Conflicts"),
    Event.Op.EVICT: gettext_lazy("Evictions"),
}


@skipped_while_unchanged
def memory(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    prefix = storable(request.GET.get("prefix", "")).strip()[:MAX_KEY_LENGTH]
    log = filtering.choice(request, "log", LOGS)
    context: dict[str, Any] = {
        "namespaces": memory_usage.namespaces(fleet),
        "prefix": prefix,
        "log": log,
        "logs": LOGS.items(),
        "days": memory_usage.RECENT_DAYS,
    }
    if log:
        events = fleet.memory_events.filter(replay=None)
        events = events if log == "all" else events.filter(op=log)
        if prefix:  # which no index serves
            events = readers.with_prefix(fleet, events, prefix).filter(at__gte=memory_usage.recently())
        context |= _log(request, events)
    else:
        context |= _entries(request, fleet, prefix)
    return render(request, "dashboard/memory/page.html", context)


def entry(request: HttpRequest, slug: str, key: str) -> HttpResponse:
    """Also for a key that was evicted or never written, since that is what a reader who missed it wants to know."""
    fleet, key = access.fleet_for(request, slug), storable(key)
    current = readers.findable(fleet, fleet.memory_entries.filter(key=key)).first()
    events = readers.findable(fleet, fleet.memory_events.filter(key=key, replay=None))
    context = {
        "key": key,
        "entry": current,
        "expires_at": current and memory_usage.expiry(fleet, key, current.published_at),
        "eviction": None if current else events.filter(op=Event.Op.EVICT).order_by("-at").first(),
        "users": memory_usage.users_of(fleet, [key])[key],
        **_versions(request, readers.findable(fleet, Version.objects.filter(fleet=fleet, key=key, replay=None))),
        **_log(request, events),
    }
    return render(request, "dashboard/memory/entry.html", context)


def download(request: HttpRequest, slug: str, version_id: int) -> HttpResponse:
    found = Version.objects.filter(fleet=access.fleet_for(request, slug), pk=version_id)
    version = access.first_or_404(found, _("There is no such version of a memory entry."))
    confidential.require_readable(version)
    if version.payloads_expired:
        raise NotFound(_("This value has expired."))
    return responses.download(version.value, f"memory-{version.pk}")


@require_POST
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    key = storable(request.POST.get("key", ""))
    eviction.delete(access.fleet_for(request, slug, Action.MANAGE), key, actor=actor_of(request))
    return responses.back_with(request, _("{key} is deleted. Its versions stay in its history.").format(key=key))


def _entries(request: HttpRequest, fleet: Fleet, prefix: str) -> dict[str, Any]:
    preview = Case(When(size__lte=PREVIEWED_CHARACTERS, then="version__value"), output_field=VerbatimJSONField())
    rows = readers.with_prefix(fleet, fleet.memory_entries.all(), prefix).select_related("version__run__role")
    rows = rows.defer("version__value", "version__run__input", "version__run__output")
    rows = rows.annotate(size=Length("version__value")).annotate(preview=preview)
    page = paginate(request, rows, ("-published_at", "-pk"), size=PAGE_SIZE)
    users = memory_usage.users_of(fleet, [row.key for row in page])
    return {"page": page, "entries": [(row, users[row.key]) for row in page]}


def _log(request: HttpRequest, events: QuerySet[Event]) -> dict[str, Any]:
    large = ("version__value", "run__input", "run__output", "other_run__input", "other_run__output")
    rows = events.select_related("role", "version", "run__role", "other_run__role").defer(*large)
    return {"events": paginate(request, rows, ("-at", "-pk"), size=PAGE_SIZE)}


def _versions(request: HttpRequest, versions: QuerySet[Version]) -> dict[str, Any]:
    """The list of versions, and the one that is open with the published one before it."""
    versions = versions.select_related("run__role").defer("run__input", "run__output")
    published, unpublished = versions.filter(number__isnull=False), versions.filter(number=None).order_by("-pk")
    wanted = filtering.number(request, "version")
    shown = versions.filter(pk=wanted).first() if wanted else None
    if wanted and shown is None:
        filtering.warn_ignored(request, "version")
    shown = shown or published.order_by("-number").first() or unpublished.first()
    before = None
    if shown:
        earlier = {"number__lt": shown.number} if shown.number else {"committed_at__lte": shown.written_at}
        before = published.filter(**earlier).order_by("-number").first()
    return {
        "shown": shown,
        "before": before,
        "versions": paginate(request, published.defer("value"), ("-number",), size=VERSIONS_ON_A_PAGE, parameter="v"),
        "unpublished": list(unpublished.defer("value")[:VERSIONS_ON_A_PAGE]),
    }
