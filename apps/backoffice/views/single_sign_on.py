"""The way to the OpenID Connect provider and back. allauth speaks the protocol; the address decides who it is."""

import logging
from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from apps.accounts import issuers, openid, providers, sessions, users
from apps.accounts.models import User
from apps.accounts.providers import PROVIDER_ID, Provider
from apps.accounts.sessions import Way
from apps.backoffice import members, provider_tests
from apps.core.errors import Forbidden, Invalid, NotFound, Refused

logger = logging.getLogger(__name__)


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return redirect(get_next_redirect_url(request) or settings.LOGIN_REDIRECT_URL)
    return go_to_provider(request)


def go_to_provider(request: HttpRequest) -> HttpResponse:
    try:
        provider = get_adapter().get_provider(request, PROVIDER_ID)
        return provider.redirect(request, "login", next_url=get_next_redirect_url(request))
    except Refused as error:
        return _refusal(request, error)


@require_GET
@never_cache
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    if request.user.is_authenticated and not provider_tests.is_under_way(request):  # a second tab, or the Back button
        return redirect(settings.LOGIN_REDIRECT_URL)
    try:
        return OAuth2CallbackView.adapter_view(openid.Exchange(request, provider_id))(request)
    except Refused as error:
        return _refusal(request, error)
    except (KeyError, TypeError, ValueError, AttributeError):  # how allauth meets an answer of the wrong shape
        logger.exception("The provider's answer could not be read.")
        return _refusal(request, openid.ProviderFailed(_("The provider's answer is not OpenID Connect.")))


class ProviderAdapter(DefaultSocialAccountAdapter):
    def get_provider(self, request: HttpRequest, provider: str, client_id: str | None = None) -> OpenIDConnectProvider:
        ours = self._provider()
        options = {"server_url": ours.issuer + issuers.DISCOVERY, "oauth_pkce_enabled": True}
        names = {"provider": OpenIDConnectProvider.id, "provider_id": PROVIDER_ID}
        app = SocialApp(client_id=ours.client_id, secret=ours.client_secret, settings=options, **names)
        return OpenIDConnectProvider(request, app=app)

    def get_requests_session(self) -> openid.Session:
        return openid.Session(self._provider().issuer)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """allauth would go on to tie the account to the provider's ID for it. Here the address decides every time."""
        claims = sociallogin.account.extra_data
        address = openid.verified_address(claims["userinfo"], claims.get("id_token", {}))
        if provider_tests.is_under_way(request):
            provider_tests.finish(request, address)
            raise ImmediateHttpResponse(redirect("backoffice:sign_in_settings"))
        person = _person_with(request, address)
        users.join_by_provider(person, name=openid.quoted(claims["userinfo"].get("name") or ""))
        members.complete_successions(person)
        then = sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL
        raise ImmediateHttpResponse(sessions.begin(request, person, Way.PROVIDER, then=then))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        if "state" not in details["extra_context"]:
            raise Invalid(_("This sign-in took too long, or was begun in another browser. Try again."))
        if request.GET.get("error") == "access_denied":
            raise Forbidden(_("The sign-in was cancelled, or the provider does not let you use fleetdash."))
        if said := request.GET.get("error"):
            raise openid.ProviderFailed(_("The provider answered “%(error)s”.") % {"error": openid.quoted(said)})
        if cause := getattr(details["exception"], "__cause__", None):
            raise openid.ProviderFailed(_("The provider's ID token is not valid: %(cause)s.") % {"cause": cause})
        raise openid.ProviderFailed(_("The provider gave no code or no token."))

    def _provider(self) -> Provider:
        return provider_tests.new_settings(self.request) or providers.current()


def _person_with(request: HttpRequest, address: str) -> User:
    person = User.objects.filter(email=address).first()
    if person is None:
        sessions.record_refusal(request, address, "no such account")
        text = _("%(address)s has no account here. Ask a fleet's owner or an administrator to add you.")
        raise Forbidden(text % {"address": address})
    if not person.is_active:
        sessions.record_refusal(request, address, "switched off")
        text = _("The account of %(address)s is switched off. An administrator can switch it on again.")
        raise Forbidden(text % {"address": address})
    return person


def _refusal(request: HttpRequest, error: Refused) -> HttpResponse:
    if request.user.is_authenticated:
        messages.error(request, _("The test failed, and nothing was changed. %(reason)s") % {"reason": error})
        return redirect("backoffice:sign_in_settings")
    if isinstance(error, openid.Unverified):
        sessions.record_refusal(request, error.address, "not verified by the provider")
    is_a_fault = not isinstance(error, Forbidden | Invalid | NotFound)
    if is_a_fault:
        logger.warning("Single sign-on failed: %s", error)
    context = {"reason": str(error), "is_a_fault": is_a_fault}
    return render(request, "accounts/not_signed_in.html", context, status=error.http_status)
