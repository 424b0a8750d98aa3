"""The erasures and the deleted fleets that a request had no time to finish."""

from apps.background import tasks
from apps.background.threads import at_most
from apps.engine.models import Process
from apps.erasure import erasures, fleets

ERASE_TASK = "fleetdash.erase"


def catch_up() -> None:
    """The scheduler's job. It only reads."""
    if (erasures.due().exists() or fleets.due().exists()) and Process.objects.has_worker():
        tasks.enqueue(ERASE_TASK, "")


@at_most(threads=1)
def work_off() -> None:
    erasures.work_off()
    fleets.work_off()
