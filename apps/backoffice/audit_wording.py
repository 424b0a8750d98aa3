"""What an entry of the audit log says in words, where it has stored only an id."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Model
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.accounts.models import AuditEntry
from apps.erasure.models import Erasure
from apps.handoffs.models import Handoff
from apps.outbox.models import Message
from apps.runs.models import Run

_UUID = re.compile(r"([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Wording(NamedTuple):
    sentence: str
    url: str = ""  # none once the thing is gone


class _Subject(NamedTuple):
    model: type[Model]
    named_by: str
    page: str


_RUN = _Subject(Run, "role__name", "run")
_HANDOFF = _Subject(Handoff, "contract__name", "handoff")
_MESSAGE = _Subject(Message, "purpose", "deliveries")
_ERASURE = _Subject(Erasure, "status", "erasure")  # never by its text

_SENTENCES = {
    "run.retry": (gettext_noop("Retried the run {name}"), _RUN),
    "run.cancel": (gettext_noop("Cancelled the run {name}"), _RUN),
    "run.rate": (gettext_noop("Rated the run {name}"), _RUN),
    "run.replay": (gettext_noop("Replayed the chain of the run {name}"), _RUN),
    "join.start": (gettext_noop("Started the join {name} without its failed runs"), _RUN),
    "handoff.release": (gettext_noop("Released the hand-off {name}"), _HANDOFF),
    "handoff.deliver_again": (gettext_noop("Delivered the hand-off {name} again"), _HANDOFF),
    "message.send_again": (gettext_noop("Sent the {name} again"), _MESSAGE),
    "erasure.search": (gettext_noop("Searched for a text to erase (erasure {id})"), _ERASURE),
    "erasure.export": (gettext_noop("Exported all that holds a text (erasure {id})"), _ERASURE),
    "erasure.erase": (gettext_noop("Asked to erase a text (erasure {id})"), _ERASURE),
}


def of(entries: Sequence[AuditEntry]) -> dict[int, Wording]:
    """By the entry's key, with one query for each kind of subject. It leaves out those that are words already."""
    by_id = [entry for entry in entries if entry.action in _SENTENCES and _UUID.fullmatch(entry.subject)]
    names: dict[str, str] = {}
    for kind in {_SENTENCES[entry.action][1] for entry in by_id}:
        rows = kind.model._default_manager.filter(pk__in=[entry.subject for entry in by_id])
        names |= {str(pk): name for pk, name in rows.values_list("pk", kind.named_by)}
    worded = {entry.pk: _wording(entry, names.get(entry.subject)) for entry in by_id}
    for entry in entries:
        if entry.action == "trace.delete" and entry.subject:
            worded[entry.pk] = Wording(_("Deleted the trace {id} with its runs").format(id=entry.subject[:8]))
    return worded


def with_short_ids(text: str) -> str:
    """As the pages show them."""
    return _UUID.sub(r"\1", text)


def _wording(entry: AuditEntry, name: str | None) -> Wording:
    (words, kind), short_id = _SENTENCES[entry.action], entry.subject[:8]
    unnamed = _("message") if kind == _MESSAGE else ""
    sentence = _(words).format(name=f"{name or unnamed} {short_id}".strip(), id=short_id)
    if name is None:
        return Wording(sentence)
    arguments = {_RUN: [entry.subject], _MESSAGE: [entry.fleet]}.get(kind, [entry.fleet, entry.subject])
    return Wording(sentence, reverse(f"dashboard:{kind.page}", args=arguments))
