import base64
from datetime import timedelta

import pytest
from django.utils.http import http_date
from standardwebhooks import Webhook

from apps.core import clock
from apps.outbox.carriers.webhook import default_secret
from apps.outbox.sender import send_due
from tests.support.product import free_port

STANDARD_SECRET = "whsec_" + base64.b64encode(b"twenty-four bytes of key").decode()


def sent(message):
    send_due()
    message.refresh_from_db()
    return message


@pytest.mark.parametrize(("secret", "key"), [(STANDARD_SECRET, STANDARD_SECRET), ("plain words", b"plain words")])
def test_the_standard_library_verifies_a_call(outside, post, monkeypatch, secret, key):
    monkeypatch.setenv("FLEETDASH_SECRET_SIGNING", secret)
    message = sent(post("Prüfung", webhook=outside.serve("/hook", status=204), secret="${SIGNING}"))
    [visit] = outside.visits["/hook"]
    payload = Webhook(key).verify(visit.body, dict(visit.headers))
    assert (payload["type"], payload["data"]["text"]) == ("fleetdash.alert", "Prüfung")
    assert (message.status, visit.headers["webhook-id"]) == ("sent", str(message.id))


def test_without_a_secret_each_address_has_its_own(outside, post):
    url = outside.serve("/hook")
    sent(post(webhook=url))
    [visit] = outside.visits["/hook"]
    assert Webhook(default_secret("", url)).verify(visit.body, dict(visit.headers))
    assert len({default_secret("a", url), default_secret("b", url), default_secret("a", url + "2")}) == 3


@pytest.mark.parametrize(
    ("http_status", "status"),
    [(500, "pending"), (429, "pending"), (408, "pending"), (404, "failed"), (410, "failed"), (302, "failed")],
)
def test_only_a_retryable_error_is_tried_again(outside, post, http_status, status):
    url = outside.serve("/hook", status=http_status, headers={"Location": "/elsewhere"})
    message = sent(post(webhook=url))
    assert (message.status, list(outside.visits)) == (status, ["/hook"])
    assert f"HTTP {http_status}" in message.error


@pytest.mark.parametrize(
    ("header", "seconds"), [("90", 90), ("date", 90), ("soon", 1), ("-5", 1), ("9" * 400, 24 * 3600)]
)
def test_retry_after_is_obeyed(outside, post, header, seconds):
    header = http_date(clock.now().timestamp() + 90) if header == "date" else header
    message = sent(post(webhook=outside.serve("/hook", status=503, headers={"Retry-After": header})))
    assert abs(message.due_at - message.attempts.get().ended_at - timedelta(seconds=seconds)) < timedelta(seconds=3)


def test_a_receiver_that_is_down_is_tried_again(post):
    message = sent(post(webhook=f"http://127.0.0.1:{free_port()}/"))
    assert (message.status, message.error) == ("pending", "The webhook could not be called: could not connect.")


def test_the_address_rule_holds(outside, post, settings):
    settings.FLEETDASH_PRIVATE_HOSTS = []
    message = sent(post(webhook=outside.serve("/hook")))
    assert (message.status, outside.visits["/hook"]) == ("failed", [])
    assert "FLEETDASH_PRIVATE_HOSTS" in message.error


@pytest.mark.parametrize(("secret", "error"), [("${UNSET}", "FLEETDASH_SECRET_UNSET"), ("whsec_!", "base64")])
def test_an_unusable_secret_sends_nothing_and_is_named(outside, post, secret, error):
    message = sent(post(webhook=outside.serve("/hook"), secret=secret))
    assert (message.status, outside.visits["/hook"]) == ("failed", [])
    assert error in message.error


@pytest.mark.parametrize(
    ("address", "shown"),
    [("https://me:word@a.example/T0/token?key=1", "a.example"), ("${HOOK}", "${HOOK}"), ("${BASE}/token", "${BASE}")],
)
def test_only_the_host_is_shown(post, address, shown):
    assert post(webhook=address).recipient == shown
