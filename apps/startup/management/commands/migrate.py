from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate

from apps.core.db import OUTAGE
from apps.startup.migrating import exclusively


class Command(migrate.Command):
    help = "Brings the database up to date. Of several started at once, one works and the others wait."
    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            with exclusively():
                return super().execute(*args, **options)
        except OUTAGE as error:
            raise CommandError(f"The database cannot be used: {error}") from error
