"""Compares stored verdicts with those that are worked out afresh."""

from contextlib import contextmanager
from unittest.mock import patch

from django.db import connection
from django.db.transaction import Atomic
from django.test.utils import CaptureQueriesContext

from apps.diagnosis import verdicts
from apps.fleets.models import Fleet


def stored(fleet):
    """None if the pages would have to work them out."""
    with CaptureQueriesContext(connection) as captured:
        found = verdicts.of_fleet(fleet)
    return found if len(captured) == 1 else None


def disagreements():
    """As the verdicts stand. Then the scheduler stores them anew, so that the next change finds one to outdate."""
    pairs = [(told, verdicts.worked_out(fleet)) for fleet in Fleet.objects.all() if (told := stored(fleet))]
    verdicts.store_changed()
    return [(told, true) for told, true in pairs if told != true]


@contextmanager
def compared_after_every_transaction():
    leave, depth, found, comparing = Atomic.__exit__, len(connection.atomic_blocks), [], []

    def leave_and_compare(atomic, *error):
        leave(atomic, *error)
        if len(connection.atomic_blocks) == depth and not comparing:
            comparing.append(True)
            found.extend(disagreements())
            comparing.clear()

    with patch.object(Atomic, "__exit__", leave_and_compare):
        yield
    assert found == []
