"""The demo's past. The clock is set back, and the real scheduler, worker and tools live through each episode."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from apps.accounts.audit import Actor
from apps.background.batches import each
from apps.core import clock, cron
from apps.core.errors import Refused
from apps.core.text import digest
from apps.demo import elsewhere, samples
from apps.demo.samples import LEADS, RESEARCH, RESPONDER, SUPPORT, WATCHLIST
from apps.demo.world import state
from apps.demo.world.competitors import QUIET_WEEK
from apps.demo.world.state import WEEK
from apps.diagnosis import verdicts
from apps.engine import presence
from apps.engine.models import Process
from apps.engine.triggers import start_run
from apps.evals.models import Grade
from apps.fleets.models import Fleet
from apps.observed.models import PendingTrace
from apps.runs.models import Run
from apps.runs.states import Status, Trigger
from apps.traces.models import ChangedTraces
from apps.worker.runner import runner
from apps.worker.scheduler import PERIODIC_JOBS

WEEKS = 5  # the first only saves baselines, and QUIET_WEEK is the bad one
PATIENCE_SECONDS = 120

_LOOKS_PER_SECOND = 10
_ZONE = ZoneInfo("Europe/Berlin")
_SCAN_TIME = "0 9 * * MON"
_WEEK_BEGINS_BEFORE_SCAN = timedelta(hours=9)
_REFUND_OF_900 = (
    "We were charged for a year of the Business plan that we had cancelled. Please refund the 900 euros. "
    "Order A-1042, accounts@larkspur.example, postcode 10115."
)

Episode = tuple[datetime, Callable[[], None]]


def begin(*, weeks_ago: int) -> None:
    """Founds the world, so many weeks before the last Monday whose briefing is due by now."""
    if not state.exists():
        monday = cron.previous_tick(_SCAN_TIME, _ZONE, clock.now() - timedelta(hours=2))
        state.found(monday - weeks_ago * WEEK - _WEEK_BEGINS_BEFORE_SCAN)


def is_lived() -> bool:
    return state.read().episodes_lived >= len(list(_episodes()))


def live_through(stop: threading.Event) -> None:
    """Needs a worker and no scheduler. It stops between two episodes, and the next start goes on from there."""
    _wait_until(Process.objects.alive(Process.Kind.WORKER).filter(name=runner.name).exists)
    for moment, happen in list(_episodes())[state.read().episodes_lived :]:
        if stop.is_set():
            break
        with clock.travel(moment):
            _report_worker()
            happen()
            _run_periodic_jobs()
            _wait_until(_is_quiet, meanwhile=_run_periodic_jobs)
            _run_periodic_jobs()  # for what the last runs made due
        with state.change() as world:
            world.episodes_lived += 1
    _report_worker()


def _episodes() -> Iterator[Episode]:
    founded = state.read().founded
    mondays = [cron.next_tick(_SCAN_TIME, _ZONE, founded + week * WEEK) for week in range(WEEKS)]
    hour, day = timedelta(hours=1), timedelta(days=1)
    yield founded + 8 * hour, samples.install
    for week, monday in enumerate(mondays):
        yield monday, partial(_set_outage, week == QUIET_WEEK)  # the scheduler starts the scan
        if week == 1:
            yield monday + 2 * hour, _ask("What exactly changed in Acme's pricing?")
            yield monday + 2 * day, _write_in("How do I export a project as CSV?")
        if week == 2:
            yield monday + day, _ask("What did Cirrus release?")
            both = "We were charged twice for order A-1017, please refund it. Also, the API gives us error 429."
            yield monday + 3 * day, _write_in(f"{both} office@tidewater.example, postcode 20457.")
        if week == QUIET_WEEK:
            question = "What is known about pricing, adoption and churn in planning software?"
            yield monday + 2 * day, partial(_start, RESEARCH, "research-coordinator", question)
    yield mondays[-1] + hour, _ask("What exactly changed in Bolt's pricing?", conversation="Bolt's pricing")
    yield clock.now() - timedelta(minutes=20), _write_in(_REFUND_OF_900)
    yield clock.now() - timedelta(minutes=10), _enrich_leads
    yield clock.now() - timedelta(minutes=5), elsewhere.send_its_weeks


def _enrich_leads() -> None:
    samples.install()  # a folder from an earlier release has lived through the rest without this fleet
    _start(LEADS, *samples.FIRST_RUNS[LEADS])


def _set_outage(outage: bool) -> None:
    with state.change() as world:
        world.outage = outage


def _ask(question: str, conversation: str | None = None) -> Callable[[], None]:
    return partial(_start, WATCHLIST, RESPONDER, question, conversation)


def _write_in(message: str) -> Callable[[], None]:
    return partial(_start, SUPPORT, "support-router", message)


def _start(slug: str, role: str, text: str, conversation: str | None = None) -> None:
    fleet, actor = Fleet.objects.get(slug=slug), Actor.of(samples.owner())
    trigger = Trigger.CHAT if conversation else Trigger.MANUAL
    start_run(fleet, role, trigger, text, actor=actor, conversation=conversation, idempotency_key=digest(text))


def _report_worker() -> None:
    """Its heartbeat keeps real time, so after each jump it would seem long dead."""
    presence.report(runner.name, Process.Kind.WORKER, threads=runner.threads)


def _run_periodic_jobs() -> None:
    """Nobody reads a page meanwhile, and each jump in time would have every verdict stored again."""
    each([job for job in PERIODIC_JOBS if job is not verdicts.store_changed], lambda job: job())


def _is_quiet() -> bool:
    """Whether all work is over, or waits for a person."""
    open_runs = Run.objects.filter(followed_up=False).exclude(status=Status.WAITING)
    # In the order in which the work moves, so that none is missed between two of them.
    waiting = (ChangedTraces.objects.all(), PendingTrace.objects.all(), open_runs)
    return not any(rows.exists() for rows in (*waiting, Grade.objects.filter(status=Grade.Status.PENDING)))


def _wait_until(done: Callable[[], bool], meanwhile: Callable[[], None] = lambda: None) -> None:
    for look in range(1, PATIENCE_SECONDS * _LOOKS_PER_SECOND):
        if done():
            return
        if look % _LOOKS_PER_SECOND == 0:
            meanwhile()
        time.sleep(1 / _LOOKS_PER_SECOND)
    raise Refused(f"The demo's history stood still for {PATIENCE_SECONDS} s. Start it again to go on.")
