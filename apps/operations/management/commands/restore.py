import os
import shutil
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.management import call_command

from apps.core.errors import Invalid
from apps.core.files import private_file
from apps.operations.restore import restore
from apps.startup.commands import FleetdashCommand
from apps.vault import store


class Command(FleetdashCommand):
    help = "Fills an empty database, SQLite or PostgreSQL, from a backup."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="the backup, or - for standard input")

    def handle(self, *, file: str, **options: Any) -> None:
        with _opened(file) as source:
            header, rows = restore(source)
        call_command("migrate", verbosity=0, interactive=False)  # for the permissions of models that are new since
        with private_file(settings.FLEETDASH_HOME / "secret-key") as key:
            key.write(header.secret_key.encode())
        if header.simulated:
            settings.FLEETDASH_SIMULATED_MARK.touch()
        self.stdout.write(f"Restored {rows:,} rows, as they were at {header.made_at}.")
        if lost := store.unreadable():
            self.stdout.write(
                f"Values that need the backup's encryption key: {len(lost)}. `fleetdash doctor` lists them."
            )
        if os.environ.get("DJANGO_SECRET_KEY") not in (None, "", header.secret_key):
            self.stdout.write("DJANGO_SECRET_KEY differs from the backup's, so everyone signs in anew.")


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    try:
        file = sys.stdin.buffer if name == "-" else Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Invalid(f"Cannot read {name}: {error.strerror}.") from error
    with file, tempfile.TemporaryFile(dir=settings.FLEETDASH_HOME) as copy:
        if file.seekable():
            yield file
        else:  # it is read twice: to check it, then to load it
            shutil.copyfileobj(file, copy)
            yield copy
