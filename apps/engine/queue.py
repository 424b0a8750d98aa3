"""A fleet's queue as it stands, for people and programs."""

from dataclasses import dataclass
from uuid import UUID

from apps.engine import admission
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.runs.states import Reason, Status

STARTING = "starting"


@dataclass(frozen=True)
class Place:
    run: Run
    position: int
    reason: str
    waits_for: list[UUID]

    @property
    def explanation(self) -> str:
        return "About to start" if self.reason == STARTING else Reason(self.reason).label


@dataclass(frozen=True)
class Queue:
    running: list[Run]
    queued: list[Place]
    queued_count: int


def look(fleet: Fleet, *, limit: int = 1000) -> Queue:
    related = ("role", "role_version", "conversation")
    decision = admission.decide(fleet)
    running = list(
        fleet.runs.filter(status=Status.RUNNING, replay=None).select_related(*related).order_by("started_at")
    )
    waiting = admission.queued(fleet).exclude(id__in=[run.id for run in running])  # one may have come back meanwhile
    queued = list(waiting.select_related(*related)[:limit])
    turns, places = admission.open_turns(queued), []
    for position, run in enumerate(queued, 1):
        reason, holder_ids, _ = decision.obstacle(run, turns)
        just_admitted = reason == Reason.NO_WORKER and run.wait_reason != Reason.NO_WORKER
        places.append(Place(run, position, STARTING if just_admitted else reason, holder_ids))
    return Queue(running, places, len(places) if len(places) < limit else waiting.count())
