from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from apps.operations.checkup import examine
from apps.operations.findings import State
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Checks the installation, and says how to fix each fault."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--connect", action="store_true", help="also call the model, Slack and the mail server")

    def handle(self, *, connect: bool, **options: Any) -> None:
        styles = {State.OK: self.style.SUCCESS, State.WARNING: self.style.WARNING, State.FAULT: self.style.ERROR}
        faults = []
        for finding in examine(connect=connect):
            mark = styles.get(finding.state, str)(f"{finding.state:<8}")
            self.stdout.write(f"{mark}{finding.subject:<12}{finding.text}")
            if finding.remedy:
                self.stdout.write(f"{'':<20}{finding.remedy}")
            if finding.state == State.FAULT:
                faults.append(finding.subject)
        if faults:
            raise CommandError(f"To fix: {', '.join(faults)}.")
