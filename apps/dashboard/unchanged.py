"""Answers the poll of a fleet's page with one query, and without its view, when nothing has happened in the fleet.

The page's live regions carry a stamp: what the fleet's state was before they were drawn, and how long that will do.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.db.models import Exists, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.accounts.models import AuditEntry
from apps.core import clock
from apps.core.text import storable
from apps.dashboard import access, live
from apps.diagnosis import verdicts
from apps.engine.models import Process
from apps.fleets.models import Fleet
from apps.runs import changes
from apps.traces.models import ChangedTraces

# Times such as "3 min ago", and what other fleets take from a shared budget, are at most this far behind.
REDRAWN_AFTER = timedelta(seconds=30)

View = Callable[..., HttpResponse]


def skipped_while_unchanged(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponse:
        now = clock.now()
        if state := _state_at_rest(slug):
            if _still_holds(request, state):
                return HttpResponse(status=204)

            def stamp(region: str) -> str:
                fleet = access.context(request).get("fleet")  # a named approver may have no way into it
                until = min(now + REDRAWN_AFTER, verdicts.next_moment(fleet, now)) if fleet else now
                return _stamp(request, region, state, str(int(until.timestamp() * 1000)))

            live.stamp_with(request, stamp)
        return view(request, slug, **arguments)

    return wrapper


def _state_at_rest(slug: str) -> tuple[object, ...] | None:
    """The audit log tells of whatever people change around the fleet: access, teams, prices and shared budgets."""
    last_action = AuditEntry.objects.order_by("-pk").values("pk")[:1]
    last_batch = ChangedTraces.objects.filter(fleet=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    has_worker = Exists(Process.objects.alive(Process.Kind.WORKER))
    fleets = Fleet.objects.filter(~changes.is_at_work(), slug=storable(slug))
    return fleets.values_list("pk", "changes", Subquery(last_action), Subquery(last_batch), has_worker).first()


def _stamp(request: HttpRequest, region: str, state: tuple[object, ...], until: str) -> str:
    """Signed, since it stands in for the check of this person's access."""
    signature = salted_hmac(__name__, repr((request.user.pk, region, state, until)), algorithm="sha256")
    return f"{until}_{signature.hexdigest()[:24]}"


def _still_holds(request: HttpRequest, state: tuple[object, ...]) -> bool:
    stamp = live.polled_stamp(request)
    until = stamp.partition("_")[0]
    is_ours = constant_time_compare(stamp, _stamp(request, live.polled_region(request), state, until))
    return is_ours and clock.now().timestamp() * 1000 < int(until)
