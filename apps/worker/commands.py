"""What the long-running commands share."""

import time
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from apps.core.db import OUTAGE, release_connection
from apps.core.errors import Invalid
from apps.startup.commands import FleetdashCommand

LOOPBACK = "127.0.0.1"


def add_port_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=_port, default=8000, help="default: 8000. Given 0, a server picks a free one")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port between 0 and 65535")
    return int(text)


class ComponentCommand(FleetdashCommand):
    def execute(self, *args: Any, **options: Any) -> str | None:
        if connection.vendor != "postgresql" or not settings.REDIS_URL:
            needs = "Separate processes need DATABASE_URL (PostgreSQL) and REDIS_URL. Or use `fleetdash up`."
            raise CommandError(needs, returncode=Invalid.exit_code)
        return super().execute(*args, **options)

    def prepare_database(self) -> None:
        """A component that starts while the database is down waits for it, as one that is running does."""
        while True:
            try:
                return super().prepare_database()
            except OUTAGE as error:
                self.stderr.write(f"Waiting for the database: {error}")
                release_connection()
                time.sleep(1)
