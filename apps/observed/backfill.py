"""Gives a role that was declared late the runs of the traces that came before, the newest first."""

from collections.abc import Callable, Collection

from django.db.models import F, Q, QuerySet

from apps.core import clock
from apps.core.text import digest
from apps.fleets.models import Fleet
from apps.observed import handoffs
from apps.observed.models import Backfill, PendingTrace
from apps.runs.locking import locked_fleet
from apps.traces.models import Trace

TRACES_AT_ONCE = 25
_FROM_THE_TOP = 2**62


def due() -> QuerySet[Fleet]:
    """Those that were edited since they were last looked at, and those that are ready for more of their old traces."""
    edited = Q(backfill=None) | ~Q(backfill__revision=F("revision"))
    at_work = PendingTrace.objects.filter(Q(claim__isnull=False) | Q(due_at__lte=clock.now())).values("fleet")
    return Fleet.objects.filter(edited | (Q(backfill__below_pk__isnull=False) & ~Q(pk__in=at_work)))


def advance(add: Callable[[Fleet, Collection[str]], None]) -> bool:
    """Hands the next few traces of one fleet to `add`. Returns whether there was anything to do."""
    fleet = due().order_by("?").first()  # so that a fleet with a long history holds up no other
    if fleet is None:
        return False
    with locked_fleet(fleet) as fleet:
        state, _ = Backfill.objects.get_or_create(fleet=fleet, defaults={"revision": 0})
        if state.digest != (now := _digest(fleet)):
            state.digest, state.below_pk = now, _FROM_THE_TOP if fleet.spec.observed_agents else None
        state.revision = fleet.revision
        if state.below_pk:
            traces = Trace.objects.filter(fleet=fleet, payloads_expired=False, pk__lt=state.below_pk)
            found = dict(traces.order_by("-pk").values_list("pk", "trace_id")[:TRACES_AT_ONCE])
            add(fleet, found.values())
            state.below_pk = min(found, default=None)
        state.save()
    return True


def _digest(fleet: Fleet) -> str:
    joined = [(spec.handoff, spec.producer, spec.consumer) for spec in handoffs.declared(fleet)]
    return digest(fleet.spec.observed_agents, joined)
