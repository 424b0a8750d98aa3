"""A worker's right to advance one run.

While a lease is held, everything between two waits is one transaction, under the fleet's lock and fenced by the
run's attempt: a worker that was presumed dead, or whose run was cancelled, can change nothing. Whatever may block
runs in a thread with no database access, and starts only after the record of it has been committed.
"""

import contextvars
import functools
import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

from apps.background import calls
from apps.core import clock, rows
from apps.core.db import going_first, release_connection
from apps.fleets.models import Fleet
from apps.runs.locking import locked_fleet
from apps.runs.models import Run

T = TypeVar("T")

MAX_PARALLEL_CALLS = 32  # of one run; the rest wait


class Interruption(Exception):
    """The run cannot go on under this lease."""


class LeaseLost(Interruption):
    """The run was cancelled, taken over, handed back or deleted."""


class OutOfTime(Interruption):
    """The run's deadline has passed."""


class Lease:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.attempt = run.attempt
        self.secrets = run.fleet.load_secrets()
        self.draining = False  # the worker is stopping: finish this step and give the run back
        self.abandoned = threading.Event()  # tells calls in flight that nobody waits for them
        self._wakeup = threading.Event()
        self._transaction = ExitStack()
        # Calls outlive a transaction that fails, so that a database outage repeats none of them.
        self._planned: dict[Hashable, Callable[[], Any]] = {}
        self._started: dict[Hashable, Future[Any]] = {}
        self._taken: set[Hashable] = set()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._taken.clear()
        with self._transaction:
            self._begin()
            yield

    def abandon(self) -> None:
        """Ends any wait at once. Safe to call from any thread."""
        self.abandoned.set()
        self._wakeup.set()

    @property
    def seconds_left(self) -> float:
        if self.run.deadline:
            return (self.run.deadline - clock.now()).total_seconds()
        return self.run.time_left.total_seconds() if self.run.time_left else 0

    def check_deadline(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfTime

    def plan(self, key: Hashable, call: Callable[[], Any]) -> None:
        """Notes a blocking call. It starts when it is first waited for."""
        if key not in self._started:
            self._planned[key] = call

    def knows(self, key: Hashable) -> bool:
        return key in self._planned or key in self._started

    def commit_and_wait(self, keys: Collection[Hashable], *, urgent: bool = False) -> list[Any]:
        """Commits, waits until one of these calls is done, and begins again. Returns the keys that are done.

        A worker that is stopping records `urgent` results before all others.
        """
        self._transaction.close()
        release_connection()
        while self._taken:
            del self._started[self._taken.pop()]
        while True:
            self._wakeup.clear()
            self._start(keys)
            if self._done(keys) or self.abandoned.is_set() or self.seconds_left <= 0:
                break
            self._wakeup.wait(min(self.seconds_left, 1))
        with going_first() if urgent and self.draining else nullcontext():
            self._begin()
        if done := self._done(keys):
            return done
        if self.abandoned.is_set():
            raise LeaseLost
        self.check_deadline()
        return self.commit_and_wait(keys, urgent=urgent)  # its clock stood still meanwhile

    def take(self, key: Hashable) -> Any:
        """The result of a call that is done; raises what it raised."""
        self._taken.add(key)
        return self._started[key].result()

    def commit_and_call(self, key: Hashable, call: Callable[[], T]) -> T:
        self.plan(key, call)
        self.commit_and_wait([key])
        return self.take(key)

    def _begin(self) -> None:
        run = self.run
        try:
            run.fleet = self._transaction.enter_context(locked_fleet(run.fleet, for_a_step=True))
        except Fleet.DoesNotExist:
            raise LeaseLost from None
        still_ours = "SELECT 1 FROM runs_run WHERE id = %s AND attempt = %s AND status = 'running'"
        if not rows.first(still_ours, run.id.hex, self.attempt):
            raise LeaseLost
        if run.role_version.spec.delegates:  # a sub-agent that asks a person stops its callers' clocks
            run.refresh_from_db(fields=["deadline", "time_left"])

    def _done(self, keys: Collection[Hashable]) -> list[Hashable]:
        return [key for key in keys if key in self._started and self._started[key].done()]

    def _start(self, keys: Collection[Hashable]) -> None:
        room = MAX_PARALLEL_CALLS - sum(key in self._started and not self._started[key].done() for key in keys)
        for key in [key for key in keys if key in self._planned][:room]:
            in_context = functools.partial(contextvars.copy_context().run, self._planned.pop(key))
            self._started[key] = calls.start(in_context)
            self._started[key].add_done_callback(lambda _: self._wakeup.set())
