import fcntl
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.conf import settings

from apps.accounts import sign_in_links
from apps.accounts.audit import Actor
from apps.core.db import release_connection
from apps.core.errors import Conflict, Invalid
from apps.demo import faults, history, samples, stage
from apps.fleets.models import Fleet
from apps.llm import client
from apps.startup.commands import FleetdashCommand
from apps.worker import components
from apps.worker.commands import LOOPBACK, add_port_argument

SECONDS_PER_REPLY = 0.8  # slow enough to watch


class Command(FleetdashCommand):
    help = "Runs five sample fleets in a made-up world, in a data folder of their own, and prints a sign-in link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.allow_abbrev = False  # the settings look for --live, spelled out
        add_port_argument(parser)
        parser.add_argument("--live", action="store_true", help="use Claude instead of the simulated model")
        parser.add_argument("--fault", choices=faults.FAULTS, help="begin by breaking a fleet in this way")

    def execute(self, *args: Any, **options: Any) -> str | None:
        if not settings.FLEETDASH_DEMO:
            raise SystemExit("Start the demo with `fleetdash demo`, which gives it a data folder of its own.")
        return super().execute(*args, **options)

    def handle(self, *, port: int, live: bool, fault: str | None, **options: Any) -> None:
        if live and client.missing_credentials():
            raise Invalid("--live calls Claude, so it needs ANTHROPIC_API_KEY. Set it, or leave out --live.")
        # Also during the history: a run that is cut off in the past would time out in the present.
        components.shut_down_on_signals()
        with ExitStack() as running:
            running.enter_context(_only_demo())
            history.begin(weeks_ago=0 if live else history.WEEKS - 1)
            running.enter_context(stage.world())
            model = None if live else running.enter_context(stage.simulated_model())
            address = running.enter_context(components.web(LOOPBACK, port))
            running.enter_context(components.worker())
            if model:
                self._live_through_history()
                model.seconds_per_reply = SECONDS_PER_REPLY
            if not components.shutdown.is_set():
                samples.install()
                running.enter_context(components.scheduler())
                self._open(address, live=live, fault=fault)
            release_connection()
            components.wait_for_shutdown()
        components.exit_now()

    def _live_through_history(self) -> None:
        if not history.is_lived():
            self._say(f"Running the sample fleets through their last {history.WEEKS} weeks. This happens only once.")
            history.live_through(components.shutdown)

    def _open(self, address: str, *, live: bool, fault: str | None) -> None:
        owner = samples.owner()
        fleet = Fleet.objects.get(slug=faults.named(fault).fleet if fault else samples.WATCHLIST)
        landing = f"/fleets/{fleet.slug}/"
        if fault:
            landing += f"?broke={faults.plant(fleet, fault, actor=Actor.of(owner)).id}"
        elif not live:
            samples.start(fleet, Actor.of(owner))
        if live:
            self._say("The model is Claude, and each run costs money. The first scan only saves baselines.")
        else:
            self._say("The model is simulated: no key is used, and nothing is spent.")
        self._say(f"The data is in {settings.FLEETDASH_HOME}. Ctrl-C stops the demo.")
        self._say(f"\nOpen this link, which signs you in once:\n{address}{sign_in_links.path_for(owner, next=landing)}")

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


@contextmanager
def _only_demo() -> Iterator[None]:
    with (settings.FLEETDASH_HOME / "demo.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"A demo is already running in {settings.FLEETDASH_HOME}. Stop that one first.") from None
        yield
