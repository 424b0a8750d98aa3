from argparse import ArgumentParser
from typing import Any

from apps.fleets.definitions import export
from apps.fleets.lookup import fleet_named
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Prints a fleet as a fleet file, with the edits made in the browser."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("fleet", help="the fleet's name")

    def handle(self, *, fleet: str, **options: Any) -> None:
        self.stdout.write(export(fleet_named(fleet)))
