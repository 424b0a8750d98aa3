"""Transactions and connections, for code that runs in many threads."""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar

from django.db import InterfaceError, OperationalError, connection, transaction

OUTAGE = (OperationalError, InterfaceError)

_MILLISECONDS_FOR_READERS = 200
_TRIES_TO_EMPTY = 5

_thread_locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
_lines: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)  # held by whoever is next for the lock
_going_first = ContextVar("going_first", default=False)


@contextmanager
def write_transaction(contending_for: Hashable = None) -> Iterator[None]:
    """`atomic()`, with this process's writers waiting in line before they reach the database.

    Waiting there is worse: SQLite sleeps between its tries, and PostgreSQL ties up a pooled connection.
    """
    if connection.in_atomic_block:
        with transaction.atomic():
            yield
        return
    key = "sqlite" if connection.vendor == "sqlite" else contending_for
    with nullcontext() if key is None else thread_lock(key), transaction.atomic():
        yield


@contextmanager
def thread_lock(key: Hashable) -> Iterator[None]:
    """Lets this process's threads through one at a time, for each key."""
    lock = _thread_locks[key]
    if _going_first.get():
        _wait_for(lock)
    else:
        _wait_for(line := _lines[key])
        try:
            _wait_for(lock)
        finally:
            line.release()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def going_first() -> Iterator[None]:
    """For a short write that must not wait behind all the threads in line."""
    token = _going_first.set(True)
    try:
        yield
    finally:
        _going_first.reset(token)


def _wait_for(lock: threading.Lock) -> None:
    if not lock.acquire(blocking=False):
        release_connection()  # or those in line could hold the whole pool, and leave none for the one at the front
        lock.acquire()


def release_connection() -> None:
    """Returns this thread's connection to the pool, before a wait. SQLite's is its own, and stays open."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        with suppress(*OUTAGE):
            connection.close()


def checkpoint() -> None:
    """Copies SQLite's log into the database beside the writers, who would otherwise stop to do it in a commit."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")


def empty_log() -> None:
    """SQLite's log holds pages as they were. Writers wait while it is emptied, so a long reader is not waited for."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    checkpoint()
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {_MILLISECONDS_FOR_READERS}")
        try:
            for _ in range(_TRIES_TO_EMPTY):
                (is_busy, *_) = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not is_busy:
                    return
                time.sleep(_MILLISECONDS_FOR_READERS / 1000)
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
