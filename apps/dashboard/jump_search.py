"""What Ctrl-K finds."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.confidential import sources
from apps.dashboard import statuses, typed_ids
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.memory.models import Entry
from apps.privacy import confidential
from apps.traces.models import Trace

SHOWN = 12
EACH_KIND = 6
SEARCHED_ENTRIES = 20_000  # of these, the newest, any part of the key matches; an older one is found by its whole key


class Result(NamedTuple):
    icon: str
    name: str
    kind: str
    fleet: str
    route: str
    args: tuple[object, ...] = ()

    @property
    def url(self) -> str:
        return reverse(self.route if ":" in self.route else f"dashboard:{self.route}", args=self.args)


def find(user: User, fleets: list[Fleet], text: str, *, current: str = "") -> list[Result]:
    """Among these fleets alone. Exact names come first, then beginnings; and the current fleet before the others."""
    typed, words = text.casefold(), text.casefold().split()
    results = [result for fleet in fleets for result in _defined(fleet)]
    if not words:
        return [result for result in results if result.route == "overview" or result.fleet == current][:SHOWN]
    results = [result for result in [*results, *_places(user, fleets)] if _matches(result, words)]
    slugs = {fleet.pk: fleet.slug for fleet in fleets}
    results += [*_by_id(slugs, typed), *_entries(fleets, text)]

    def rank(result: Result) -> tuple[bool, ...]:
        name = result.name.casefold()
        return name != typed, result.route == "memory_entry", not name.startswith(typed), result.fleet != current

    return sorted(results, key=rank)[:SHOWN]


def _matches(result: Result, words: list[str]) -> bool:
    """Words may name the fleet, as in "support queue", but one of them must be in the name of the result."""
    other_name = {_("Page"): result.route, _("Settings"): result.kind}.get(result.kind, "")
    slug = result.fleet if result.route == "overview" else ""
    name = f"{result.name} {other_name} {slug}".casefold()
    return any(word in name for word in words) and all(word in name or word in result.fleet for word in words)


def _defined(fleet: Fleet) -> Iterator[Result]:
    slug = fleet.slug
    yield Result("overview", fleet.title, _("Fleet"), slug, "overview", (slug,))
    yield from (Result("outcome", name, _("Outcome"), slug, "outcome", (slug, name)) for name in fleet.spec.outcomes)
    yield from (Result("role", name, _("Role"), slug, "role", (slug, name)) for name in fleet.spec.roles)
    for handoff in fleet.spec.handoffs:
        yield Result("handoffs", handoff.handoff, _("Contract"), slug, "contract", (slug, handoff.handoff))
    pages = {
        "why": _("Why"),
        "runs": _("Runs"),
        "approvals": _("Approvals"),
        "queue": _("Queue"),
        "handoffs": _("Hand-offs"),
        "memory": _("Memory"),
        "knowledge": _("Knowledge"),
        "deliveries": _("Deliveries"),
        "spend": _("Spend"),
    }
    yield from (Result(route, name, _("Page"), slug, route, (slug,)) for route, name in pages.items())
    yield Result("flask", _("Tests"), _("Page"), slug, "tests", (slug,))
    yield Result("chat", _("Conversations"), _("Page"), slug, "conversations", (slug,))
    yield Result("trace", _("Ingested traces"), _("Page"), slug, "traces", (slug,))


def _places(user: User, fleets: list[Fleet]) -> Iterator[Result]:
    """The settings and the pages outside a fleet, as far as this person may open them."""
    page, setting = _("Page"), _("Settings")
    yield Result("home", _("Home"), page, "", "home")
    yield Result("alerts", _("Alerts"), page, "", "alerts")
    managed = set(permissions.managed_fleets(user).values_list("pk", flat=True))
    for fleet in fleets:
        yield Result("people", _("People"), setting, fleet.slug, "backoffice:people", (fleet.slug,))
        if fleet.pk in managed:
            yield Result("settings", _("Fleet settings"), setting, fleet.slug, "admin:fleets_fleet_change", (fleet.pk,))
            yield Result("tool", _("Parts and tools"), setting, fleet.slug, "backoffice:parts", (fleet.slug,))
            yield Result("key", _("Secrets"), setting, fleet.slug, "backoffice:secrets", (fleet.slug,))
            yield Result("trash", _("Erasing"), page, fleet.slug, "dashboard:erasing", (fleet.slug,))
    yield Result("person", _("Your profile"), setting, "", "accounts:profile")
    yield Result("key", _("Admin"), setting, "", "admin:index")
    is_administrator = permissions.is_administrator(user)
    if managed or is_administrator:
        yield Result("key", _("API tokens"), setting, "", "admin:fleets_apitoken_changelist")
        yield Result("document", _("Audit log"), setting, "", "admin:accounts_auditentry_changelist")
        yield Result("plus", _("New fleet"), _("Admin"), "", "backoffice:new_fleet")
    if is_administrator:
        yield Result("link", _("Connections"), setting, "", "connections:overview")
        yield Result("model", _("Model key"), setting, "", "connections:model")
        yield Result("mail", _("Mail"), setting, "", "connections:mail")
        yield Result("slack", "Slack", setting, "", "slack:settings")
        yield Result("key", _("Sign-in"), setting, "", "backoffice:sign_in_settings")
        yield Result("person", _("Users"), setting, "", "admin:accounts_user_changelist")
        yield Result("people", _("Teams"), setting, "", "admin:accounts_team_changelist")
        yield Result("spend", _("Shared budgets"), setting, "", "admin:budgets_sharedbudget_changelist")
        yield Result("model", _("Model prices"), setting, "", "admin:llm_modelprice_changelist")


def _by_id(slugs: dict[int, str], typed: str) -> Iterator[Result]:
    ids = typed_ids.id_range(typed)
    if ids is None:
        return
    for run in typed_ids.runs_within(ids, slugs).select_related("role").defer("input", "output")[:EACH_KIND]:
        name = f"{run.short_id} · {run.role.name} · {statuses.of_run(run).word}"
        yield Result("runs", name, _("Run"), slugs[run.fleet_id], "run", (run.id,))
    for trace in Trace.objects.filter(fleet_id__in=slugs, trace_id__range=ids)[:EACH_KIND]:
        slug = slugs[trace.fleet_id]
        yield Result("trace", f"{trace.trace_id[:8]} · {trace.name}", _("Trace"), slug, "trace", (slug, trace.trace_id))


def _entries(fleets: list[Fleet], text: str) -> Iterator[Result]:
    slugs = {fleet.pk: fleet.slug for fleet in fleets}
    entries = Entry.objects.filter(fleet_id__in=slugs)
    for fleet in fleets:
        if confidential.is_barred(fleet.pk):
            entries = entries.exclude(sources.in_memory(fleet, Entry), fleet=fleet)
    newest = entries.order_by("-pk").values("pk")[:SEARCHED_ENTRIES]
    holding = Q(*(Q(key__icontains=word) for word in text.split()))
    exact = entries.filter(key=text)[:EACH_KIND]
    near = Entry.objects.filter(holding, pk__in=newest).order_by("-pk")[:EACH_KIND]
    for entry in dict.fromkeys([*exact, *near]):
        slug = slugs[entry.fleet_id]
        yield Result("memory", entry.key, _("Memory"), slug, "memory_entry", (slug, entry.key))
