"""Workers and schedulers say that they are alive."""

import os
import secrets
import socket
from datetime import timedelta

from apps.core import clock
from apps.core.db import write_transaction
from apps.engine.models import Process

FORGET_AFTER = timedelta(days=7)


def new_name() -> str:
    # The random part tells a restarted container from its predecessor, which had the same host name and pid.
    return f"{_host()}:{os.getpid()}:{secrets.token_hex(2)}"


def alive_on_this_host(kind: Process.Kind) -> bool:
    return Process.objects.alive(kind).filter(name__startswith=f"{_host()}:").exists()


def report(name: str, kind: Process.Kind, *, threads: int = 0, busy: int = 0, stopped: bool = False) -> None:
    state = {"threads": threads, "busy": busy, "stopped": stopped, "seen_at": clock.now()}
    with write_transaction():
        if not Process.objects.filter(name=name).update(**state):
            Process.objects.filter(seen_at__lt=clock.now() - FORGET_AFTER).delete()
            Process.objects.create(name=name, kind=kind, **state)


def _host() -> str:
    return socket.gethostname()[:100]
