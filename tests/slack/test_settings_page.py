import json
from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.core import clock
from apps.outbox.models import Message
from apps.slack import mentions, setup
from apps.slack.models import Listener
from tests.support.slack import BOT_TOKEN, SIGNING_SECRET, mention, refusal


@pytest.fixture
def administrator(db, client):
    client.force_login(User.objects.create_superuser("administrator@example.com", "a long password"))
    return client


def test_only_an_administrator_gets_in(db, client, slack):
    client.force_login(User.objects.create_user("someone@example.com"))
    answers = client.get("/slack/"), client.get("/slack/identity/"), client.post("/slack/", {"channel": "C1"})
    assert ([answer.status_code for answer in answers], Message.objects.count()) == ([403] * 3, 0)


def test_the_manifest_fits_the_way_in(settings):
    settings.FLEETDASH_URL = "https://fleet.example.com"
    by_socket, by_events = (json.loads(setup.manifest(socket_mode=mode))["settings"] for mode in (True, False))
    assert by_socket == {
        "event_subscriptions": {"bot_events": ["app_mention", "message.im"]},
        "interactivity": {"is_enabled": True},
        "socket_mode_enabled": True,
    }
    assert by_events["event_subscriptions"]["request_url"] == "https://fleet.example.com/slack/events"
    assert by_events["interactivity"] == {"is_enabled": True, "request_url": "https://fleet.example.com/slack/events"}


def test_it_says_whose_token_it_is_or_what_is_wrong_with_it(administrator, slack, outside, settings):
    assert "As @fleetdash in Acme." in administrator.get("/slack/identity/").text
    outside.routes["/slack/auth.test"] = refusal("invalid_auth")
    assert "invalid_auth" in administrator.get("/slack/identity/").text
    settings.SLACK_BOT_TOKEN = ""
    assert "There is no bot token" in administrator.get("/slack/identity/").text


def test_socket_modes_state_comes_from_living_listeners(db, settings):
    assert setup.socket_mode().word == "Off"
    settings.SLACK_APP_TOKEN = "xapp-scripted"
    Listener.objects.create(name="gone", seen_at=clock.now() - timedelta(minutes=5))
    assert "No worker or scheduler" in setup.socket_mode().detail
    Listener.objects.create(name="refused", error="Slack answered invalid_auth.")
    assert setup.socket_mode().detail == "Slack answered invalid_auth."
    Listener.objects.create(name="connected")
    assert setup.socket_mode().word == "Connected"


def test_it_lists_channels_with_and_without_a_role_and_no_token(administrator, slack, crew):
    crew.apply({"responder": {"prompt": "Answer.", "triggers": [{"slack": "C1"}]}})
    mentions.receive(mention(channel="C2"))
    html = administrator.get("/slack/").text
    assert all(text in html for text in ("crew/responder", "triggers: [{slack: C2}]"))
    assert not any(secret in html for secret in (BOT_TOKEN, SIGNING_SECRET))


def test_a_channels_name_is_not_taken_for_its_id(administrator):
    assert "An ID looks like C0123456" in administrator.post("/slack/", {"channel": "#general"}).text
    assert not Message.objects.exists()
