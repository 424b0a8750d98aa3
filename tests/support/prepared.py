"""Folders that are costly to fill. One process fills each, and tests work on copies."""

import fcntl
import hashlib
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from tests.support.product import Product

ROOT = Path(__file__).parents[2]


def filled_once(folder, fill):
    """Whichever worker comes first calls `fill(folder)`, and the others wait for it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


def copy_database(to):
    """An empty SQLite database, as `fleetdash migrate` leaves it."""
    shutil.copy(_databases() / "empty.sqlite3", to)


def install(product, folder=None):
    """Spares a product its first migration, and signs its API client in."""
    folder = folder or product.home
    folder.mkdir(exist_ok=True)
    shutil.copy(_databases() / "with-token.sqlite3", folder / "db.sqlite3")
    product.use_token((_databases() / "token").read_text())
    return product


@cache
def _databases():
    """Kept between runs, until a migration, the form of tokens or a pinned dependency changes."""
    sources = [ROOT / "constraints.txt", ROOT / "apps/fleets/tokens.py", *sorted(ROOT.glob("apps/*/migrations/*.py"))]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    return filled_once(ROOT / ".pytest_cache/databases" / version, _migrate)


def _migrate(folder):
    with closing(Product(folder)) as product:
        done = product.command("migrate")
        assert done.returncode == 0, done.stderr
        _copy(folder / "db.sqlite3", folder / "empty.sqlite3")
        (folder / "token").write_text(product.create_token())
        _copy(folder / "db.sqlite3", folder / "with-token.sqlite3")


def _copy(source, target):
    """Through SQLite, since the newest pages may still be in the write-ahead log."""
    with closing(sqlite3.connect(source)) as database, closing(sqlite3.connect(target)) as copy:
        database.backup(copy)
