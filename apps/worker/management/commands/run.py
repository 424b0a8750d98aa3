import json
import sys
import time
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.core.serializers.json import DjangoJSONEncoder

from apps.accounts.audit import COMMAND_LINE
from apps.core.errors import Invalid
from apps.engine.models import Process
from apps.engine.triggers import start_run
from apps.fleets.lookup import fleet_named
from apps.runs.models import Run
from apps.runs.serializers import describe
from apps.runs.states import Status, Trigger
from apps.startup.commands import FleetdashCommand
from apps.worker.progress import Progress

POLL_SECONDS = 0.2


class Command(FleetdashCommand):
    help = "Starts a run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", metavar="FLEET/ROLE")
        parser.add_argument("--input", default="", help="the run's first message; - reads standard input")
        parser.add_argument("--conversation", help="the name of a conversation to begin or resume")
        parser.add_argument("--trial", action="store_true", help="publish and deliver nothing")
        parser.add_argument("--wait", action="store_true", help="show its steps as they happen, then its answer")
        parser.add_argument("--json", action="store_true", help="print the run as the API does")

    def handle(self, *, target: str, input: str, wait: bool, **options: Any) -> None:
        slug, _, role = target.partition("/")
        if not role:
            raise Invalid(f"Name the role as FLEET/ROLE, not {target!r}.")
        run = start_run(
            fleet_named(slug),
            role,
            Trigger.MANUAL,
            sys.stdin.read() if input == "-" else input,
            actor=COMMAND_LINE,
            conversation=options["conversation"],
            trial=options["trial"],
        )
        if not Process.objects.has_worker():
            self.stderr.write("No worker is running. The run is queued, and starts with `fleetdash up`.")
        if wait:
            self._follow(run)
        if options["json"]:
            self.stdout.write(json.dumps(describe([run])[0], cls=DjangoJSONEncoder, indent=2, ensure_ascii=False))
        else:
            self.stdout.write(run.output if wait else f"Queued run {run.id}")
        if wait and run.status != Status.SUCCEEDED:
            raise CommandError(f"The run ended as {run.status}. {run.error}")

    def _follow(self, run: Run) -> None:
        progress = Progress(Run.objects.filter(root_id=run.id))
        try:
            while not run.is_finished:
                time.sleep(POLL_SECONDS)
                run.refresh_from_db()
                progress.show_news()
        except KeyboardInterrupt:
            raise CommandError(f"Stopped waiting. Run {run.id} goes on.") from None
