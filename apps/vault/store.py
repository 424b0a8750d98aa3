"""Secret values by name. `fleetdash rekey` and `fleetdash doctor` cover everything that is stored here."""

import uuid
from functools import lru_cache

from cryptography.fernet import InvalidToken
from django.utils.translation import gettext as _

from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Conflict
from apps.vault import keys
from apps.vault.models import Entry


class Unreadable(Conflict):
    """The value is there, but no key of this process opens it."""

    def __init__(self, label: str) -> None:
        if keys.current():
            text = _("%(label)s was stored under another encryption key. Put that key back, or set the value again.")
        else:
            text = _("%(label)s cannot be read, as the encryption key is missing. Put it back, or set the value again.")
        super().__init__(text % {"label": label})


def put(name: str, value: str, *, label: str, by: str = "") -> None:
    """`label` begins a sentence, as in "The OpenID client secret"."""
    token = keys.cipher(keys.for_writing()).encrypt(value.encode()).decode()
    with write_transaction():
        Entry.objects.update_or_create(
            name=name, defaults={"token": token, "label": label, "set_at": clock.now(), "set_by": by}
        )


def get(name: str) -> str | None:
    """None if it was never set. Raises `Unreadable`."""
    entry = Entry.objects.filter(name=name).first()
    return read(entry) if entry else None


def delete(*names: str) -> bool:
    with write_transaction():
        return Entry.objects.filter(name__in=names).delete()[0] > 0


def encrypt(value: str, *, label: str) -> str:
    """For a library that keeps the result in a row of its own, which must `delete` it when that row goes.

    The result is only a new name, so that rotation need not know such rows.
    """
    put(name := f"unnamed/{uuid.uuid4()}", value, label=label)
    return name


def decrypt(name: str) -> str:
    """The value that `encrypt` was given. Raises `Unreadable`."""
    return read(Entry.objects.get(name=name))


def read(entry: Entry) -> str:
    value = _decrypt(entry.token, keys.current())
    if value is None:
        raise Unreadable(entry.label)
    return value


def unreadable() -> list[Entry]:
    current = keys.current()
    return [entry for entry in Entry.objects.order_by("label") if _decrypt(entry.token, current) is None]


def encrypt_again() -> int:
    """Under the first key. Returns how many; one that cannot be read stays as it is."""
    current, count = keys.for_writing(), 0
    for entry in Entry.objects.all():
        if _decrypt(entry.token, current) is not None:
            token = keys.cipher(current).rotate(entry.token).decode()
            with write_transaction():  # a value that was replaced meanwhile has the new key already
                count += Entry.objects.filter(name=entry.name, token=entry.token).update(token=token)
    return count


@lru_cache(maxsize=4096)
def _decrypt(token: str, current: tuple[str, ...]) -> str | None:
    try:
        return keys.cipher(current).decrypt(token).decode() if current else None
    except InvalidToken:
        return None
