from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.signed_in import user_of
from apps.fleets import permissions


class FleetFilter(admin.SimpleListFilter):
    """Django's own would list every fleet's name to everyone."""

    title = parameter_name = "fleet"
    column = "fleet__slug"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(permissions.visible_fleets(user_of(request)).order_by("slug").values_list("slug", "slug"))

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.column: self.value()}) if self.value() else queryset


class FleetNameFilter(FleetFilter):
    column = "fleet"
