"""The runs that this process is executing: it claims them, keeps their leases alive, and gives them back on a stop."""

import logging
import threading
import time
from uuid import UUID

from django.conf import settings

from apps.background import tasks
from apps.core.db import OUTAGE, going_first, release_connection
from apps.engine import claims, presence
from apps.engine.dispatch import EXECUTE_TASK
from apps.engine.execution import execute
from apps.engine.models import Process
from apps.runs.lease import Lease
from apps.runs.models import Run

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.25


class Runner:
    def __init__(self) -> None:
        self.name = presence.new_name()
        self.threads: int = settings.FLEETDASH_WORKER_THREADS
        self._busy = 0
        self._replaying: set[int] = set()  # the threads that are busy with a replay
        self._leases: set[Lease] = set()
        self._declined: dict[UUID, None] = {}
        self._draining = False
        self._changed = threading.Condition()

    def execute(self, run_id: UUID) -> None:
        """Only a worker with a free thread claims, so no lease ages while it waits for one."""
        with self._changed:
            if self._draining or self._busy >= self.threads:
                self._declined[run_id] = None
                return
            self._busy += 1
        lease = None
        try:
            if lease := claims.claim(run_id, self.name, wants=self._takes):
                with self._changed:
                    lease.draining = self._draining
                    self._leases.add(lease)
                execute(lease)
        finally:
            self._free_thread(lease)

    def _takes(self, run: Run) -> bool:
        """Replays get at most half of the threads. One that is passed over is enqueued again by the scheduler."""
        with self._changed:
            if run.replay_id:
                if len(self._replaying) >= max(1, self.threads // 2):
                    return False
                self._replaying.add(threading.get_ident())
            return not self._draining

    def keep_alive(self, stop: threading.Event) -> None:
        """Runs in a thread of its own until `stop` is set."""
        next_beat = 0.0
        while not stop.is_set():
            try:
                self._drop_lost_leases()
                if time.monotonic() >= next_beat:
                    with going_first():
                        self._beat()
                    next_beat = time.monotonic() + settings.FLEETDASH_LEASE_SECONDS / 4
            except OUTAGE as error:
                logger.warning("The heartbeat waits for the database: %s", error)
            except Exception:
                logger.exception("The heartbeat failed")
            release_connection()
            stop.wait(WATCH_SECONDS)

    def drain(self, grace_seconds: float, tool_grace_seconds: float) -> None:
        """Lets each run finish its step and go back to the queue. What outlasts its grace is handed back as it is.

        Runs in a tool call get longer, and the machine to themselves: a result that is lost becomes a question to a
        person, while a model is simply asked again.
        """
        began = time.monotonic()
        with self._changed:
            self._draining = True
            for lease in self._leases:
                lease.draining = True
        self._hand_back_at(began + grace_seconds, keep_tool_calls=True)
        self._hand_back_at(began + tool_grace_seconds, keep_tool_calls=False)

    def _hand_back_at(self, deadline: float, *, keep_tool_calls: bool) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, max(deadline - time.monotonic(), 0))
        try:
            with going_first():
                claims.hand_back(self.name, keep_tool_calls=keep_tool_calls)
            self._drop_lost_leases()
        except OUTAGE as error:
            logger.warning("No run could be handed back, so their leases will run out: %s", error)
        release_connection()

    def _held(self) -> list[Lease]:
        with self._changed:
            return list(self._leases)

    def _drop_lost_leases(self) -> None:
        if held := self._held():
            ours = claims.still_held(self.name)
            for lease in held:
                if (lease.run.id, lease.attempt) not in ours:
                    lease.abandon()

    def _beat(self) -> None:
        if held := self._held():
            claims.renew(self.name, [lease.run.id for lease in held])
        presence.report(self.name, Process.Kind.WORKER, threads=self.threads, busy=len(held))

    def _free_thread(self, lease: Lease | None) -> None:
        with self._changed:
            self._busy -= 1
            self._replaying.discard(threading.get_ident())
            if lease:
                self._leases.discard(lease)
            waiting = next(iter(self._declined), None)
            if waiting:
                del self._declined[waiting]
            self._changed.notify_all()
        if waiting:
            tasks.enqueue(EXECUTE_TASK, waiting)


runner = Runner()
