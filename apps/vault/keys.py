"""The encryption keys: those in FLEETDASH_ENCRYPTION_KEY, then those in a file of the data folder.

The first one encrypts, and any of them may decrypt.
"""

import os
import secrets
from base64 import urlsafe_b64encode
from functools import lru_cache
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from django.conf import settings
from django.utils.translation import gettext as _

from apps.core.errors import Refused
from apps.core.files import create_once, private_file

VARIABLE = "FLEETDASH_ENCRYPTION_KEY"
SHORTEST_GOOD = 32


def file() -> Path:
    return settings.FLEETDASH_HOME / "encryption-key"


def in_environment() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def current() -> tuple[str, ...]:
    """Read anew each time, so that a key that is put back or rotated needs no restart."""
    try:
        return (*in_environment(), *_in_file())
    except OSError:
        return tuple(in_environment())


def for_writing() -> tuple[str, ...]:
    """Makes the file if there is no key at all."""
    if not current():
        try:
            create_once(file(), _new_line())
        except OSError as error:
            raise _unwritable(error) from error
    if keys := current():
        return keys
    text = _("%(file)s is empty or cannot be read. Put the encryption key back, or delete the file to get a new one.")
    raise Refused(text % {"file": file()})


def add_to_file() -> None:
    """A new first key. The others stay, since earlier backups need them."""
    try:
        lines = [_new_line(), *(f"{key}\n" for key in _in_file())]
        with private_file(file()) as draft:
            draft.write("".join(lines).encode())
    except OSError as error:
        raise _unwritable(error) from error


def cipher(keys: tuple[str, ...]) -> MultiFernet:
    return MultiFernet(map(_fernet, keys))


def _in_file() -> list[str]:
    try:
        return file().read_text(errors="replace").split()
    except FileNotFoundError:
        return []


def _new_line() -> str:
    return f"{secrets.token_hex(32)}\n"


def _unwritable(error: OSError) -> Refused:
    text = _("The encryption key cannot be written to %(file)s: %(reason)s. Set FLEETDASH_ENCRYPTION_KEY instead.")
    return Refused(text % {"file": file(), "reason": error.strerror})


@lru_cache(maxsize=16)
def _fernet(key: str) -> Fernet:
    """Any text will do as a key, so it is stretched like a password."""
    stretched = Scrypt(salt=b"fleetdash vault", length=32, n=2**14, r=8, p=1).derive(os.fsencode(key))
    return Fernet(urlsafe_b64encode(stretched))
