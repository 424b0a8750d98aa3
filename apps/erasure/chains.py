"""Deleting a chain, or a trace from elsewhere. Both are known by a trace's id, within their fleet."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict
from apps.diagnosis.models import StoredVerdicts
from apps.engine import controls
from apps.erasure import journals
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.observed.models import PendingTrace
from apps.replay.models import Case
from apps.retention import chains
from apps.runs.locking import locked_fleet
from apps.runs.models import Replay, Run
from apps.traces import retention as traces
from apps.traces.models import PendingExport


@dataclass(frozen=True)
class Chain:
    """What goes with a trace."""

    fleet: Fleet
    trace_id: str

    @property
    def runs(self) -> QuerySet[Run]:
        return self.fleet.runs.filter(trace_id=self.trace_id)

    @property
    def replays(self) -> QuerySet[Replay]:
        """They hold copies of its messages."""
        return Replay.objects.filter(original__in=self.runs)

    @property
    def cases(self) -> QuerySet[Case]:
        return Case.objects.filter(run__in=self.runs)

    def require_finished(self) -> None:
        if self.runs.filter(ended_at=None).exists():
            raise Conflict(_("This chain is still under way. Cancel its runs or let them end, and then delete it."))
        if Handoff.objects.filter(producer_run__in=self.runs, status=Handoff.Status.HELD).exists():
            raise Conflict(_("A hand-off of this chain is still held. Release or reject it, and then delete it."))


def delete(fleet: Fleet, trace_id: str, *, actor: Actor) -> None:
    """The runs go first. If the process dies then, the trace is still listed, and can be deleted again."""
    chain = Chain(fleet, trace_id)
    chain.require_finished()
    replayed = Run.objects.filter(replay__in=chain.replays)
    controls.cancel_all(replayed, actor=actor)
    turns = chain.runs.filter(conversation__isnull=False).values_list("pk", flat=True)
    journals.unseal(journals.with_later_turns(fleet, turns))  # their history is about to have a gap
    with locked_fleet(fleet) as fleet:
        chain.require_finished()
        trace_ids = {trace_id, *replayed.values_list("trace_id", flat=True)}
        audit.record(actor, "trace.delete", fleet=fleet.slug, subject=trace_id, before={"runs": chain.runs.count()})
        delete_runs(fleet, trace_ids)
    traces.delete_traces(fleet.pk, trace_ids)


def delete_runs(fleet: Fleet, trace_ids: Collection[str]) -> None:
    runs = fleet.runs.filter(trace_id__in=trace_ids)
    held_in = list(runs.exclude(conversation=None, replay=None).values_list("conversation", "replay"))
    PendingTrace.objects.filter(fleet=fleet, trace_id__in=trace_ids).delete()  # or its runs would be made again
    PendingExport.objects.filter(run_id__in=runs.values("pk")).delete()
    chains.expire_payloads(fleet, trace_ids)  # which also empties the alerts that quote them
    chains.delete(fleet, trace_ids)
    StoredVerdicts.objects.filter(fleet=fleet).delete()  # they may quote them too
    fleet.conversations.filter(pk__in={it for it, _ in held_in}, runs=None, inherited_run_ids=[]).delete()
    fleet.replays.filter(pk__in={it for _, it in held_in}, runs=None).delete()
