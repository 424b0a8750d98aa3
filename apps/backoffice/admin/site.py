"""Django's admin, open to everyone who is signed in. Each model's admin asks fleets.permissions what they get."""

from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path, reverse
from django.views.generic import RedirectView

from apps.accounts.signed_in import user_of
from apps.fleets import permissions

MENU = (
    *("role", "fleet", "contract", "run", "handoff", "auditentry", "apitoken"),
    *("user", "team", "sharedbudget", "modelprice"),
)


class Site(AdminSite):
    index_title = "Admin"
    final_catch_all_view = False

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def get_urls(self) -> list[Any]:
        """Without admin's own sign-in, password form and look-ups: each would be a second way in."""
        kept = (None, "index", "app_list")
        to_ours = RedirectView.as_view(pattern_name="account_login", query_string=True)
        sign_in = path("login/", login_not_required(to_ours), name="login")
        return [sign_in, *(url for url in super().get_urls() if getattr(url, "name", None) in kept)]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return super().each_context(request) | {"admin_menu": self._menu(request)}

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        user = user_of(request)
        context = {
            "title": self.index_title,
            "roles": permissions.editable_roles(user).select_related("fleet", "current").order_by("fleet__slug", "pk"),
            "fleets": permissions.managed_fleets(user).order_by("slug"),
            "may_create_fleet": permissions.may_create_fleet(user),
        }
        return TemplateResponse(request, "backoffice/admin/index.html", self.each_context(request) | context)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def _menu(self, request: HttpRequest) -> list[tuple[str, str, str]]:
        admins: list[Any] = [admin for admin in self._registry.values() if admin.has_view_permission(request)]
        return [
            (reverse(f"admin:{admin.route_name('changelist')}"), admin.heading, admin.icon)
            for admin in sorted(admins, key=lambda admin: MENU.index(admin.model._meta.model_name))
        ]


site = Site()
