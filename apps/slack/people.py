"""Whose account a Slack user has: the one with the address that Slack has confirmed for them."""

from typing import Any

from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.errors import Forbidden
from apps.core.text import storable
from apps.outbox.carriers import slack

SECONDS_FOR_A_CALL = 1  # there are two, and Slack waits three seconds for our answer


def account_of(slack_user: str) -> User:
    """Slack is asked each time, so that someone who has left the workspace decides nothing more."""
    with slack.explained():
        client = slack.client(SECONDS_FOR_A_CALL)
        person: dict[str, Any] = client.users_info(user=slack_user).get("user") or {}
        app = client.auth_test()
        address = (person.get("profile") or {}).get("email")
        in_our_workspace = person.get("team_id") == app.get("team_id")
        organisation = (person.get("enterprise_user") or {}).get("enterprise_id")
    # In a shared channel, another workspace's administrator could give a member any address.
    is_ours = in_our_workspace or (organisation and organisation == app.get("enterprise_id"))
    if not is_ours or person.get("deleted") or person.get("is_bot"):
        raise Forbidden(_("Only members of this workspace can decide in Slack."))
    if not address:
        raise Forbidden(_("Slack did not tell me your address. The app needs the scope users:read.email."))
    if person.get("is_email_confirmed") is not True:
        raise Forbidden(_("Slack has not confirmed your address, so I cannot tell who you are."))
    account = User.objects.filter(email__iexact=storable(str(address)), is_active=True).first()
    if account is None:
        raise Forbidden(_("fleetdash has no account for {address}.").format(address=address))
    return account
