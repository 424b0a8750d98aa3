from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice.admin.base import ScopedAdmin
from apps.backoffice.admin.site import site
from apps.backoffice.editors.fields import Line
from apps.core.errors import Forbidden, Invalid
from apps.fleets import permissions, tokens
from apps.fleets.models import ApiToken, Fleet

ACCESS = {
    "view": "view: read runs, traces and memory",
    "run": "run: also start, cancel and retry runs",
    "ingest": "ingest: only send traces",
    "own": "own: everything that an owner may do",
}


class TokenForm(forms.Form):
    name = Line(required=True, max_length=tokens.MAX_NAME, help_text="What it is for.")
    fleet = forms.ModelChoiceField(Fleet.objects.none(), empty_label="Choose a fleet")
    access = forms.ChoiceField(choices=list(ACCESS.items()))

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data)
        fleet: Any = self.fields["fleet"]
        fleet.queryset = permissions.managed_fleets(user).order_by("slug")
        if permissions.is_administrator(user):
            fleet.required, fleet.empty_label = False, "Every fleet"


@admin.register(ApiToken, site=site)
class TokenAdmin(ScopedAdmin):
    heading = "API tokens"
    icon = "key"
    routes = ("changelist",)
    list_display = ("name", "prefix", "good_for", "access_now", "created_by", "last_used_at", "state")
    list_display_links = None
    list_select_related = ("fleet", "maker")
    ordering = ("-created_at",)

    def rows_for(self, user: User) -> QuerySet[ApiToken]:
        if permissions.is_administrator(user):
            return ApiToken.objects.all()
        return ApiToken.objects.filter(fleet__in=permissions.managed_fleets(user))

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def own_routes(self) -> list[URLPattern]:
        return [
            self.route("add/", self.add, "add"),
            self.route("<int:pk>/revoke/", require_POST(self.revoke), "revoke"),
        ]

    def good_for(self, token: ApiToken) -> str:
        return str(token.fleet or "every fleet")

    @admin.display(description="Access")
    def access_now(self, token: ApiToken) -> str:
        if token.revoked_at or not permissions.is_cut_down(token):
            return token.access
        return f"{token.access}, which its maker no longer has"

    def state(self, token: ApiToken) -> str:
        if token.revoked_at:
            return f"Revoked on {token.revoked_at:%Y-%m-%d}"
        return format_html(
            '<button class="button small" formaction="{}" aria-label="Revoke {}" data-confirm="{}">Revoke</button>',
            reverse("admin:fleets_apitoken_revoke", args=[token.pk]),
            token.name,
            f"Revoke {token.name}? Whatever uses it stops working.",
        )

    def add(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise Forbidden("Only a fleet's owners may create a token.")
        form = TokenForm(request.POST or None, user_of(request))
        form.initial = {name: request.GET.get(name) for name in ("fleet", "access")}
        try:
            text = tokens.create_token(**form.cleaned_data, actor=actor_of(request))[1] if form.is_valid() else None
        except Invalid as error:
            form.add_error("fleet", str(error))
            text = None
        return self.page(request, "new_token", "New API token", form=form, token=text)

    def revoke(self, request: HttpRequest, pk: int) -> HttpResponse:
        token = get_object_or_404(self.get_queryset(request), pk=pk)
        tokens.revoke(token, actor=actor_of(request))
        messages.success(request, f"Revoked {token}.")
        return redirect("admin:fleets_apitoken_changelist")
