"""Changing a fleet, by a file or from the browser, and printing it back."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden
from apps.core.text import storable
from apps.fleets import needs, saving
from apps.fleets.checks import expression_trials, model_choice, patterns, slack_channels
from apps.fleets.merge import differences, merge
from apps.fleets.models import Fleet
from apps.fleets.problems import InvalidDefinition, Problem
from apps.fleets.spec import FleetSpec
from apps.fleets.validation import parse_file, validate, with_lines
from apps.fleets.writer import to_yaml

__all__ = ["Applied", "Conflict", "InvalidDefinition", "Problem", "apply_file", "edit", "export"]


@dataclass(frozen=True)
class Applied:
    fleet: Fleet  # after a dry run, as it would be: read its `spec`, and do not save it
    changes: list[str]  # what changed, then which browser edits were kept, then warnings
    changed: bool


def apply_file(
    content: bytes | str,
    *,
    actor: Actor,
    slug: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    note: str = "",
) -> Applied:
    """Loads a fleet file, all or nothing. `slug` is the only fleet that it may name."""
    file = parse_file(content, slug=slug)
    with write_transaction():
        # Of two first applies, the unique slug makes the second wait here and then find the other's row.
        fleet, created = Fleet.objects.select_for_update(no_key=True).get_or_create(
            slug=file.fleet, defaults={"definition": {}}
        )
        earlier = [] if created else [fleet.spec, _last_applied(fleet)]
        if problems := _new_problems(file, *earlier):
            raise InvalidDefinition(with_lines(problems, content))
        spec, remarks = (file, []) if created else _with_browser_edits(fleet, file, force=force)
        fleet.last_applied = file.as_written()
        changes = _store(fleet, spec, "fleet.apply", actor, note)
        transaction.set_rollback(dry_run)
    return Applied(fleet, [*changes, *remarks, *_warnings(fleet, spec)], bool(changes))


def edit(
    fleet: Fleet, change: Callable[[dict[str, Any]], None], *, actor: Actor, note: str = "", dry_run: bool = False
) -> Applied:
    """Lets `change` alter a copy of the newest definition, under the fleet's lock, and saves it as a file would be."""
    with write_transaction():
        fleet = Fleet.objects.select_for_update(no_key=True).get(pk=fleet.pk)
        definition = copy.deepcopy(fleet.definition)
        change(definition)
        before, spec = fleet.spec, validate(definition, slug=fleet.slug)
        refuse_new_problems(spec, before)
        _check_owners(spec, fleet, actor)
        changes = _store(fleet, spec, "fleet.edit", actor, note)
        transaction.set_rollback(dry_run)
    return Applied(fleet, [*changes, *_warnings(fleet, spec, before)], bool(changes))


def export(fleet: Fleet) -> str:
    return to_yaml(fleet.definition)


def _last_applied(fleet: Fleet) -> FleetSpec:
    return FleetSpec.model_validate(fleet.last_applied or fleet.definition)


def _new_problems(spec: FleetSpec, *earlier: FleetSpec) -> list[Problem]:
    rules = (model_choice, slack_channels, patterns, expression_trials)
    return [problem for each in rules for problem in each.new_problems(spec, *earlier)]


def refuse_new_problems(spec: FleetSpec, *earlier: FleetSpec) -> None:
    if problems := _new_problems(spec, *earlier):
        raise InvalidDefinition(problems)


def _check_team(spec: FleetSpec, team: str | None, actor: Actor) -> None:
    """A team's budget binds its fleets, so their owners may neither leave it nor spend another's."""
    if spec.team != team and not actor.is_administrator:
        advice = f"Keep the line `team: {team}`." if team else "Leave `team` out."
        raise Forbidden(f"team: only an administrator changes a fleet's team. {advice}")


def _check_owners(spec: FleetSpec, fleet: Fleet, actor: Actor) -> None:
    """A mistyped address must not lock the owners out."""
    if actor.is_administrator or (spec.owner, spec.backup_owner) == (fleet.spec.owner, fleet.spec.backup_owner):
        return
    owners = User.objects.filter(email__in=[spec.owner, spec.backup_owner])
    if not any(owner.has_joined and owner.is_confirmed_for(fleet.slug) for owner in owners):
        message = "The fleet would have no owner who can sign in. A hand-over on the People page waits until they can."
        raise InvalidDefinition([Problem(("owner",), message)])


def _with_browser_edits(fleet: Fleet, file: FleetSpec, *, force: bool) -> tuple[FleetSpec, list[str]]:
    merged = merge(_last_applied(fleet), fleet.spec, file)
    advice = "Nothing was changed. Bring the file in line with `fleetdash export`, or force it to let the file win."
    if merged.conflicts and not force:
        raise Conflict("\n".join(["Conflict: changed both in the browser and in the file.", *merged.conflicts, advice]))
    try:
        spec = validate(merged.definition) if merged.kept else FleetSpec.model_validate(merged.definition)
        refuse_new_problems(spec, fleet.spec, file)
    except InvalidDefinition as error:
        if force:
            return file, [f"Dropped the browser's edit of {field}" for field in merged.kept]
        raise Conflict(f"Conflict: the file does not fit the edits made in the browser.\n{error}\n{advice}") from error
    return spec, [f"Kept the browser's edit of {field}" for field in merged.kept]


def _store(fleet: Fleet, spec: FleetSpec, action: str, actor: Actor, note: str) -> list[str]:
    before = fleet.definition or None
    _check_team(spec, fleet.spec.team if before else None, actor)
    if before:
        changes = differences(fleet.spec, spec)
    else:
        changes = [f"Created the fleet {fleet.slug}", *(f"Added roles.{name}" for name in spec.roles)]
        changes += [f"Added handoffs.{handoff.handoff}" for handoff in spec.handoffs]
    if changes:
        saving.save(fleet, spec, actor=actor, note=storable(note))
        subject = "\n".join(changes)
        audit.record(actor, action, fleet=fleet.slug, subject=subject, before=before, after=fleet.definition, note=note)
    else:  # at most the spelling or the order is new
        fleet.definition = spec.as_written()
        fleet.changes += 1
        fleet.save(update_fields=["definition", "last_applied", "changes"])
    return changes


def _warnings(fleet: Fleet, spec: FleetSpec, *earlier: FleetSpec) -> list[str]:
    problems = [*needs.warnings(spec, fleet.load_secrets()), *slack_channels.problems(spec)]
    problems += [
        *model_choice.problems(spec),
        *model_choice.unpriced(spec, *earlier),
        *expression_trials.warnings(spec),
    ]
    return [f"Warning: {problem}" for problem in problems]
