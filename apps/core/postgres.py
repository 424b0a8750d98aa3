from typing import Any, Self

import psycopg
from django.conf import settings


class Connection(psycopg.Connection[Any]):
    """The pool's connections. A process that freezes inside a transaction must not hold its fleet's lock for ever."""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        connection = super().connect(*args, **kwargs)
        # A statement, since PgBouncer refuses the startup parameter `options`.
        timeout = f"{settings.FLEETDASH_LEASE_SECONDS}s"
        connection.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [timeout])
        return connection
