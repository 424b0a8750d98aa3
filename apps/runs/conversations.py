"""Naming, forking and restarting conversations."""

import re
from itertools import chain, count
from textwrap import shorten

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid, NotFound
from apps.core.text import storable
from apps.fleets.models import Fleet, Role
from apps.runs.locking import locked_fleet
from apps.runs.models import Conversation, Run, Step
from apps.runs.transcript import RESTART

MAX_NAME_LENGTH = 200
_NUMBERED = re.compile(r" \(\d+\)$")


def find(fleet: Fleet, name: str) -> Conversation:
    try:
        return fleet.conversations.get(name=storable(name))
    except Conversation.DoesNotExist:
        raise NotFound(f"{fleet} has no conversation {name!r}.") from None


def get_or_create(fleet: Fleet, role: Role, name: str) -> Conversation:
    conversation, _ = fleet.conversations.get_or_create(name=_checked(name), defaults={"role": role})
    if conversation.role_id != role.id:
        # Its history holds what that role read, which this one may have no grant for.
        raise Conflict(f"The conversation {name!r} is with {conversation.role}. Choose another name for {role}.")
    return conversation


def unused_name(fleet: Fleet, text: str) -> str:
    """A name made from a first message or another name, numbered if it is taken."""
    stem = _NUMBERED.sub("", shorten(storable(text[:1000]), 70, placeholder="")) or "Conversation"
    taken = set(fleet.conversations.filter(name__startswith=stem).values_list("name", flat=True))
    return next(name for name in chain([stem], (f"{stem} ({n})" for n in count(2))) if name not in taken)


def fork(source: Conversation, name: str, *, actor: Actor, turn: int | None = None) -> Conversation:
    """A copy of the finished turns, or of the first `turn` of them. The source is untouched."""
    return _branch(source, name, actor, turn=turn, restart=False)


def restart(source: Conversation, name: str, *, actor: Actor) -> Conversation:
    """A fresh conversation. Its first run has the model summarise the source, and starts from that."""
    return _branch(source, name, actor, turn=None, restart=True)


def _branch(source: Conversation, name: str, actor: Actor, *, turn: int | None, restart: bool) -> Conversation:
    name = _checked(name)
    with locked_fleet(source.fleet) as fleet:
        if fleet.conversations.filter(name=name).exists():
            raise Conflict(f"{fleet} already has a conversation {name!r}.")
        finished = source.runs.filter(ended_at__isnull=False).order_by("conversation_turn")
        run_ids = [*source.inherited_run_ids, *map(str, finished.values_list("id", flat=True))]
        if turn is not None and not 1 <= turn <= len(run_ids):
            raise Invalid(f"turn is {turn}, but {source.name!r} has {len(run_ids)} finished turns.")
        run_ids = run_ids[:turn]
        if Run.objects.filter(id__in=run_ids[-1:], payloads_expired=True).exists():
            raise Conflict(f"The messages of {source.name!r} have expired, so there is nothing to go on from.")
        own = run_ids[len(source.inherited_run_ids) :]
        summarised = Step.objects.filter(run_id__in=own, kind=Step.Kind.SUMMARY, tag=RESTART).exists()
        after_the_restart = turn is None or bool(own)
        branch = fleet.conversations.create(
            role_id=source.role_id,
            name=name,
            source=source,
            inherited_run_ids=run_ids,
            restarted=restart or (source.restarted and after_the_restart and not summarised),
        )
        action = "conversation.restart" if restart else "conversation.fork"
        audit.record(actor, action, fleet=fleet.slug, subject=name, before=source.name)
    return branch


def _checked(name: str) -> str:
    name = storable(name).strip()
    if not name or len(name) > MAX_NAME_LENGTH:
        raise Invalid(f"A conversation's name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name
