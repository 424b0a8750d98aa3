"""The scheduler asks for the list of models and a worker fetches it, so that a slow API never makes a tick late."""

from datetime import timedelta

from django.db.models import Max

from apps.background import tasks
from apps.background.threads import at_most
from apps.core import clock
from apps.engine.models import Process
from apps.llm import listing
from apps.llm.models import ModelList
from apps.vault import loaded

REFRESH_TASK = "fleetdash.refresh_model_list"
REFRESH_EVERY = timedelta(minutes=10)


def enqueue() -> None:
    if _is_due():
        tasks.enqueue(REFRESH_TASK, "")


@at_most(threads=1)
def refresh_if_due() -> None:
    if _is_due():
        loaded.refresh()  # a new key is what made it due
        listing.refresh()


def _is_due() -> bool:
    """Also after a worker has started, since it may have been given another address or key."""
    last_start = Process.objects.alive(Process.Kind.WORKER).aggregate(at=Max("started_at"))["at"]
    if last_start is None:
        return False
    return not ModelList.objects.filter(tried_at__gte=max(last_start, clock.now() - REFRESH_EVERY)).exists()
