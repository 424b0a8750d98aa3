from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from apps.accounts.signed_in import user_of
from apps.core.errors import Invalid
from apps.core.text import clip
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


class WhoFilter(admin.SimpleListFilter):
    """A person is found under each name that they have had, and behind their tokens."""

    title = parameter_name = "who"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        pairs = model_admin.get_queryset(request).order_by().values_list("actor", "user__email").distinct()
        names = {email or actor for actor, email in pairs} | {actor for actor, _ in pairs if actor.startswith("token ")}
        return [(name, name) for name in sorted(names, key=str.casefold)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        name = self.value()
        return queryset.filter(Q(user__email=name) | Q(actor=name)) if name else queryset


class DaysFilter(admin.ListFilter):
    """From one day to another, both included, in UTC as the list shows them."""

    title = "days"
    parameters = ("since", "until")
    template = "admin/days_filter.html"

    def __init__(self, request: HttpRequest, params: dict[str, Any], model: Any, model_admin: Any) -> None:
        super().__init__(request, params, model, model_admin)
        self.days = {name: _day(params.pop(name, [""])[-1]) for name in self.parameters}

    def has_output(self) -> bool:
        return True

    def expected_parameters(self) -> list[Any]:
        return list(self.parameters)

    def choices(self, changelist: Any) -> Iterator[Any]:
        others = {name: value for name, value in changelist.params.items() if name not in self.days}
        yield self.days | {"others": others}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if since := self.days["since"]:
            queryset = queryset.filter(at__gte=datetime.combine(since, time.min, UTC))
        if until := self.days["until"]:
            queryset = queryset.filter(at__lte=datetime.combine(until, time.max, UTC))
        return queryset


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Invalid(f"{clip(text, 40)!r} is not a day. Write it as 2027-03-14.") from None
