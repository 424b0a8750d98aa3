from typing import Any

from apps.worker import parts
from apps.worker.commands import SinglePartCommand


class Command(SinglePartCommand):
    help = "Executes runs. On SIGTERM it lets each finish its step, and gives it back to the queue."

    def handle(self, **options: Any) -> None:
        with parts.worker():
            parts.wait_for_shutdown()
        parts.leave()
