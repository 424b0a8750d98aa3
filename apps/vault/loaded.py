"""Connections and fleets' secrets, as this process last read them.

They are needed in threads that have no database, and masking must know them all. A serving process refreshes them every
second, and so does whatever is about to send one.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from apps.core.errors import Conflict
from apps.core.text import digest
from apps.privacy import secrets
from apps.vault import keys, store
from apps.vault.models import Entry

PREFIX = "loaded/"
VALUES_KEPT = 4  # a service may still echo one that was replaced


class Outdated(Conflict):
    def __init__(self) -> None:
        super().__init__(_("This has been changed since you opened the page, so nothing was done. Look at it again."))


@dataclass(frozen=True)
class Value:
    label: str
    set_at: datetime
    set_by: str
    texts: tuple[str, ...] = field(repr=False)  # the newest first; none if no key opens it

    @property
    def problem(self) -> str:
        return "" if self.texts else str(store.Unreadable(self.label))

    def read(self) -> str:
        if not self.texts:
            raise store.Unreadable(self.label)
        return self.texts[0]


@dataclass(frozen=True)
class _Snapshot:
    source: object = None
    values: Mapping[str, Value] = field(default_factory=dict)


_snapshot = _Snapshot()


def current() -> Mapping[str, Value]:
    return _snapshot.values


def refresh() -> Mapping[str, Value]:
    """One query. Nothing is decrypted unless a row or a key has changed."""
    global _snapshot
    entries, snapshot = Entry.objects.filter(name__startswith=PREFIX).order_by("name"), _snapshot
    tokens = list(entries.values_list("token", flat=True))
    source = (tokens, keys.current()) if tokens else None
    if source != snapshot.source:
        snapshot = _snapshot = _Snapshot(source, {entry.name.removeprefix(PREFIX): _open(entry) for entry in entries})
    return snapshot.values


def put(name: str, text: str, *, label: str, by: str) -> None:
    """The last part of the name is what the value is masked as."""
    earlier = refresh().get(name)
    texts = list(dict.fromkeys([text, *(earlier.texts if earlier else ())]))[:VALUES_KEPT]
    store.put(PREFIX + name, json.dumps(texts), label=label, by=by)
    refresh()


def delete(*names: str) -> bool:
    existed = store.delete(*(PREFIX + name for name in names))
    refresh()
    return existed


def version(*values: Value | None) -> str:
    """For a form to carry, so that an older page cannot undo a newer change."""
    return digest([value.set_at.isoformat() if value else "" for value in values])


def require_version(seen: str, *names: str) -> None:
    if seen != version(*map(refresh().get, names)):
        raise Outdated


def _open(entry: Entry) -> Value:
    try:
        texts = tuple(json.loads(store.read(entry)))
    except store.Unreadable:
        texts = ()
    secrets.hide_stored(entry.name, entry.name.rpartition("/")[2], texts)
    return Value(entry.label, entry.set_at, entry.set_by, texts)
