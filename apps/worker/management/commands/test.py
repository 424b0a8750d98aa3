from argparse import ArgumentParser, FileType
from typing import Any, BinaryIO

from django.core.management import CommandError

from apps.accounts.audit import COMMAND_LINE
from apps.core.errors import Refused
from apps.fleets import reader
from apps.fleets.lookup import fleet_named
from apps.fleets.validation import parse_file
from apps.replay import cases, junit
from apps.replay.cases import Result
from apps.replay.changes import Changes
from apps.replay.models import Case
from apps.replay.report import Report, is_done
from apps.runs.models import Replay, Run
from apps.startup.commands import FleetdashCommand
from apps.worker.attendant import Attendant
from apps.worker.progress import printable, summary_of


class Command(FleetdashCommand):
    help = "Replays the chains that a fleet keeps as tests."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("fleet", metavar="FLEET")
        parser.add_argument("--file", type=FileType("rb"), help="test this fleet file, without applying it")
        parser.add_argument("--junit", type=FileType("wb"), metavar="PATH", help="also write a JUnit report")

    def handle(self, *, fleet: str, file: BinaryIO | None, **options: Any) -> None:
        found, content = fleet_named(fleet), file.read(reader.MAX_BYTES + 1) if file else None
        if content is not None:
            parse_file(content, slug=found.slug)  # its faults are the file's, and not each case's
        self.all = list(found.cases.order_by("name"))
        if not self.all:
            self.stderr.write(f"{found} has no tests. Open an outcome or a run, and press Keep as a test.")
        self.failures: dict[Case, list[str]] = {}
        self.reports: list[Report] = []
        self.under_way: dict[Case, Replay] = {}
        for case in self.all:
            try:
                self.under_way[case] = cases.start(case, Changes(file=content), actor=COMMAND_LINE)
            except Refused as refusal:
                self._note(case, [str(refusal)])
        Attendant(list(self.under_way.values())).wait_until(self._note_finished)

        if options["junit"]:
            with options["junit"] as report:
                report.write(junit.report(found, {case.name: self.failures[case] for case in self.all}))
        failed = [case.name for case in self.all if self.failures[case]]
        self.stdout.write(f"{len(self.all) - len(failed)} passed, {len(failed)} failed. {summary_of(self.reports)}")
        if failed:
            raise CommandError(f"Failed: {printable(', '.join(failed))}")

    def _note_finished(self) -> bool:
        """Whether all have."""
        unfinished = Run.objects.filter(replay__in=self.under_way.values(), followed_up=False)
        busy = set(unfinished.values_list("replay", flat=True))
        for case, replay in list(self.under_way.items()):
            if replay.pk not in busy and is_done(replay):
                self.reports.append(Report(self.under_way.pop(case)))
                self._note(case, Result(case, self.reports[-1]).failures)
        return not self.under_way

    def _note(self, case: Case, failures: list[str]) -> None:
        self.failures[case] = failures
        verdict = self.style.ERROR("FAIL") if failures else self.style.SUCCESS("pass")
        self.stdout.write(f"[{len(self.failures)}/{len(self.all)}] {verdict} {printable(case.name)}")
        for failure in failures:
            self.stdout.write(f"    {printable(failure)}")
        self.stdout.flush()
