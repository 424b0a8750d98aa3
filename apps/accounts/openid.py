"""What an OpenID Connect provider says, and what is wrong when it does not say it."""

from typing import Any

import requests
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.utils.translation import gettext as _

from apps.accounts import issuers
from apps.core.db import release_connection
from apps.core.errors import Forbidden, Refused
from apps.core.text import clip, storable

TIMEOUT_SECONDS = 10
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


class ProviderFailed(Refused):
    http_status = 502


class Unverified(Forbidden):
    def __init__(self, address: str) -> None:
        self.address = address
        text = _("The provider does not say that %(address)s is verified. Verify it there, then try again.")
        super().__init__(text % {"address": address})


class Exchange(OpenIDConnectOAuth2Adapter):
    @property
    def basic_auth(self) -> bool:
        """By the standard, a provider that lists no methods takes the secret in the header."""
        return "token_endpoint_auth_methods_supported" not in self.openid_config or super().basic_auth


class Session(requests.Session):
    """allauth takes the provider's answers on trust, so each is checked here as it arrives."""

    def __init__(self, issuer: str) -> None:
        super().__init__()
        self.issuer = issuer

    def request(self, method: Any, url: Any, *args: Any, **kwargs: Any) -> requests.Response:
        kwargs["timeout"] = TIMEOUT_SECONDS
        release_connection()
        try:
            response = super().request(method, url, *args, **kwargs)
        except requests.exceptions.SSLError as error:
            raise ProviderFailed(_("The certificate of %(url)s cannot be verified.") % {"url": url}) from error
        except requests.RequestException as error:
            raise ProviderFailed(_("The provider does not answer at %(url)s.") % {"url": url}) from error
        document = _document(url, response)
        if url.endswith(issuers.DISCOVERY):
            self._check_discovery(url, document)
        return response

    def _check_discovery(self, url: str, document: dict[str, Any]) -> None:
        for name in ENDPOINTS:
            if not issuers.is_safe(str(document.get(name))):
                raise ProviderFailed(_("%(url)s gives no https address as %(name)s.") % {"url": url, "name": name})
        if (issuer := str(document.get("issuer"))).rstrip("/") != self.issuer:
            text = _("The provider calls itself %(theirs)s, and the issuer is set to %(ours)s.")
            raise ProviderFailed(text % {"theirs": quoted(issuer), "ours": self.issuer})


def verified_address(userinfo: dict[str, Any], id_token: dict[str, Any]) -> str:
    """Some providers put the address in only one of the two."""
    if id_token.get("sub") != userinfo["sub"]:
        raise ProviderFailed(_("The provider sent no ID token for the person whom it described."))
    with_address = [claims for claims in (userinfo, id_token) if claims.get("email")]
    if not with_address:
        raise ProviderFailed(_("The provider gave no email address. It must grant the scope “email”."))
    claims = next((claims for claims in with_address if "email_verified" in claims), with_address[0])
    address = quoted(claims["email"])
    if claims.get("email_verified") not in (True, "true"):
        raise Unverified(address)
    return address.lower() if address.isascii() else address  # the Kelvin sign would become a k


def quoted(words: Any) -> str:
    return clip(storable(str(words)), 300)


def _document(url: str, response: requests.Response) -> dict[str, Any]:
    try:
        document = response.json()
    except ValueError:
        document = None
    error = document.get("error") if isinstance(document, dict) else None
    if error in ("invalid_client", "unauthorized_client"):
        raise ProviderFailed(_("The provider does not accept the client ID and secret."))
    if error or not response.ok:
        answer = f"{response.status_code} ({quoted(error)})" if error else response.status_code
        raise ProviderFailed(_("The provider answered %(answer)s at %(url)s.") % {"answer": answer, "url": url})
    if not isinstance(document, dict):
        raise ProviderFailed(_("What %(url)s answers is not OpenID Connect.") % {"url": url})
    return document
