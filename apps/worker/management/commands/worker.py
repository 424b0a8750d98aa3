from typing import Any

from apps.worker import components
from apps.worker.commands import ComponentCommand


class Command(ComponentCommand):
    help = "Executes runs. On SIGTERM it lets each finish its step, and gives it back to the queue."

    def handle(self, **options: Any) -> None:
        with components.worker():
            components.wait_for_shutdown()
        components.exit_now()
