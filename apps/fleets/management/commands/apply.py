import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from apps.accounts.audit import COMMAND_LINE
from apps.core.errors import Invalid
from apps.fleets.definitions import InvalidDefinition, apply_file
from apps.fleets.reader import MAX_BYTES
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Loads a fleet file, all or nothing, and prints what changed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="the fleet file, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="print the changes, and make none")
        parser.add_argument("--force", action="store_true", help="let the file win over conflicting browser edits")
        parser.add_argument("--note", default="", help="why, for the history")

    def handle(self, *, file: str, dry_run: bool, force: bool, note: str, **options: Any) -> None:
        try:
            applied = apply_file(_read(file), actor=COMMAND_LINE, force=force, dry_run=dry_run, note=note)
        except InvalidDefinition as error:
            raise Invalid(f"{file} is not a valid fleet file, so nothing was changed.\n{error}") from error
        for line in applied.changes:
            self.stdout.write(line)
        if not applied.changed:
            self.stdout.write(f"No changes: {applied.fleet} is up to date.")
        elif dry_run:
            self.stdout.write("This was a dry run: nothing was saved.")
        else:
            self.stdout.write(f"Applied: {applied.fleet} is at revision {applied.fleet.revision}.")


def _read(file: str) -> bytes:
    """One byte past the limit is enough to have a file refused."""
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from error
