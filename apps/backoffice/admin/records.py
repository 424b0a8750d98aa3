"""What has happened. None of it can be changed."""

from typing import Any

from django.contrib import admin
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.views.decorators.http import require_safe

from apps.accounts.models import AuditEntry, User
from apps.accounts.signed_in import user_of
from apps.backoffice.admin.base import ScopedAdmin
from apps.backoffice.admin.filters import FleetFilter, FleetNameFilter
from apps.backoffice.admin.site import site
from apps.core.errors import Forbidden
from apps.core.text import clip
from apps.fleets import changes, permissions
from apps.handoffs.models import Handoff
from apps.runs.models import Run


class RecordAdmin(ScopedAdmin):
    routes = ("changelist",)
    key_pattern = "<uuid:pk>"

    def own_routes(self) -> list[URLPattern]:
        return [self.route(f"{self.key_pattern}/change/", require_safe(self._find_and_show), "change")]

    def show(self, request: HttpRequest, record: Any) -> HttpResponse:
        raise NotImplementedError

    def _find_and_show(self, request: HttpRequest, pk: object) -> HttpResponse:
        if not self.has_view_permission(request):
            raise Forbidden("Only a fleet's owners may read this.")
        return self.show(request, get_object_or_404(self.rows_for(user_of(request)), pk=pk))


@admin.register(Run, site=site)
class RunAdmin(RecordAdmin):
    heading = "Runs"
    icon = "runs"
    list_display = ("run", "fleet", "status", "trigger", "requested_by", "created")
    list_filter = (FleetFilter, "status", "trigger")
    list_select_related = ("fleet", "role")
    ordering = ("-created_at",)

    def rows_for(self, user: User) -> QuerySet[Run]:
        return Run.objects.filter(fleet__in=permissions.visible_fleets(user)).defer("input", "output")

    def run(self, run: Run) -> str:
        return str(run)

    def created(self, run: Run) -> str:
        return f"{run.created_at.astimezone(run.fleet.zone):%Y-%m-%d %H:%M %Z}"

    def show(self, request: HttpRequest, record: Run) -> HttpResponse:
        return redirect("dashboard:run", record.pk)


@admin.register(Handoff, site=site)
class HandoffAdmin(RecordAdmin):
    heading = "Hand-offs"
    icon = "handoffs"
    list_display = ("contract", "fleet", "status", "item_count", "created")
    list_filter = (FleetFilter, "status")
    list_select_related = ("fleet", "contract")
    ordering = ("-created_at",)

    def rows_for(self, user: User) -> QuerySet[Handoff]:
        return Handoff.objects.filter(fleet__in=permissions.visible_fleets(user)).defer("payload")

    def created(self, handoff: Handoff) -> str:
        return f"{handoff.created_at.astimezone(handoff.fleet.zone):%Y-%m-%d %H:%M %Z}"

    def show(self, request: HttpRequest, record: Handoff) -> HttpResponse:
        return redirect("dashboard:handoff", record.fleet.slug, record.pk)


@admin.register(AuditEntry, site=site)
class AuditAdmin(RecordAdmin):
    """For owners only: an entry holds whole definitions, with their webhook addresses."""

    heading = "Audit log"
    icon = "clock"
    key_pattern = "<int:pk>"
    list_display = ("when", "who", "action", "fleet", "what")
    list_filter = (FleetNameFilter, "action")
    search_fields = ("actor", "user__email", "action", "subject", "note")
    ordering = ("-at", "-pk")

    def rows_for(self, user: User) -> QuerySet[AuditEntry]:
        levels = {f"level_{side}": Case(When(action="fleet.member", then=side)) for side in ("before", "after")}
        entries = AuditEntry.objects.select_related("user").defer("before", "after").annotate(**levels)
        if permissions.is_administrator(user):
            return entries
        return entries.filter(fleet__in=permissions.managed_fleets(user).values("slug"))

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user)

    def when(self, entry: AuditEntry) -> str:
        return format_html('<span class="nowrap">{} UTC</span>', f"{entry.at:%Y-%m-%d %H:%M}")

    def who(self, entry: AuditEntry) -> str:
        return entry.who

    def what(self, entry: Any) -> str:
        if entry.action == "fleet.member":
            return _change_of_level(entry.subject, entry.level_before, entry.level_after)
        first, *more = entry.subject.splitlines() or [""]
        summary = first.partition(": ")[0] if entry.action in ("fleet.edit", "fleet.apply") else first
        return clip(summary, 90) + (f", and {len(more)} more" if more else "")

    def show(self, request: HttpRequest, record: AuditEntry) -> HttpResponse:
        context: dict[str, Any] = {"entry": record, "changes": changes.between(record.before, record.after)}
        return self.page(request, "audit_entry", f"{record.action} by {record.who}", **context)


def _change_of_level(address: str, before: str | None, after: str | None) -> str:
    if before and after:
        return f"Changed {address} from {before} to {after}"
    return f"Added {address} as {after}" if after else f"Removed {address} as {before}"
