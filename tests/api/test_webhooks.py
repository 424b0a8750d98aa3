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
