"""The components of a running fleetdash. Each is a context manager that runs in threads of the calling process."""

import functools
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from django.conf import settings
from django.core.management import CommandError
from django.urls import reverse
from django.utils.module_loading import import_string

from apps.background import tasks
from apps.core.db import OUTAGE, release_connection
from apps.core.loading import freeze_gc
from apps.vault import loaded

logger = logging.getLogger(__name__)

# A stop fits into the 30 seconds that container platforms allow by default.
GRACE_SECONDS = 15
TOOL_GRACE_SECONDS = 22
REQUEST_GRACE_SECONDS = 20
SENDING_GRACE_SECONDS = 4
VAULT_SECONDS = 1
SPARE_THREADS = 4  # so that finished runs are followed up while every run thread is busy

shutdown = threading.Event()
_crashed = threading.Event()


@contextmanager
def web(host: str, port: int) -> Iterator[str]:
    """Gives the address at which it listens."""
    from apps.worker.web_server import WebServer

    try:
        server = WebServer(host, port)
    except (OSError, ValueError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another with --port.") from error
    address = f"http://{host}:{server.port}"
    settings.FLEETDASH_URL = settings.FLEETDASH_URL or address
    _follow_vault()
    stop = threading.Event()
    thread = _in_background("web", lambda: server.run(stop))
    try:
        yield address
    finally:
        stop.set()
        thread.join(REQUEST_GRACE_SECONDS)


@contextmanager
def worker() -> Iterator[None]:
    from apps.engine import presence
    from apps.engine.models import Process
    from apps.evals import judging
    from apps.outbox import sender
    from apps.worker.runner import runner

    tasks.worker_in_this_process = True
    _follow_vault()
    stop = threading.Event()

    def work() -> None:
        warm_up()
        _in_background("heartbeat", lambda: runner.keep_alive(stop))
        import_string(settings.CELERY_APP).WorkController(
            hostname=runner.name,
            pool_cls="threads",
            concurrency=runner.threads + sender.THREADS + judging.THREADS + SPARE_THREADS,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()

    _in_background("worker", work)
    if settings.SLACK_APP_TOKEN:  # Slack limits an app's connections, so a stored token is left to the schedulers
        _listen_to_slack()
    try:
        yield
    finally:
        runner.drain(GRACE_SECONDS, TOOL_GRACE_SECONDS)
        sender.drain(SENDING_GRACE_SECONDS)
        stop.set()
        with suppress(*OUTAGE):
            presence.report(runner.name, Process.Kind.WORKER, stopped=True)


@contextmanager
def scheduler() -> Iterator[None]:
    from apps.engine import presence
    from apps.engine.models import Process
    from apps.worker.scheduler import Scheduler

    _follow_vault()
    ticker, stop = Scheduler(), threading.Event()
    thread = _in_background("scheduler", lambda: ticker.run(stop))
    _listen_to_slack()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)
        with suppress(*OUTAGE):
            presence.report(ticker.name, Process.Kind.SCHEDULER, stopped=True)


def shut_down_on_signals() -> None:
    def handle(*_: object) -> None:
        # Not in this thread: the signal may have come while it held the event's lock, as `make` sends a second one.
        threading.Thread(target=shutdown.set, daemon=True).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)


def wait_for_shutdown() -> None:
    """Returns on SIGTERM or Ctrl-C, or when a component has died. A second signal ends the process at once."""
    shut_down_on_signals()
    while not shutdown.wait(0.5):
        pass
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def exit_now() -> NoReturn:
    """Everything is committed by now. A normal exit would wait for Celery's threads and for abandoned calls."""
    tasks.publisher.flush()
    sys.stdout.flush()
    logging.shutdown()
    os._exit(1 if _crashed.is_set() else 0)


@functools.cache  # one connection for each process, whichever components it runs
def _listen_to_slack() -> None:
    _in_background("Slack listener", lambda: import_string(settings.SLACK_LISTENER)(shutdown))


@functools.cache
def _follow_vault() -> None:
    """So that what another process stores takes effect here, and is masked here."""

    def refresh() -> None:
        with suppress(*OUTAGE):
            loaded.refresh()
        release_connection()

    def follow() -> None:
        while not shutdown.wait(VAULT_SECONDS):
            refresh()

    refresh()
    _in_background("vault reader", follow)


@functools.cache
def warm_up() -> None:
    """Slow imports happen before the first claim, not inside a run's timeout or under a fleet's lock."""
    from apps.fleets import extensions
    from apps.fleets.spec import DEFAULT_MODEL
    from apps.llm import client, prices

    with freeze_gc():
        client.preload()
        prices.has_price(DEFAULT_MODEL)
        extensions.load()
        reverse("dashboard:home")  # messages link to pages, and the first link imports every view
    if problem := client.missing_credentials():
        logger.warning("%s Until then every run fails.", problem)


def _in_background(name: str, work: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        try:
            work()
        except BaseException:
            logger.exception("The %s failed", name)
        if not shutdown.is_set():  # a process with a dead component must not look healthy
            _crashed.set()
            shutdown.set()

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread
