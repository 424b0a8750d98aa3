import json
from argparse import ArgumentParser, FileType
from typing import Any, BinaryIO
from uuid import UUID

from django.core.management import CommandError
from django.core.serializers.json import DjangoJSONEncoder

from apps.accounts.audit import COMMAND_LINE
from apps.core.errors import Invalid, NotFound
from apps.fleets import reader
from apps.replay import changes, replays
from apps.replay.changes import Changes
from apps.replay.report import Report, is_done
from apps.replay.serializers import describe
from apps.runs.models import Run
from apps.runs.states import Status
from apps.startup.commands import FleetdashCommand
from apps.worker.attendant import Attendant
from apps.worker.progress import Progress, printable, summary_of


class Command(FleetdashCommand):
    help = "Runs a run's chain again, in the world as it was."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", metavar="RUN", help="the id of any run of the chain, or its first 8 characters")
        parser.add_argument("--now", action="store_true", help="on the fleet as it is now, and not as it was")
        parser.add_argument("--file", type=FileType("rb"), help="on this fleet file, which is not applied")
        parser.add_argument("--json", action="store_true", help="print the replay as the API does")

    def handle(self, *, run: str, now: bool, file: BinaryIO | None, **options: Any) -> None:
        wanted = Changes(as_it_is_now=now, file=file.read(reader.MAX_BYTES + 1) if file else None)
        replay = replays.start(changes.plan(_find(run), wanted), actor=COMMAND_LINE)
        progress = Progress(replay.runs.all())

        def show_news() -> bool:
            done = is_done(replay)
            progress.show_news()
            return done

        Attendant([replay]).wait_until(show_news)
        report = Report(replay)
        if options["json"]:
            self.stdout.write(json.dumps(describe(report), cls=DjangoJSONEncoder, indent=2, ensure_ascii=False))
        else:
            self._print(report)
        last = [answer.run for answer in report.answers if not answer.run.parent_id]
        if failed := next((run for run in last if run.status != Status.SUCCEEDED), None):
            raise CommandError(f"In the replay, {failed.role} ended as {failed.status}. {printable(failed.error)}")

    def _print(self, report: Report) -> None:
        for pair in report.pairs:
            if pair.after is None:
                self.stdout.write(f"{pair.role}: did not run")
            elif pair.changed:
                lines = map(printable, pair.after.run.output.splitlines())
                self.stdout.write("\n  ".join([f"{pair.role}: changed, {pair.after.run.status}", *lines]))
            else:
                self.stdout.write(f"{pair.role}: the same")
        for name, outcome in report.outcomes.items():
            before = report.original_outcomes.get(name)
            self.stdout.write(f"{name}: {outcome.state}" + (f" (it was {before.state})" if before else ""))
        self.stdout.write(summary_of([report]))


def _find(text: str) -> Run:
    digits = text.replace("-", "").lower()
    try:
        ids = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
    except ValueError:
        raise Invalid(f"{text!r} is not a run's id.") from None
    found = list(Run.objects.filter(id__range=ids)[:2])
    if not found:
        raise NotFound(f"There is no run {text}.")
    if len(found) > 1 or len(digits) < 8:
        raise Invalid(f"Give more of the run's id than {text!r}.")
    return found[0]
