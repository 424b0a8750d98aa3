"""Cancel, pause and resume."""

from contextlib import suppress
from typing import Any

from django.db.models import QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict
from apps.engine import endings
from apps.engine.dispatch import dispatch
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.runs.creation import active_role, require_not_observed
from apps.runs.locking import locked_fleet, locked_run
from apps.runs.models import Run
from apps.runs.states import Ending, Fault, Status


def cancel(run: Run, *, actor: Actor) -> Run:
    """Frees the slot at once. The worker notices within a second, and can write nothing meanwhile."""
    with locked_run(run) as run:
        if run.status == Status.CANCELLED:
            return run
        if run.is_finished:
            raise Conflict(f"This run has already ended as {run.status}.")
        endings.end(run, Ending(Status.CANCELLED, error=f"Cancelled by {actor.name}.", fault=Fault.CANCELLED))
        audit.record(actor, "run.cancel", fleet=run.fleet.slug, subject=str(run.id))
    return run


def cancel_all(runs: QuerySet[Run], *, actor: Actor) -> int:
    """One transaction each, since they may be many. The back of the queue goes first, so that none of them starts."""
    unfinished = runs.filter(ended_at=None, parent=None).only("fleet").order_by("begun", "-branch", "-created_at")
    count = 0
    for run in unfinished:
        with suppress(Conflict):  # it has ended meanwhile
            cancel(run, actor=actor)
            count += 1
    return count


def set_fleet_paused(fleet: Fleet, paused: bool, *, actor: Actor) -> Fleet:
    with locked_fleet(fleet) as fleet:
        if fleet.paused != paused:
            fleet.require_not_archived()
            fleet.paused = paused
            fleet.save(update_fields=["paused"])
            action = "fleet.pause" if paused else "fleet.resume"
            audit.record(actor, action, fleet=fleet.slug, subject=fleet.slug, before=not paused, after=paused)
            dispatch(fleet)
    return fleet


def set_role_paused(fleet: Fleet, role_name: str, paused: bool, *, actor: Actor) -> Fleet:
    """An edit of the role's `paused`, so it survives a fleet file that leaves that field alone."""

    def change(definition: dict[str, Any]) -> None:
        definition["roles"][role_name]["paused"] = paused

    with locked_fleet(fleet) as fleet:
        require_not_observed(active_role(fleet, role_name))
        if fleet.spec.roles[role_name].paused != paused:
            fleet = definitions.edit(fleet, change, actor=actor).fleet
            action = "role.pause" if paused else "role.resume"
            audit.record(actor, action, fleet=fleet.slug, subject=role_name, before=not paused, after=paused)
            dispatch(fleet)
    return fleet
