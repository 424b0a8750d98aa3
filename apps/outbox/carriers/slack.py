"""Slack's Web API. A long message is several posts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

from django.conf import settings

from apps.outbox import mrkdwn
from apps.outbox.carriers.base import TIMEOUT_SECONDS, Part, Undelivered, is_retryable, retry_after
from apps.outbox.models import Message
from apps.vault.connections import Setting
from apps.vault.store import Unreadable

if TYPE_CHECKING:
    from slack_sdk import WebClient
    from slack_sdk.web import SlackResponse

MAX_POSTS = 50

_RETRYABLE = {"fatal_error", "internal_error", "rate_limited", "ratelimited", "request_timeout", "service_unavailable"}
_REMEDIES = {
    "account_inactive": "Install the Slack app again, and set its new token under Connections.",
    "channel_not_found": "Check the channel's ID, and invite the app to the channel.",
    "invalid_auth": "Check the token under Connections.",
    "is_archived": "The channel is archived.",
    "missing_scope": "Give the app the scopes in the manifest, and install it again.",
    "not_in_channel": "Invite the app to the channel.",
    "token_revoked": "Install the Slack app again, and set its new token under Connections.",
}


def client(timeout: int = TIMEOUT_SECONDS, token: str | None = None) -> "WebClient":
    from slack_sdk import WebClient

    token = Setting.SLACK_BOT_TOKEN.read() if token is None else token
    # The SDK's own retry after a lost connection could post twice, unseen.
    return WebClient(token, base_url=settings.SLACK_API_URL, timeout=timeout, retry_handlers=[])


@contextmanager
def explained() -> Iterator[None]:
    """Turns whatever a call to Slack raises into `Undelivered`."""
    from slack_sdk import errors

    try:
        yield
    except errors.SlackApiError as error:
        raise _refusal(error.response) from None
    except Unreadable as error:
        raise Undelivered(str(error), permanent=True) from None
    except (OSError, HTTPException) as error:
        raise Undelivered(f"Slack could not be reached: {getattr(error, 'reason', error)}.") from None
    except (ValueError, AttributeError):
        raise Undelivered("Slack's answer could not be read. Check the token and SLACK_API_URL.") from None


def parts(message: Message) -> list[Part]:
    if not Setting.SLACK_BOT_TOKEN.is_set:
        raise Undelivered(
            "Slack is not set up. An administrator does that under Connections, or with SLACK_BOT_TOKEN. "
            "Then send this again.",
            permanent=True,
        )
    if message.buttons or message.post:
        return [partial(_post_in_blocks, message)]
    if message.only_for:
        return [partial(_post_ephemeral, message, text) for text in _posts(message)]
    return [partial(_post, message.address, message.thread, text) for text in _posts(message)]


def _posts(message: Message, limit: int = mrkdwn.MAX_POST_LENGTH) -> list[str]:
    heading = f"*{mrkdwn.escape(message.subject)}*" if message.subject and not message.thread else ""
    link = mrkdwn.link(message.link, "Open in fleetdash") if message.link else ""
    posts = mrkdwn.split("\n\n".join(filter(None, [heading, mrkdwn.from_markdown(message.markdown), link])), limit)
    if len(posts) > MAX_POSTS:
        return [*posts[: MAX_POSTS - 1], f"The rest is too long for Slack. {link}".strip()]
    return posts or [mrkdwn.escape(message.text.strip()[:500]) or "(no text)"]


def _post(channel: str, thread: str, text: str) -> None:
    with explained():
        # No previews: Slack would fetch whatever address a model wrote.
        client().chat_postMessage(
            channel=channel, thread_ts=thread or None, text=text, unfurl_links=False, unfurl_media=False
        )


def _post_in_blocks(message: Message) -> dict[str, str] | None:
    """One post with its buttons, or new words in place of such a post. Gives the place of a new one."""
    texts = _posts(message, mrkdwn.MAX_SECTION_LENGTH)
    # Unless it is verbatim, Slack makes a mention of any "@here" that a model wrote.
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in texts
    ]
    if message.buttons:
        blocks.append({"type": "actions", "elements": message.buttons})
    with explained():
        if message.post:
            client().chat_update(channel=message.post["channel"], ts=message.post["ts"], text=texts[0], blocks=blocks)
            return None
        answer = client().chat_postMessage(
            channel=message.address, text=texts[0], blocks=blocks, unfurl_links=False, unfurl_media=False
        )
    if not answer.get("ts"):
        return None
    return {"channel": answer.get("channel", message.address), "ts": answer["ts"]}


def _post_ephemeral(message: Message, text: str) -> None:
    with explained():
        client().chat_postEphemeral(
            channel=message.address, user=message.only_for, thread_ts=message.thread or None, text=text
        )


def _refusal(response: "SlackResponse") -> Undelivered:
    headers = {name.lower(): value for name, value in response.headers.items()}
    wait = retry_after(str(headers.get("retry-after", "")))
    code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
    if not code.isidentifier():  # not Slack's own answer: a proxy's, perhaps
        permanent = response.status_code != 200 and not is_retryable(response.status_code)
        return Undelivered(
            f"Slack answered HTTP {response.status_code} without ok.", permanent=permanent, retry_after=wait
        )
    retryable = code in _RETRYABLE or is_retryable(response.status_code)
    reason = f"Slack answered {code}. {_REMEDIES.get(code, '')}".strip()
    return Undelivered(reason, permanent=not retryable, retry_after=wait)
