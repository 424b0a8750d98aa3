"""A person stopped the work: they paused the role or the fleet, or cancelled the run."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from apps.accounts.models import AuditEntry
from apps.core import clock
from apps.diagnosis.causes import Action, Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.blocked_runs import blocked_runs
from apps.diagnosis.rules.shared import ended_by, in_run, retry, start
from apps.diagnosis.skipped_starts import Why
from apps.diagnosis.wording import the, when
from apps.fleets.models import Fleet
from apps.runs.vocabulary import PAUSED, Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    fleet = lineage.fleet
    for skip in lineage.skips:
        if skip.why == Why.PAUSED:
            skipped = f"its run {when(skip.due_at, fleet)} was skipped" if skip.due_at else "nothing starts"
            fields = _pause(fleet, skip.role, skip.due_at, then=[start(skip.role)])
            yield Cause(code=Code.ROLE_PAUSED, role=skip.role, at=skip.due_at, effect=skipped, **fields)
    held = list(blocked_runs(lineage, *PAUSED))
    for blocked in held:
        run = blocked.run
        yield blocked.cause(Code.ROLE_PAUSED, **_pause(fleet, run.role.name, run.ended_at, then=retry(lineage, run)))
    for node in ended_by(lineage, Fault.CANCELLED):
        run = node.run
        if not lineage.ended_with_its_caller(run) and all(blocked.run != run for blocked in held):
            yield in_run(
                Code.ROLE_PAUSED,
                run,
                subjects=[str(run.id)],
                clause=f"the run of {the(node.role)} was cancelled",
                aside=f"{run.error.removeprefix('Cancelled ').rstrip('.')} {when(run.ended_at or clock.now(), fleet)}",
                fix="Run it again if its work is still wanted.",
                remedies=retry(lineage, run),
            )


def _pause(fleet: Fleet, role: str, at: datetime | None, *, then: list[Link]) -> dict[str, Any]:
    entry = _last_pause(fleet, role, at or clock.now())
    whole_fleet = entry.action == "fleet.pause" if entry else fleet.paused
    resume = [Link("Resume the fleet", Action.RESUME_FLEET)] if fleet.paused else []
    if role in fleet.spec.roles and fleet.spec.roles[role].paused:
        resume.append(Link(f"Resume {role}", Action.RESUME_ROLE, (role,), role))
    return {
        "subjects": [fleet.slug if whole_fleet else role],
        "clause": f"{the('fleet' if whole_fleet else role)} {'is' if resume else 'was'} paused",
        "aside": f"by {entry.actor} {when(entry.at, fleet)}" if entry else "",
        "fix": "Resume it, then start what was skipped." if resume else "It has been resumed since. Run it again.",
        "evidence": [Link(role, Page.ROLE, (role,))],
        "remedies": resume + then,
    }


def _last_pause(fleet: Fleet, role: str, before: datetime) -> AuditEntry | None:
    """The pause that was in force. A role is paused by an edit, whether from a button, admin or a file."""
    entries = AuditEntry.objects.filter(fleet=fleet.slug, at__lte=before).defer("before", "after").order_by("at")
    of_fleet = entries.filter(action__in=("fleet.pause", "fleet.resume")).last()
    if of_fleet and of_fleet.action == "fleet.pause":
        return of_fleet
    return entries.filter(subject__contains=f"roles.{role}.paused").last()
