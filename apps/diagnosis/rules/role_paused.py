"""A person paused the role or the fleet."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from typing import Any

from django.utils.translation import gettext as _

from apps.accounts.models import AuditEntry
from apps.core import clock
from apps.diagnosis.causes import Action, Cause, Code, Link, Page, start_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.diagnosis.wording import when
from apps.engine.models import Tick
from apps.fleets.models import Fleet
from apps.runs.states import PAUSED


def find(lineage: Lineage) -> Iterator[Cause]:
    fleet = lineage.fleet
    last_pause = cache(partial(_last_pause, fleet))  # a paused role may have many runs in the queue
    for skip in lineage.skips:
        if skip.reason == Tick.Result.PAUSED:
            effect = _("nothing starts")
            if skip.due_at:
                effect = _("its run {when} was skipped").format(when=when(skip.due_at, fleet))
            fields = _describe_pause(fleet, skip.role, last_pause(skip.role, skip.due_at), [start_link(skip.role)])
            yield Cause(code=Code.ROLE_PAUSED, role=skip.role, at=skip.due_at, effect=effect, **fields)
    for blocked in blocked_runs(lineage, *PAUSED):
        node = blocked.node
        fields = _describe_pause(fleet, node.role, last_pause(node.role, node.run.ended_at), node.retry_links)
        yield blocked.cause(Code.ROLE_PAUSED, **fields)


def _describe_pause(fleet: Fleet, role: str, entry: AuditEntry | None, then: list[Link]) -> dict[str, Any]:
    whole_fleet = entry.action == "fleet.pause" if entry else fleet.paused
    resume = [Link(_("Resume the fleet"), Action.RESUME_FLEET)] if fleet.paused else []
    if role in fleet.spec.roles and fleet.spec.roles[role].paused:
        resume.append(Link(_("Resume {role}").format(role=role), Action.RESUME_ROLE, (role,), role))
    if resume:
        clause = _("the fleet is paused") if whole_fleet else _("the {role} is paused")
        fix = _("Resume it, then start what was skipped.")
    else:
        clause = _("the fleet was paused") if whole_fleet else _("the {role} was paused")
        fix = _("It has been resumed since. Run it again.")
    return {
        "subjects": [fleet.slug if whole_fleet else role],
        "clause": clause.format(role=role),
        "aside": _("by {actor} {when}").format(actor=entry.actor, when=when(entry.at, fleet)) if entry else "",
        "fix": fix,
        "evidence": [Link(role, Page.ROLE, (role,))],
        "remedies": resume + then,
    }


def _last_pause(fleet: Fleet, role: str, at: datetime | None) -> AuditEntry | None:
    """The pause that was in force then, or now. A role is paused by an edit, whether from a button, admin or a file."""
    entries = AuditEntry.objects.filter(fleet=fleet.slug, at__lte=at or clock.now())
    entries = entries.defer("before", "after").order_by("at")
    of_fleet = entries.filter(action__in=("fleet.pause", "fleet.resume")).last()
    if of_fleet and of_fleet.action == "fleet.pause":
        return of_fleet
    return entries.filter(subject__contains=f"roles.{role}.paused").last()
