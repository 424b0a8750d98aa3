"""What every fleetdash command shares: a ready database, and errors without a traceback."""

from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection

from apps.core.db import OUTAGE, release_connection
from apps.core.errors import Refused
from apps.startup.migrating import pending_migrations


class FleetdashCommand(BaseCommand):
    requires_system_checks: list[str] = []  # they import every view, which doubles the start-up time
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--force-color"}
    needs_database = True
    migrates = False  # SQLite is always migrated; a shared database only by the commands that say so

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.needs_database:
                self.prepare_database()
                release_connection()
            return super().execute(*args, **options)
        except Refused as error:
            raise CommandError(str(error), returncode=error.exit_code) from error
        except OUTAGE as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def prepare_database(self) -> None:
        if not pending_migrations():
            return
        if connection.vendor != "sqlite" and not self.migrates:
            raise CommandError("The database is not up to date. Run `fleetdash migrate` first.")
        call_command("migrate", verbosity=0, interactive=False)
