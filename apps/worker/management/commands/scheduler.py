from typing import Any

from apps.worker import components
from apps.worker.commands import ComponentCommand


class Command(ComponentCommand):
    help = "Fires schedules, enforces time-outs and recovers work that was lost."

    def handle(self, **options: Any) -> None:
        with components.scheduler():
            components.wait_for_shutdown()
        components.exit_now()
