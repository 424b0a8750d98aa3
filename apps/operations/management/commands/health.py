from argparse import ArgumentParser
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from django.core.management import CommandError

from apps.engine import presence
from apps.engine.models import Process
from apps.startup.commands import FleetdashCommand
from apps.worker.commands import LOOPBACK, add_port_argument

TIMEOUT_SECONDS = 10


class Command(FleetdashCommand):
    help = "Exits with 0 if this part is alive on this host. For a container's health check."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("part", choices=["web", *Process.Kind.values])
        add_port_argument(parser)

    def handle(self, *, part: str, port: int, **options: Any) -> None:
        if part == "web":
            _ask_web(port)
        elif not presence.alive_on_this_host(Process.Kind(part)):
            raise CommandError(f"No {part} on this host has reported lately.")


def _ask_web(port: int) -> None:
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=TIMEOUT_SECONDS)) as web:
            web.request("GET", "/healthz")
            answer = web.getresponse()
            said = answer.read(300).decode(errors="replace")
    except (OSError, HTTPException) as error:
        raise CommandError(f"Nothing answers on port {port}: {error}") from error
    if answer.status != 200:
        raise CommandError(f"/healthz answered HTTP {answer.status}: {said}")
