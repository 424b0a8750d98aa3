"""Which chains stay whole, however old they are. A chain is known by its trace's id."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from apps.approvals.models import Approval
from apps.core import clock
from apps.diagnosis import outcomes
from apps.diagnosis.expectations import Expectation
from apps.evals.models import Grade
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.outbox.models import Message
from apps.replay import originals
from apps.replay.models import Case
from apps.runs.models import Run
from apps.traces.models import PendingExport


def last_good_chains(fleet: Fleet) -> set[str]:
    """Each outcome's, against which a diagnosis says what changed."""
    chains = set()
    for name in fleet.spec.outcomes:
        run = Expectation.of_outcome(fleet, name).last_good(fleet, clock.now(), however_old=True)
        runs = [run] if run else []
        while runs:  # a retry has a trace of its own, and its producers are in another
            run = runs.pop()
            chains.add(run.trace_id)
            runs += [run.parent] if run.parent else run.producers
    return chains


def case_chains(fleet: Fleet) -> set[str]:
    """Those that are kept as tests."""
    return {chain for case in fleet.cases.select_related("run") for chain in originals.chains_needed(case.run)}


def newest_chains(fleet: Fleet) -> set[str]:
    """Each outcome's. Without it, an outcome that came out empty would seem never to have been tried."""
    return {outcome.start.trace_id for outcome in outcomes.current(fleet) if outcome.start}


def still_needed(fleet: Fleet, chains: Collection[str], *, quiet_since: datetime) -> set[str]:
    """Those with anything recent or unfinished in them, or with a turn of a conversation that is in use."""
    runs, its_run = fleet.runs.filter(trace_id__in=chains), OuterRef("pk")
    recent = Run.objects.filter(Q(ended_at=None) | Q(ended_at__gte=quiet_since) | Q(followed_up=False))
    in_use = fleet.conversations.filter(
        Q(created_at__gte=quiet_since) | Exists(recent.filter(conversation=OuterRef("pk")))
    )
    reasons = (
        Exists(recent.filter(pk=its_run))
        | Exists(recent.filter(received_handoffs__producer_run=its_run))
        | Exists(Case.objects.filter(run=its_run))
        | Exists(recent.filter(replay__original=its_run))
        | Exists(Handoff.objects.filter(producer_run=its_run, status=Handoff.Status.HELD))
        | Exists(Approval.objects.filter(run=its_run, status=Approval.Status.PENDING))
        | Exists(Message.objects.filter(run=its_run, status__in=(Message.Status.PENDING, Message.Status.CHECKING)))
        | Exists(Grade.objects.filter(run=its_run, status=Grade.Status.PENDING))
        | Exists(PendingExport.objects.filter(run_id=its_run))
        | Exists(in_use.filter(pk=OuterRef("conversation")))
    )
    needed = set(runs.filter(reasons).values_list("trace_id", flat=True))
    if turns := dict(runs.filter(conversation__isnull=False).values_list("id", "trace_id")):
        branches = in_use.exclude(inherited_run_ids=[]).values_list("inherited_run_ids", flat=True)
        inherited = {run_id for run_ids in branches for run_id in run_ids}
        needed |= {chain for run_id, chain in turns.items() if str(run_id) in inherited}
    return needed
