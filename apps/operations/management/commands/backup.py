import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from apps.core.errors import Invalid, Refused
from apps.core.files import private_file
from apps.operations.backup import back_up
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Saves the database and the secret key in one file, while runs go on."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="the file to write, or - for standard output")
        parser.add_argument("--force", action="store_true", help="replace the file if it exists")

    def handle(self, *, file: str, force: bool, **options: Any) -> None:
        piped = file == "-"
        if piped and sys.stdout.isatty():
            raise Invalid("A terminal would garble the backup. Redirect the output, or name a file.")
        if not piped and Path(file).exists() and not (force and Path(file).is_file()):
            raise Invalid(f"{file} exists. Choose another name, or replace an earlier backup with --force.")
        try:
            with nullcontext(sys.stdout.buffer) if piped else private_file(Path(file)) as target:
                rows = back_up(target)
                target.flush()
        except OSError as error:
            raise Refused(f"Cannot write {file}: {error.strerror}.") from error
        if not piped:
            self.stdout.write(f"Saved {rows:,} rows and the secret key in {file}. It is not encrypted.")
