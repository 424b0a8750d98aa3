from collections.abc import Iterator
from decimal import Decimal

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice.admin.base import DefinitionAdmin
from apps.backoffice.admin.site import site
from apps.backoffice.editors.fleet import TABS
from apps.backoffice.reports import report
from apps.budgets import caps
from apps.engine import webhooks
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.outbox.carriers import webhook as outgoing
from apps.retention import archiving


@admin.register(Fleet, site=site)
class FleetAdmin(DefinitionAdmin):
    heading = "Fleets"
    icon = "overview"
    list_display = ("name", "owner", "backup_owner", "team")
    list_select_related = ("owner", "backup_owner", "team")
    search_fields = ("slug", "title")
    ordering = ("slug",)

    def rows_for(self, user: User) -> QuerySet[Fleet]:
        return permissions.managed_fleets(user)

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user)

    def own_routes(self) -> list[URLPattern]:
        return [
            *super().own_routes(),
            self.route("<int:pk>/webhooks/", self.webhooks, "webhooks"),
            self.route("<int:pk>/archive/", require_POST(self.archive), "archive"),
            self.route("<int:pk>/restore/", require_POST(self.restore), "restore"),
        ]

    def name(self, fleet: Fleet) -> str:
        return f"{fleet.title} (archived)" if fleet.archived_at else fleet.title

    def edit(self, request: HttpRequest, pk: int) -> HttpResponse:
        fleet = _managed(request, pk)
        tab = name if (name := request.GET.get("tab", "")) in TABS else next(iter(TABS))
        editor = TABS[tab](fleet, user_of(request))
        if request.method != "POST":
            editor.open()
        elif applied := editor.bind(request.POST).save():
            report(request, applied)
            if "add" in request.GET:  # it was opened from the map
                return redirect("dashboard:overview", fleet.slug)
            return redirect(f"{request.path}?tab={tab}")
        usage = list(_usage(fleet)) if tab == "budgets" else []
        return self.editor_page(request, "fleet", "Fleet settings", editor, tabs=TABS, tab=tab, usage=usage)

    def webhooks(self, request: HttpRequest, pk: int) -> HttpResponse:
        fleet = _managed(request, pk)
        found = [*_incoming(fleet), *_outgoing(fleet)]
        return self.page(request, "webhooks", "Webhooks", fleet=fleet, tabs=TABS, tab="webhooks", webhooks=found)

    def archive(self, request: HttpRequest, pk: int) -> HttpResponse:
        fleet = archiving.archive(_managed(request, pk), actor=actor_of(request))
        messages.success(request, f"Archived {fleet.title}.")
        return redirect("dashboard:overview", fleet.slug)

    def restore(self, request: HttpRequest, pk: int) -> HttpResponse:
        fleet = archiving.restore(_managed(request, pk), actor=actor_of(request))
        messages.success(request, f"Restored {fleet.title}.")
        return redirect("dashboard:overview", fleet.slug)


def _managed(request: HttpRequest, pk: int) -> Fleet:
    fleet = get_object_or_404(Fleet, pk=pk)
    permissions.require(user_of(request), Action.MANAGE, fleet)
    return fleet


def _usage(fleet: Fleet) -> Iterator[tuple[str, str, str, Decimal]]:
    for cap in caps.of_fleet(fleet):
        whose = {"fleet": "The fleet", "team": f"Team {cap.holder}", "organisation": "The organisation"}
        label = f"{whose.get(cap.scope, cap.holder)}, this {cap.budget.per}"
        yield label, cap.amount(cap.used), cap.amount(cap.limit), cap.used / cap.limit if cap.limit else Decimal(1)


# A secret that the definition names is shown as it is written there: the value of a ${NAME} never reaches a page.
def _incoming(fleet: Fleet) -> Iterator[dict[str, str]]:
    for name, (role, trigger) in webhooks.triggers_of(fleet).items():
        secret = trigger.secret or webhooks.secret(fleet, trigger)
        yield {"use": f"Incoming: starts {role}", "address": webhooks.address(fleet, name), "secret": secret}


def _outgoing(fleet: Fleet) -> Iterator[dict[str, str]]:
    uses = {"alerts": fleet.spec.alerts} | {
        f"answers of {name}": role.deliver for name, role in fleet.spec.roles.items()
    }
    for use, destinations in uses.items():
        for destination in destinations:
            if address := destination.webhook:
                secret = destination.secret or outgoing.default_secret(fleet.slug, address)
                yield {"use": f"Outgoing: {use}", "address": address, "secret": secret}
