"""A command's wait for its replays. Where no worker is running, as in CI, it executes replays, and nothing else."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from django.conf import settings
from django.core.management import CommandError
from django.db.models import Q

from apps.accounts.audit import COMMAND_LINE
from apps.core.db import release_connection
from apps.engine import admission, claims, presence, sweeps
from apps.engine.execution import execute
from apps.engine.models import Process
from apps.evals import judging
from apps.followup import ended_runs
from apps.replay import replays
from apps.runs.lease import Lease
from apps.runs.models import Replay, Run
from apps.worker import components

POLL_SECONDS = 0.1


class Attendant:
    def __init__(self, waited_for: Collection[Replay]) -> None:
        self.name, self.replays = presence.new_name(), waited_for
        self._ours = Q(replay__in=waited_for)
        self._pool = ThreadPoolExecutor(admission.MAX_REPLAYED_RUNS + judging.THREADS, "replay")
        self._leases: dict[Lease, Future[None]] = {}
        self._judging: dict[int, Future[None]] = {}
        self._next_beat = 0.0

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        try:
            while not is_done():
                self._keep_leases()
                if not Process.objects.has_worker():
                    self._work()
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            for replay in self.replays:  # or they would spend on, now or when a worker starts
                replays.stop(replay, actor=COMMAND_LINE)
            raise CommandError("Stopped.") from None
        finally:
            claims.hand_back(self.name, keep_tool_calls=False)
            for lease in self._leases:
                lease.abandon()
            self._pool.shutdown(wait=False, cancel_futures=True)

    def _work(self) -> None:
        components.warm_up()
        for sweep in (sweeps.expire_leases, sweeps.time_out_runs, sweeps.wake_waiting_runs):
            # With those of a command that was killed, which would hold the replays' slots for ever.
            sweep(Q(replay__isnull=False))
        for fleet in {replay.fleet for replay in self.replays}:
            for slot in admission.admitted_replays(fleet):
                if lease := claims.claim(slot.run_id, self.name):
                    self._leases[lease] = self._in_a_thread(partial(execute, lease))
        ended = Run.objects.filter(self._ours, followed_up=False, ended_at__isnull=False)
        for run_id in ended.values_list("id", flat=True):
            ended_runs.follow_up(run_id)
        self._judging = {pk: future for pk, future in self._judging.items() if _is_under_way(future)}
        due = judging.due().filter(run__replay__in=self.replays).exclude(pk__in=self._judging)
        for grade in due[: judging.THREADS - len(self._judging)]:
            self._judging[grade.pk] = self._in_a_thread(partial(judging.judge, grade))

    def _keep_leases(self) -> None:
        self._leases = {lease: future for lease, future in self._leases.items() if _is_under_way(future)}
        if not self._leases or time.monotonic() < self._next_beat:
            return
        claims.renew(self.name, [lease.run.id for lease in self._leases])
        held = claims.still_held(self.name)
        for lease in self._leases:
            if (lease.run.id, lease.attempt) not in held:
                lease.abandon()
        self._next_beat = time.monotonic() + settings.FLEETDASH_LEASE_SECONDS / 4

    def _in_a_thread(self, work: Callable[[], None]) -> Future[None]:
        def work_and_release() -> None:
            try:
                work()
            finally:
                release_connection()

        return self._pool.submit(work_and_release)


def _is_under_way(future: Future[None]) -> bool:
    """Raises what the work raised."""
    if future.done():
        future.result()
    return not future.done()
