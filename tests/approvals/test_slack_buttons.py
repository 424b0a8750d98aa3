import json
import time
from datetime import timedelta
from itertools import count
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from slack_sdk.signature import SignatureVerifier

from apps.accounts.models import User
from apps.approvals.models import Approval
from apps.core import clock
from apps.engine import decisions
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import Raw
from tests.support.pages import OWNER
from tests.support.slack import SIGNING_SECRET, press, refusal

FINANCE = "finance@example.com"
POST = {"channel": "C1", "ts": "1700000000.000020"}


@pytest.fixture
def asked(shop, crew, slack):
    shop({"name": "tag", "set": {"tag": '"<!channel> @here"'}}, cap={"approvers": [FINANCE]}, alerts=[{"slack": "C1"}])
    slack.answers = [Raw({"ok": True, **POST})]
    crew.run("a")
    return Approval.objects.get()


@pytest.fixture
def push(client, asked):
    presses = count()

    def push(action, value=asked.id, secret=SIGNING_SECRET):
        send_due()
        body = urlencode({"payload": json.dumps(press(action, value, at=f"1700000001.{next(presses)}"))})
        stamp = str(int(time.time()))
        signature = SignatureVerifier(secret).generate_signature(timestamp=stamp, body=body)
        headers = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": signature}
        response = client.post("/slack/events", body, "application/x-www-form-urlencoded", headers=headers)
        send_due()
        asked.refresh_from_db()
        return response.status_code

    return push


def told(slack):
    return " ".join(post["text"] for post in slack.sent_to("chat.postEphemeral"))


def test_a_named_approver_decides_once_and_the_post_says_so(asked, push, slack, refunds):
    slack.knows(FINANCE.upper())
    assert push("approve", secret="another") == 401
    [section, actions] = slack.posts[0]["blocks"]
    assert "tag: &lt;!channel&gt; @here" in section["text"]["text"]
    assert section["text"]["verbatim"]
    assert [(it["action_id"], it["value"]) for it in actions["elements"]] == [
        ("approve", str(asked.id)),
        ("reject", str(asked.id)),
    ]

    assert [push("approve"), push("approve"), push("reject")] == [200] * 3
    drain()
    send_due()

    assert (asked.status, asked.decided_by_account.email, len(refunds())) == ("approved", FINANCE, 1)
    [update] = slack.sent_to("chat.update")
    assert (update["ts"], [block["type"] for block in update["blocks"]]) == (POST["ts"], ["section"])
    assert f"*Approved by {FINANCE}.*" in update["text"]
    assert told(slack).count("That press changed nothing.") == 2


def test_anyone_else_is_told_why_not(asked, push, slack, crew):
    crew.fleet.memberships.create(user=User.objects.create_user("viewer@example.com"))
    for address, fields, words in [
        ("viewer@example.com", {}, "You may not decide this"),
        ("stranger@example.com", {}, "no account"),
        (None, {}, "users:read.email"),
        (OWNER, {"is_email_confirmed": False}, "not confirmed"),
        (OWNER, {"team_id": "T2"}, "Only members"),
        (OWNER, {"deleted": True}, "Only members"),
    ]:
        slack.knows(address, **fields)
        push("approve")
        assert words in slack.sent_to("chat.postEphemeral")[-1]["text"]
    assert (asked.status, slack.sent_to("chat.update")) == ("pending", [])


def test_slack_that_fails_or_a_press_that_makes_no_sense_decides_nothing(asked, push, slack, outside):
    outside.serve("/slack/users.info", lambda _: refusal("missing_scope"))
    assert [push("approve"), push("approve", uuid4()), push("approve", "x"), push("other")] == [200] * 4
    assert asked.status == "pending"
    assert "scopes in the manifest" in told(slack)
    assert "no longer exists" in told(slack)


def test_a_decision_elsewhere_takes_the_buttons_away_and_keeps_the_note_out_of_the_channel(asked, slack):
    send_due()
    decisions.decide(asked, approve=False, note="A fraud.", actor=TESTER)
    tick()
    send_due()
    assert "*Rejected by a test.*" in slack.sent_to("chat.update")[0]["text"]


def test_a_post_that_is_late_has_no_buttons(asked, slack):
    decisions.decide(asked, approve=True, actor=TESTER)
    tick()
    send_due()
    assert "blocks" not in slack.posts[0]
    assert "Approved by a test." in slack.texts[0]


def test_a_press_after_the_expiry_approves_nothing_and_mends_a_post_whose_place_was_lost(asked, push, slack, refunds):
    slack.knows(OWNER)
    send_due()
    Message.objects.update(post=None)
    Approval.objects.update(expires_at=clock.now() - timedelta(seconds=1))
    push("approve")
    drain()
    assert (asked.status, refunds()) == ("expired", [])
    assert "Nobody decided in time." in slack.sent_to("chat.update")[0]["text"]


def test_the_second_of_two_identical_requests_is_not_approved_by_a_press(asked, push, slack, crew):
    slack.knows(OWNER)
    crew.run("a")
    second = Approval.objects.exclude(pk=asked.pk).get()
    push("approve", second.id)
    push("approve")
    assert "1 identical request is waiting too" in slack.texts[1]
    assert (asked.status, "approve it in fleetdash" in told(slack)) == ("pending", True)
    push("reject")
    assert asked.status == "rejected"
