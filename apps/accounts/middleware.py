"""Holds every signed-in request to the rules as they are now, however and whenever its session began."""

from typing import Any

from django.contrib import auth, messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Exists
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from apps.accounts import codes, sessions
from apps.accounts.models import SignInSettings, User
from apps.accounts.sessions import Way
from apps.accounts.signed_in import user_of

SETTING_UP_CODES = ("mfa_activate_totp", "account_reauthenticate")


class SignInRulesMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, *arguments: Any) -> HttpResponse | None:
        if not getattr(view, "login_required", True) or sessions.is_rescue(request):
            return None
        given = sessions.app_of(request)
        rules, app = _rules_and_app(user_of(request), gave_a_code=bool(given))
        if rules.provider_only and sessions.way_of(request) == Way.PASSWORD:
            return _sign_out(request, _("Passwords have been switched off. Sign in again, with single sign-on."))
        if not (rules.codes_required or given):
            return None
        if given != app:
            return _sign_out(request, _("Your one-time codes or their rules have changed. Sign in again."))
        if given or (request.resolver_match and request.resolver_match.view_name in SETTING_UP_CODES):
            return None
        setup = reverse("mfa_activate_totp")
        return HttpResponseClientRedirect(setup) if HtmxDetails(request) else redirect(setup)


def _rules_and_app(user: User, *, gave_a_code: bool) -> tuple[SignInSettings, int | None]:
    """In one query for whoever may go on, since every poll pays for it. Their app matters only with codes."""
    if gave_a_code:
        provider_only = Exists(SignInSettings.objects.filter(provider_only=True))
        if found := codes.apps_of(user).values_list("pk", provider_only).first():
            return SignInSettings(provider_only=found[1]), found[0]
    rules = SignInSettings.current()
    return rules, codes.app_of(user) if rules.codes_required else None


def _sign_out(request: HttpRequest, reason: str) -> HttpResponse:
    auth.logout(request)
    messages.info(request, reason)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
