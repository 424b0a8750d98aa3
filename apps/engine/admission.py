"""The admission rule: which queued runs may start now, and what holds up the others.

There are no counters. Slots are the fleet's `running` rows, counted under the fleet's lock before a claim.
Replays have a few slots of their own, so that they hold up no real work.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.core import rows
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import UNFINISHED, Reason, Status

MAX_REPLAYED_RUNS = 3  # of one fleet at a time

_DEMAND = """
    SELECT sum(runs), max(runs), sum(in_line), sum(replayed) FROM (
        SELECT count(*) AS runs, count(replay_id) AS replayed,
            count(*) FILTER (WHERE status = 'queued' AND (conversation_id IS NOT NULL OR branch != '')) AS in_line
        FROM (
            SELECT role_id, status, conversation_id, branch, replay_id FROM runs_run
            WHERE fleet_id = %s AND status IN ('queued', 'running') LIMIT %s
        ) AS wanting_a_slot GROUP BY role_id
    ) AS by_role
"""


class Slot(NamedTuple):
    run_id: UUID
    role_id: int
    rung_at: datetime | None
    wait_reason: str
    begun: bool
    branch: str


class Obstacle(NamedTuple):
    reason: Reason
    holder_ids: list[UUID]
    limit: int | None = None


@dataclass(frozen=True)
class Admission:
    fleet: Fleet
    running: list[Slot]
    admitted: list[Slot]  # queued, and free to be claimed
    waiting_branches: list[Slot]  # their time is running, so no more of their role begin beside them

    def admits(self, run_id: UUID) -> bool:
        return any(slot.run_id == run_id for slot in self.admitted)

    def obstacle(self, run: Run, turns: dict[int, UUID] | None = None) -> Obstacle:
        """What stands between a queued run and its start. Whoever asks about many passes their `open_turns`.

        Without the lock, the run may have started or ended since it was read. A limit is named only if others fill it.
        """
        fleet, limits = self.fleet, self.fleet.spec.limits
        taken = self.running + self.admitted
        if run.replay_id or any(slot.run_id == run.id for slot in taken):
            return Obstacle(Reason.NO_WORKER, [])
        if fleet.is_paused(run.role.name):
            return Obstacle(Reason.FLEET_PAUSED if fleet.paused else Reason.ROLE_PAUSED, [])
        if run.conversation_id:
            if turns is None:
                turns = open_turns([run])
            first = turns.get(run.conversation_id, run.id)
            if first != run.id:
                return Obstacle(Reason.CONVERSATION_BUSY, [first])
        own = [slot.run_id for slot in taken if slot.role_id == run.role_id]
        if run.branch and not run.begun:
            own += [slot.run_id for slot in self.waiting_branches if slot.role_id == run.role_id]
        if len(own) >= limits.max_parallel_runs_per_role:
            return Obstacle(Reason.ROLE_LIMIT, own, limits.max_parallel_runs_per_role)
        if len(taken) >= limits.max_parallel_runs:
            return Obstacle(Reason.FLEET_LIMIT, [slot.run_id for slot in taken], limits.max_parallel_runs)
        return Obstacle(Reason.NO_WORKER, [])


def queued(fleet: Fleet) -> QuerySet[Run]:
    """Work that has begun goes first, then the oldest. Branches come last, by their place in their lists."""
    return fleet.runs.filter(status=Status.QUEUED, replay=None).order_by("-begun", "branch", "created_at")


def admitted_replays(fleet: Fleet) -> list[Slot]:
    """The queued runs of replays that may start now. A pause does not stop them."""
    replayed = fleet.runs.filter(status__in=(Status.RUNNING, Status.QUEUED), replay__isnull=False)
    first = replayed.order_by("-status", "-begun", "branch", "created_at")[:MAX_REPLAYED_RUNS]  # running ones lead
    found = first.values_list("status", "id", *Slot._fields[1:])
    return [Slot(*slot) for status, *slot in found if status == Status.QUEUED]


def open_turns(runs: list[Run]) -> dict[int, UUID]:
    """The first unfinished run of each of these runs' conversations."""
    unfinished = Run.objects.filter(conversation__in={run.conversation_id for run in runs}, status__in=UNFINISHED)
    return dict(unfinished.filter(~_behind_a_turn()).values_list("conversation", "id"))


def paused(fleet: Fleet) -> Q:
    if fleet.paused:
        return Q(fleet=fleet)
    names = [name for name, role in fleet.spec.roles.items() if role.paused]
    return Q(role__in=fleet.roles.filter(name__in=names)) if names else Q(pk__in=[])


def admits(run: Run) -> bool:
    if run.replay_id:
        return any(slot.run_id == run.id for slot in admitted_replays(run.fleet))
    return run.status == Status.QUEUED and (all_fit(run.fleet) or decide(run.fleet).admits(run.id))


def all_fit(fleet: Fleet) -> bool:
    """Whether nothing holds up any queued run. That is the usual case, and one count shows it."""
    limits = fleet.spec.limits
    if fleet.paused or any(role.paused for role in fleet.spec.roles.values()):
        return False
    counts = rows.first(_DEMAND, fleet.pk, limits.max_parallel_runs + 1) or ()
    in_all, of_one_role, in_line, replayed = (count or 0 for count in counts)
    if replayed or in_line:  # a conversation's turn, or a branch, may wait for one that holds no slot
        return False
    return in_all <= limits.max_parallel_runs and of_one_role <= limits.max_parallel_runs_per_role


def decide(fleet: Fleet) -> Admission:
    limits = fleet.spec.limits
    per_role = limits.max_parallel_runs_per_role
    with_a_clock = Q(status=Status.WAITING, deadline__isnull=False, replay=None) & ~Q(branch="")
    running = slots(fleet.runs.filter(status=Status.RUNNING, replay=None))
    waiting = slots(fleet.runs.filter(with_a_clock)) if any(handoff.each for handoff in fleet.spec.handoffs) else []
    admitted: list[Slot] = []
    by_role = Counter(slot.role_id for slot in running)
    waiting_by_role = Counter(slot.role_id for slot in waiting)
    free = limits.max_parallel_runs - len(running)
    while free > 0:
        full = [role_id for role_id, count in by_role.items() if count >= per_role]
        no_new_branch = [role_id for role_id, count in waiting_by_role.items() if count + by_role[role_id] >= per_role]
        passed_over = paused(fleet) | Q(role_id__in=full) | Q(id__in=[slot.run_id for slot in admitted])
        if no_new_branch:
            passed_over |= Q(role_id__in=no_new_branch, begun=False) & ~Q(branch="")
        turn_has_come = Q(conversation=None) | ~_behind_a_turn()
        candidates = slots(queued(fleet).filter(turn_has_come).exclude(passed_over)[:free])
        more_may_fit = len(candidates) == free
        for slot in candidates:
            beside = waiting_by_role[slot.role_id] if slot.branch and not slot.begun else 0
            if by_role[slot.role_id] + beside < per_role:
                admitted.append(slot)
                by_role[slot.role_id] += 1
                free -= 1
        if not more_may_fit:
            break
    return Admission(fleet, running, admitted, waiting)


def slots(runs: QuerySet[Run]) -> list[Slot]:
    return [Slot(*row) for row in runs.values_list("id", "role_id", "rung_at", "wait_reason", "begun", "branch")]


def _behind_a_turn() -> Exists:
    earlier = Q(conversation=OuterRef("conversation"), conversation_turn__lt=OuterRef("conversation_turn"))
    return Exists(Run.objects.filter(earlier, status__in=UNFINISHED))
