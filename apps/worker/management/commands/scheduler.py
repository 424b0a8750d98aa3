from typing import Any

from apps.worker import parts
from apps.worker.commands import SinglePartCommand


class Command(SinglePartCommand):
    help = "Fires schedules, enforces time-outs and recovers work that was lost."

    def handle(self, **options: Any) -> None:
        with parts.scheduler():
            parts.wait_for_shutdown()
        parts.leave()
