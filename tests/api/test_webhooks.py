import hmac
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from apps.engine import webhooks


@pytest.fixture
def send(client, crew, outside, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_SHOP", "the shop's secret")
    triggers = [
        {"webhook": "orders"},
        {"webhook": "shop", "secret": "${SHOP}"},
        {"webhook": "unset", "secret": "${NO}"},
    ]
    fleet = crew.apply({"a": outside.role("a", triggers=triggers)})
    derived = webhooks.secret(fleet, webhooks.triggers_of(fleet)["orders"][1])

    def post(name="orders", secret=derived, message_id="m1", age=timedelta(), body='{"order": 7}'):
        at = datetime.now(UTC) - age
        signature = Webhook(secret).sign(message_id, at, '{"order": 7}')
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": signature,
        }
        return client.post(f"/hooks/crew/{name}", body, "application/json", headers=headers)

    return post


def test_a_signed_request_starts_one_run_however_often_it_comes(send, crew):
    assert [send().status_code, send().status_code, send("shop", b"the shop's secret").status_code] == [202] * 3
    assert [(run.trigger, run.input) for run in crew.runs("a")] == [("webhook", '{"order": 7}')] * 2


@pytest.mark.parametrize(
    "fault",
    [
        {"secret": b"guess"},
        {"age": timedelta(minutes=6)},
        {"body": "{}"},
        {"name": "shop"},
        {"name": "unset"},
        {"name": "x"},
    ],
)
def test_anything_else_gets_401_and_starts_nothing(send, crew, fault):
    assert (send(**fault).status_code, crew.runs("a")) == (401, [])


@pytest.fixture
def send_as(client, crew, outside):
    def post(verify, body, **headers):
        trigger = {"webhook": "in", "verify": verify, "secret": "It's a Secret to Everybody"}
        crew.apply({"a": outside.role("a", triggers=[trigger])})
        return client.post("/hooks/crew/in", body, "text/plain", headers=headers).status_code

    return post


def test_a_sender_that_cannot_sign_gives_the_secret_as_a_token(send_as, crew):
    right = {"Authorization": "Bearer It's a Secret to Everybody"}
    wrong = [{}, {"Authorization": "Bearer "}, {"Authorization": "Bearer gü"}, {"Authorization": "Basic x"}]
    assert [send_as("token", "No.", **headers) for headers in wrong] == [401] * 4
    assert send_as("standard", "No.", **right) == 401
    for headers in (right, right, right | {"Idempotency-Key": "1"}, right | {"Idempotency-Key": "1"}):
        assert send_as("token", "Hello.", **headers) == 202
    assert [run.input for run in crew.runs("a")] == ["Hello."] * 3


def test_github_signs_the_body(send_as, crew):
    def signed(body, delivery, event="push"):
        signature = hmac.new(b"It's a Secret to Everybody", body.encode(), "sha256").hexdigest()
        return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": delivery, "X-GitHub-Event": event}

    form = "payload=%7B%22ref%22%3A+%22main%22%7D"
    assert send_as("github", "{}", **signed("{}", "0", "ping")) == 200
    assert send_as("github", "{ }", **signed("{}", "1")) == send_as("github", "{}") == 401
    for body, delivery in [("{}", "1"), ("{}", "1"), (form, "2")]:
        assert send_as("github", body, **signed(body, delivery)) == 202
    assert [run.input for run in crew.runs("a")] == ["{}", '{"ref": "main"}']
