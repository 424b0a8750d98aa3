"""What administrators require of every sign-in, and what keeps them from locking everyone out with it."""

from django.utils.translation import gettext as _

from apps.accounts import audit, codes
from apps.accounts.audit import Actor
from apps.accounts.models import SignInSettings
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden


def passwords_work() -> bool:
    return not SignInSettings.current().provider_only


def require_passwords() -> None:
    if not passwords_work():
        raise Forbidden(_("Passwords are switched off here. Sign in with single sign-on."))


def set_provider_only(wanted: bool, *, has_tested: bool, actor: Actor) -> None:
    """`has_tested`: the provider, as it is set now, has just let this administrator in."""
    if wanted and not has_tested:
        raise Conflict(_("Test the provider with your own address first, so that you keep a way in."))
    _set("provider_only", wanted, actor)


def set_codes_required(wanted: bool, *, actor: Actor) -> None:
    if wanted and actor.user and codes.app_of(actor.user) is None:
        raise Conflict(_("Set up one-time codes for yourself first, in your profile."))
    _set("codes_required", wanted, actor)


def _set(rule: str, wanted: bool, actor: Actor) -> None:
    with write_transaction():
        row = SignInSettings.locked()
        if getattr(row, rule) != wanted:
            setattr(row, rule, wanted)
            row.save(update_fields=[rule])
            audit.record(actor, "sign_in.rules", before={rule: not wanted}, after={rule: wanted})
