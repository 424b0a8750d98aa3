from argparse import ArgumentParser
from typing import Any

from apps.accounts import sign_in_links
from apps.worker import parts
from apps.worker.commands import LOOPBACK, SinglePartCommand, add_port_argument


class Command(SinglePartCommand):
    help = "Serves the pages and the API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)
        parser.add_argument("--host", default=LOOPBACK, help=f"default: {LOOPBACK}")

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        with parts.web(host, port) as address:
            self.stdout.write(f"fleetdash is serving {address}")
            if welcome := sign_in_links.welcome():
                self.stdout.write(welcome)
            self.stdout.flush()
            parts.wait_for_shutdown()
        parts.leave()
