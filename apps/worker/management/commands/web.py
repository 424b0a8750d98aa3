from argparse import ArgumentParser
from typing import Any

from apps.accounts import sign_in_links
from apps.worker import components
from apps.worker.commands import LOOPBACK, ComponentCommand, add_port_argument


class Command(ComponentCommand):
    help = "Serves the pages and the API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)
        parser.add_argument("--host", default=LOOPBACK, help=f"default: {LOOPBACK}")

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        with components.web(host, port) as address:
            self.stdout.write(f"fleetdash is serving {address}")
            if welcome := sign_in_links.welcome():
                self.stdout.write(welcome)
            self.stdout.flush()
            components.wait_for_shutdown()
        components.exit_now()
