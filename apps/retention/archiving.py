"""Putting a fleet away. It starts nothing and alerts nobody, and keeps its slug, its history and its spend."""

from django.db.models import Q

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.alerts import incidents
from apps.approvals.models import Approval
from apps.core import clock
from apps.engine import controls, decisions
from apps.fleets.models import Fleet
from apps.runs.locking import locked_fleet


def archive(fleet: Fleet, *, actor: Actor) -> Fleet:
    with locked_fleet(fleet) as fleet:
        if fleet.archived_at is None:
            fleet = controls.set_fleet_paused(fleet, True, actor=actor)
            fleet.archived_at = clock.now()
            fleet.save(update_fields=["archived_at"])
            incidents.clear(fleet, Q())
            audit.record(actor, "fleet.archive", fleet=fleet.slug, subject=fleet.slug)
    controls.cancel_all(fleet.runs.all(), actor=actor)
    for approval in fleet.approvals.filter(status=Approval.Status.PENDING):
        decisions.expire(approval)
    return fleet


def restore(fleet: Fleet, *, actor: Actor) -> Fleet:
    """It stays paused, so that an owner can look it over before its schedules spend again."""
    with locked_fleet(fleet) as fleet:
        if fleet.archived_at:
            fleet.archived_at = None
            fleet.save(update_fields=["archived_at"])
            audit.record(actor, "fleet.restore", fleet=fleet.slug, subject=fleet.slug)
    return fleet
