"""What a mention or a direct message starts, whichever way Slack brought it."""

import html
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Refused, TooMany
from apps.engine.triggers import start_run
from apps.fleets.fields import DIRECT_MESSAGES
from apps.fleets.models import Role
from apps.fleets.spec import Destination
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.runs.models import Run
from apps.runs.states import Trigger
from apps.slack.models import LastMention

NO_QUESTION = "(You were mentioned, with no question.)"
NO_ROLE_FOR_DIRECT_MESSAGES = "I do not take questions here. Please mention me in a channel that I answer in."

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Timestamp = Annotated[str, StringConstraints(pattern=r"^[0-9.]{1,32}$")]  # an id: as a number it would lose digits

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class Mention(BaseModel):
    type: Literal["app_mention"]
    channel: Id
    ts: Timestamp
    thread_ts: Timestamp | None = None
    user: Id | None = None
    text: Any = ""  # pydantic's str refuses half an emoji
    bot_id: str | None = None
    subtype: str | None = None

    @property
    def thread(self) -> str:
        return self.thread_ts or self.ts

    @property
    def key(self) -> str:
        """The same in a redelivery, and when the message is edited."""
        return f"slack:{self.channel}:{self.ts}"

    @property
    def place(self) -> str:
        """As a trigger names it."""
        return self.channel


class DirectMessage(Mention):
    type: Literal["message"]  # type: ignore[assignment]
    channel_type: Literal["im"]
    subtype: Literal["file_share", "thread_broadcast"] | None = None  # the others are edits, deletions and the like

    @property
    def place(self) -> str:
        return DIRECT_MESSAGES


class Authorization(BaseModel):
    user_id: str | None = None


class Callback(BaseModel):
    type: Literal["event_callback"]
    event: Mention | DirectMessage
    authorizations: list[Authorization] | None = None

    @property
    def own_ids(self) -> set[str]:
        """The app's user. If Slack does not name it, it is the one whom a mention names."""
        named = {authorization.user_id for authorization in self.authorizations or [] if authorization.user_id}
        if named or isinstance(self.event, DirectMessage):
            return named
        return set(re.findall(r"<@(\w+)", str(self.event.text))[:1])


def receive(payload: Any) -> Run | None:
    """Stores whatever the event causes, so that it can be acknowledged afterwards. Other events are passed over."""
    try:
        callback = Callback.model_validate(payload)
    except ValidationError:
        return None
    mention = callback.event
    if mention.bot_id or mention.subtype == "bot_message" or mention.user in callback.own_ids:
        return None
    with write_transaction():
        LastMention.objects.update_or_create(channel=mention.place, defaults={"at": clock.now()})
    role = Role.objects.filter(slack_channels__channel=mention.place).select_related("fleet").first()
    if role:
        return _start(role, mention, question(str(mention.text or ""), callback.own_ids))
    if isinstance(mention, DirectMessage):
        _reply(None, mention, NO_ROLE_FOR_DIRECT_MESSAGES)
    return None


def question(text: str, own_ids: set[str]) -> str:
    """The words as the person typed them: without the app's name, and without Slack's markup."""

    def plain(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target.startswith("@") and target[1:] in own_ids:
            return ""
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        if target.startswith(("@", "#")):
            return target[0] + (label or target[1:])
        return f"{label} ({target})" if label and not target.endswith(label) else target.removeprefix("mailto:")

    return html.unescape(_MARKUP.sub(plain, text)).strip() or NO_QUESTION


def _start(role: Role, mention: Mention, text: str) -> Run | None:
    if queueing.was_enqueued(mention.key):
        return None
    try:
        return start_run(
            role.fleet,
            role.name,
            Trigger.SLACK,
            text,
            actor=Actor(f"Slack user {mention.user or 'unknown'}"),
            # With the role in its name, a thread goes on when its channel passes to another role.
            conversation=f"slack-{role.name}-{mention.channel}-{mention.thread}",
            idempotency_key=mention.key,
            reply_to={
                "slack": mention.channel,
                "trigger": mention.place,
                "thread": mention.thread,
                "user": mention.user,
                "begins_thread": mention.thread_ts is None,
            },
        )
    except Refused as refusal:
        _reply(role, mention, role.fleet.spec.limits.busy_reply if isinstance(refusal, TooMany) else str(refusal))
        return None


def _reply(role: Role | None, mention: Mention, text: str) -> None:
    queueing.enqueue(
        role.fleet if role else None,
        Destination(slack=mention.channel),
        thread=mention.thread,
        subject=f"Reply from {role or 'fleetdash'}",
        text=text,
        purpose=Message.Purpose.REPLY,
        key=mention.key,
    )
