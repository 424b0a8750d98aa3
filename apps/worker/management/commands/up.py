from argparse import ArgumentParser
from typing import Any

from apps.accounts import sign_in_links
from apps.core.db import release_connection
from apps.startup.commands import FleetdashCommand
from apps.worker import components
from apps.worker.commands import LOOPBACK, add_port_argument


class Command(FleetdashCommand):
    help = "Runs the web server, a worker and the scheduler in one process, on this machine only."
    migrates = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)

    def handle(self, *, port: int, **options: Any) -> None:
        with components.web(LOOPBACK, port) as address, components.scheduler(), components.worker():
            self.stdout.write(f"fleetdash is running at {address}")
            if welcome := sign_in_links.welcome():
                self.stdout.write(welcome)
            self.stdout.flush()
            release_connection()
            components.wait_for_shutdown()
        components.exit_now()
