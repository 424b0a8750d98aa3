"""Which OpenID Connect provider people sign in with: the one set in the browser, or else the environment's."""

from dataclasses import dataclass, field

from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.accounts.models import SignInSettings
from apps.core.db import write_transaction
from apps.core.errors import Conflict, NotFound
from apps.vault import store

PROVIDER_ID = "oidc"  # allauth tells providers apart by this, and fleetdash has one
SECRET = "sign-in/client-secret"


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)

    @property
    def fingerprint(self) -> str:
        values = repr((self.issuer, self.client_id, self.client_secret))
        return salted_hmac("provider", values, algorithm="sha256").hexdigest()


def is_in_environment() -> bool:
    return bool(settings.FLEETDASH_OIDC) and not SignInSettings.current().issuer


def public_part() -> dict[str, str]:
    """The issuer and the client ID, or nothing without a provider. This needs no encryption key."""
    values = settings.FLEETDASH_OIDC if is_in_environment() else vars(SignInSettings.current())
    return {name: values[name] for name in ("issuer", "client_id")} if values["issuer"] else {}


def current() -> Provider:
    """Raises `store.Unreadable` without the encryption key."""
    if is_in_environment():
        return Provider(**settings.FLEETDASH_OIDC)
    if not (values := public_part()):
        raise NotFound(_("Single sign-on is not set up."))
    return Provider(**values, client_secret=store.get(SECRET) or "")


def save(provider: Provider, *, actor: Actor) -> None:
    with write_transaction():
        row, before = SignInSettings.locked(), public_part()
        row.issuer, row.client_id = provider.issuer, provider.client_id
        row.save()
        store.put(SECRET, provider.client_secret, label=_("The client secret for single sign-on"), by=actor.name)
        audit.record(actor, "sign_in.provider", subject=provider.issuer, before=before or None, after=public_part())


def remove(*, actor: Actor) -> None:
    with write_transaction():
        row = SignInSettings.locked()
        if row.provider_only:
            raise Conflict(_("The provider is the only way in. Allow passwords first."))
        if row.issuer:
            before = {"issuer": row.issuer, "client_id": row.client_id}
            audit.record(actor, "sign_in.provider", subject=row.issuer, before=before, note="removed")
            row.issuer = row.client_id = ""
            row.save()
            store.delete(SECRET)
