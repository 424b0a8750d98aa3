from typing import Any

from django.core.management import CommandError

from apps.core.commands import FleetdashCommand
from apps.operations.checkup import State, examine


class Command(FleetdashCommand):
    help = "Checks the installation, and says how to mend each fault."
    needs_database = False

    def handle(self, **options: Any) -> None:
        styles = {State.OK: self.style.SUCCESS, State.WARNING: self.style.WARNING, State.FAULT: self.style.ERROR}
        faults = []
        for finding in examine():
            mark = styles.get(finding.state, str)(f"{finding.state:<8}")
            self.stdout.write(f"{mark}{finding.subject:<12}{finding.text}")
            if finding.remedy:
                self.stdout.write(f"{'':<20}{finding.remedy}")
            if finding.state == State.FAULT:
                faults.append(finding.subject)
        if faults:
            raise CommandError(f"To mend: {', '.join(faults)}.")
