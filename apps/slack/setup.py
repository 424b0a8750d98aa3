"""What is needed to set the Slack app up, and how it stands."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.urls import reverse

from apps.core import clock
from apps.fleets.models import Role, SlackChannel
from apps.outbox.carriers import slack
from apps.outbox.carriers.base import Undelivered
from apps.privacy.secrets import mask
from apps.slack.models import LastMention, Listener
from apps.vault.connections import Setting
from apps.web import links

SCOPES = ["app_mentions:read", "chat:write", "im:history", "users:read", "users:read.email"]
CHECK_SECONDS = 5
MAX_UNCLAIMED_CHANNELS = 20


@dataclass(frozen=True)
class Check:
    state: str  # good, warn, bad or none
    word: str
    detail: str


@dataclass(frozen=True)
class Channel:
    id: str
    role: Role | None
    mentioned_at: datetime | None


def events_url() -> str:
    return links.absolute(reverse("slack:events"))


def manifest(*, socket_mode: bool) -> str:
    events: dict[str, Any] = {"bot_events": ["app_mention", "message.im"]}
    interactivity: dict[str, Any] = {"is_enabled": True}
    if not socket_mode:
        events["request_url"] = interactivity["request_url"] = events_url()
    app = {
        "display_information": {"name": "fleetdash", "description": "Answers questions and posts your agents' work."},
        "features": {
            "bot_user": {"display_name": "fleetdash", "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {"event_subscriptions": events, "interactivity": interactivity, "socket_mode_enabled": socket_mode},
    }
    return json.dumps(app, indent=2)


def posting() -> Check:
    """Asks Slack whose token it is."""
    if not Setting.SLACK_BOT_TOKEN.is_set:
        return Check("none", "Not set up", "There is no bot token.")
    try:
        with slack.explained():
            answer = slack.client(CHECK_SECONDS).auth_test()
    except Undelivered as failure:
        return Check("bad", "Not working", mask(str(failure)))
    return Check("good", "Working", f"As @{answer.get('user', 'the app')} in {answer.get('team', 'your workspace')}.")


def socket_mode() -> Check:
    """From what workers and schedulers report, since a web process may not have the token."""
    silence = timedelta(seconds=settings.FLEETDASH_LEASE_SECONDS)
    errors = list(Listener.objects.filter(seen_at__gte=clock.now() - silence).values_list("error", flat=True))
    if "" in errors:
        return Check("good", "Connected", "Mentions arrive without a public address.")
    if errors:
        return Check("bad", "Not connected", errors[0])
    if Setting.SLACK_APP_TOKEN.is_set:
        return Check("bad", "Not connected", "No worker or scheduler has connected with the app-level token yet.")
    return Check("none", "Off", "There is no app-level token.")


def events_api() -> Check:
    if not Setting.SLACK_SIGNING_SECRET.is_set:
        return Check("none", "Off", "There is no signing secret.")
    if (stored := Setting.SLACK_SIGNING_SECRET.chosen) and stored.problem:
        return Check("bad", "Not listening", stored.problem)
    if not events_url().startswith("https://"):
        return Check("warn", "No public address", "Set FLEETDASH_URL to an https address that Slack can reach.")
    return Check("good", "Listening", f"At {events_url()}")


def channels() -> list[Channel]:
    """Those in which a role answers, then those in which the app was mentioned in vain."""
    mentioned = dict(LastMention.objects.order_by("-at").values_list("channel", "at"))
    claims = SlackChannel.objects.select_related("role__fleet").order_by("role__fleet__slug", "role__name", "channel")
    claimed = [Channel(claim.channel, claim.role, mentioned.pop(claim.channel, None)) for claim in claims]
    return claimed + [Channel(channel, None, at) for channel, at in mentioned.items()][:MAX_UNCLAIMED_CHANNELS]
