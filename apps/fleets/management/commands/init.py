import shlex
from argparse import ArgumentParser
from importlib.resources import files
from pathlib import Path
from typing import Any

from django.conf import settings

from apps.core.errors import Refused
from apps.startup.commands import FleetdashCommand

EXAMPLES = settings.RESOURCES / "examples"


class Command(FleetdashCommand):
    help = "Writes a commented starter fleet.yaml."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", default=".", help="where to write it (default: here)")
        names = sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
        parser.add_argument("--example", choices=names, help="begin with this example instead")

    def handle(self, *, directory: str, example: str | None, **options: Any) -> None:
        source = EXAMPLES / f"{example}.yaml" if example else files("apps.fleets") / "starter.yaml"
        path = Path(directory, "fleet.yaml")
        if path.exists():
            raise Refused(f"{path} already exists, and was left as it is.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(source.read_bytes())
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}.") from error
        self.stdout.write(f"Wrote {path}. Edit it, then run: fleetdash apply {shlex.quote(str(path))}")
