"""What has happened. None of it can be changed."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.http import require_safe

from apps.accounts.models import User
from apps.accounts.signed_in import user_of
from apps.backoffice.admin.base import ScopedAdmin
from apps.backoffice.admin.filters import FleetFilter
from apps.backoffice.admin.site import site
from apps.core.errors import Forbidden
from apps.fleets import permissions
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
