"""An administrator tests a provider by signing in at it. New settings count only once they have passed."""

import json
from dataclasses import asdict

from cryptography.fernet import InvalidToken
from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.accounts import providers, rules, sessions
from apps.accounts.providers import Provider
from apps.accounts.signed_in import actor_of, user_of
from apps.core.errors import Conflict, Refused
from apps.vault import keys

_UNDER_TEST, _PASSED = "provider_under_test", "provider_that_passed"


def begin(request: HttpRequest, new: Provider | None) -> None:
    """Without new settings, the present ones are tested."""
    token = keys.cipher(keys.for_writing()).encrypt(json.dumps(asdict(new)).encode()) if new else b""
    request.session[_UNDER_TEST] = token.decode()


def is_under_way(request: HttpRequest) -> bool:
    return _UNDER_TEST in request.session and request.user.is_authenticated and user_of(request).is_administrator


def new_settings(request: HttpRequest) -> Provider | None:
    """Those that are being tested, or that failed."""
    if not (is_under_way(request) and (token := request.session[_UNDER_TEST])):
        return None
    try:
        return Provider(**json.loads(keys.cipher(keys.for_writing()).decrypt(token)))
    except InvalidToken:
        return None


def finish(request: HttpRequest, address: str) -> None:
    """The provider has vouched for this address."""
    is_own = address == user_of(request).email
    if not (is_own or rules.passwords_work()):
        text = _("The provider signed in %(address)s. As it is the only way in, it must let in your own address.")
        raise Conflict(text % {"address": address})
    if new := new_settings(request):
        providers.save(new, actor=actor_of(request))
    del request.session[_UNDER_TEST]
    if is_own:
        request.session[_PASSED] = (new or providers.current()).fingerprint
        sessions.passed_provider(request)
        messages.success(request, _("Single sign-on works, and the provider knows you."))
    else:
        text = _("Single sign-on works, but the provider signed in %(address)s, which is not your address here.")
        messages.warning(request, text % {"address": address})


def has_passed(request: HttpRequest) -> bool:
    """Whether the provider, as it is set now, has let in this session's administrator."""
    try:
        return request.session.get(_PASSED) == providers.current().fingerprint
    except Refused:
        return False
