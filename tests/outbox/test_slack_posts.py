from datetime import timedelta

import pytest

from apps.core import clock
from apps.outbox.carriers.slack import MAX_POSTS
from apps.outbox.queueing import send_again
from apps.outbox.sender import send_due
from tests.support.crew import TESTER
from tests.support.outside import Raw
from tests.support.product import free_port
from tests.support.slack import BOT_TOKEN, OK, refusal

PARAGRAPHS = [f"{letter} " * 1500 + "end" for letter in "abc"]


def sent(message, after=0):
    with clock.travel(timedelta(seconds=after)):
        send_due()
    message.refresh_from_db()
    return message


def test_a_post_has_its_subject_and_link_and_no_previews(slack, post, outside):
    assert sent(post(slack="C1", subject="<!here> news", link="/runs/1/")).status == "sent"
    [visit] = outside.visits["/slack/chat.postMessage"]
    text = "*&lt;!here&gt; news*\n\nPro costs *59* now.\n\n<http://127.0.0.1:8000/runs/1/|Open in fleetdash>"
    assert visit.json == {"channel": "C1", "text": text, "unfurl_links": False, "unfurl_media": False}
    assert visit.headers["Authorization"] == f"Bearer {BOT_TOKEN}"


@pytest.mark.parametrize(
    ("answer", "status", "error"),
    [
        (refusal("not_in_channel"), "failed", "not_in_channel. Invite the app"),
        (refusal("something_new"), "failed", "something_new"),
        (refusal("internal_error"), "pending", "internal_error"),
        (refusal("ratelimited", 429), "pending", "ratelimited"),
        (Raw("<h1>Bad gateway</h1>", 502), "pending", "HTTP 502"),
        (Raw("<h1>Sign in to the proxy</h1>"), "pending", "HTTP 200 without ok"),
        (Raw([]), "pending", "Slack"),
        (Raw("", 404), "failed", "HTTP 404"),
    ],
)
def test_anything_but_ok_is_a_failure(slack, post, answer, status, error):
    slack.answers = [answer]
    message = sent(post(slack="C1"))
    assert message.status == status
    assert error in message.error


def test_slack_out_of_reach_is_tried_again(slack, post, settings):
    settings.SLACK_API_URL = f"http://127.0.0.1:{free_port()}/"
    message = sent(post(slack="C1"))
    assert message.status == "pending"
    assert "could not be reached" in message.error


def test_without_a_token_it_says_what_to_set(slack, post, settings):
    settings.SLACK_BOT_TOKEN = ""
    message = sent(post(slack="C1"))
    assert (message.status, slack.posts) == ("failed", [])
    assert "SLACK_BOT_TOKEN" in message.error


def test_long_text_goes_on_where_it_stopped(slack, post):
    slack.answers = [OK, refusal("ratelimited", 429, **{"Retry-After": "30"}), OK, refusal("is_archived")]
    message = sent(post("\n\n".join(PARAGRAPHS), slack="C1", thread="1.1"))
    assert sent(message, after=25).parts_sent == 1
    assert (sent(message, after=31).parts_sent, message.status) == (2, "failed")
    send_again(message, actor=TESTER)
    assert sent(message).status == "sent"
    a, b, c = PARAGRAPHS
    assert slack.texts == [a, b, b, c, c]  # the first b and c were refused
    assert {post["thread_ts"] for post in slack.posts} == {"1.1"}


def test_endless_text_ends_with_a_link(slack, post):
    sent(post("word " * 50_000, slack="C1", link="/runs/1/"))
    assert len(slack.texts) == MAX_POSTS
    assert slack.texts[-1].startswith("The rest is too long for Slack. <http")
