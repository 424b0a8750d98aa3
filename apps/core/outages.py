"""Why the database cannot be used, in words that a caller may see."""

import shutil
import sqlite3
import time
from pathlib import Path

from django.db import connection

DISK_FULL = "The database's disk is full, so nothing can be saved until there is room."
UNREACHABLE = "The database cannot be reached."

LEAST_FREE_BYTES = 1024 * 1024
REMEMBER_SECONDS = 30
_POSTGRES_DISK_FULL = "53100"

_full_until = 0.0


def explain(error: BaseException) -> str:
    """Notes a full disk too, since PostgreSQL's can be seen only by a write that it refuses."""
    global _full_until
    if _says_disk_full(error):
        _full_until = time.monotonic() + REMEMBER_SECONDS
        return DISK_FULL
    return DISK_FULL if _sqlite_has_no_room() else UNREACHABLE


def disk_is_full() -> bool:
    return time.monotonic() < _full_until or _sqlite_has_no_room()


def _says_disk_full(error: BaseException | None) -> bool:
    while error:  # the driver's error lies under Django's, and under that of a rollback which failed too
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return True
        if getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL:
            return True
        error = error.__cause__ or error.__context__
    return False


def _sqlite_has_no_room() -> bool:
    if connection.vendor != "sqlite":
        return False
    folder = Path(connection.settings_dict["NAME"]).parent
    return folder.is_dir() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES
