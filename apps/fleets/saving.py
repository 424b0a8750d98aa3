"""Keeping a fleet's rows in step with its definition. The caller holds the lock on the fleet."""

from typing import Any

from django.contrib.auth.hashers import make_password

from apps.accounts.audit import Actor
from apps.accounts.models import Team, User
from apps.core import clock, cron
from apps.core.text import one_line
from apps.fleets import channels
from apps.fleets.merge import same
from apps.fleets.models import Contract, Fleet, Role, RoleVersion, Schedule
from apps.fleets.spec import FleetSpec, HandoffSpec, RoleSpec

NOT_IN_A_VERSION = ("owner", "paused")  # they do not change what a role does


def save(fleet: Fleet, spec: FleetSpec, *, actor: Actor, note: str) -> None:
    zone_changed = bool(fleet.definition) and fleet.spec.timezone != spec.timezone
    # In one order, so that two fleets that invite the same people cannot deadlock.
    people = {address: _person(address) for address in sorted(addresses(spec))}
    fleet.definition = spec.as_written()
    fleet.title = one_line(spec.title) or fleet.slug
    fleet.team = Team.objects.get_or_create(name=spec.team)[0] if spec.team else None
    fleet.owner = people.get(spec.owner or "")
    fleet.backup_owner = people.get(spec.backup_owner or "")
    fleet.holds_confidential |= spec.marks_confidential
    fleet.revision += 1
    fleet.changes += 1
    fleet.save()

    authorship = {"author": actor.name[:254], "author_account": actor.user, "note": note}
    roles = {role.name: role for role in fleet.roles.select_related("current")}
    scheduled = set(Schedule.objects.filter(role__fleet=fleet).values_list("role", flat=True))
    for name, role_spec in spec.roles.items():
        role = roles.get(name) or fleet.roles.create(name=name)
        role.owner = people.get(role_spec.owner or "")
        _save_role(role, role_spec, authorship)
        if role.pk in scheduled or role_spec.triggers:
            _save_schedules(role, role_spec, fleet, zone_changed)
    if removed := [role for name, role in roles.items() if name not in spec.roles and not role.archived]:
        fleet.roles.filter(pk__in=[role.pk for role in removed]).update(archived=True)
        Schedule.objects.filter(role__in=removed).delete()
    channels.claim(fleet, spec, actor=actor)

    contracts = {contract.name: contract for contract in fleet.contracts.select_related("current")}
    for handoff in spec.handoffs:
        contract = contracts.get(handoff.handoff) or fleet.contracts.create(name=handoff.handoff)
        _save_contract(contract, handoff, authorship)
    if dropped := contracts.keys() - {handoff.handoff for handoff in spec.handoffs}:
        fleet.contracts.filter(name__in=dropped).update(archived=True)


def addresses(spec: FleetSpec) -> set[str]:
    named = (spec.owner, spec.backup_owner, *(role.owner for role in spec.roles.values()))
    return {address for address in named if address} | spec.approvers


def version_definition(spec: RoleSpec) -> dict[str, Any]:
    """What a RoleVersion stores. Defaults are spelled out, so it means the same after they change."""
    return {key: value for key, value in spec.as_meant().items() if key not in NOT_IN_A_VERSION}


def _person(address: str) -> User:
    defaults = {"email": address, "password": make_password(None)}
    return User.objects.get_or_create(email__iexact=address, defaults=defaults)[0]


def _save_role(role: Role, spec: RoleSpec, authorship: dict[str, Any]) -> None:
    definition = version_definition(spec)
    if role.current is None or not same(version_definition(role.current.spec), definition):
        number = role.current.number + 1 if role.current else 1
        role.current = RoleVersion.objects.create(role=role, number=number, definition=definition, **authorship)
    role.archived = False
    role.save(update_fields=["current", "owner", "archived"])


def _save_schedules(role: Role, spec: RoleSpec, fleet: Fleet, zone_changed: bool) -> None:
    inputs = {trigger.cron: trigger.input for trigger in spec.triggers if trigger.cron}
    role.schedules.exclude(cron__in=inputs).delete()
    for line, text in inputs.items():
        fresh = {"input": text, "next_at": cron.next_tick(line, fleet.zone, clock.now())}
        # A schedule that stays keeps its moment, or a tick that is due right now would be lost.
        role.schedules.update_or_create(
            cron=line, create_defaults=fresh, defaults=fresh if zone_changed else {"input": text}
        )


def _save_contract(contract: Contract, spec: HandoffSpec, authorship: dict[str, Any]) -> None:
    current = contract.current
    if current is None or not same(contract_meaning(current.spec), contract_meaning(spec)):
        contract.current = contract.versions.create(
            number=current.number + 1 if current else 1,
            definition=spec.as_meant(),
            schema=spec.compiled_schema,
            **authorship,
        )
    contract.archived = False
    contract.save(update_fields=["current", "archived"])


def contract_meaning(spec: HandoffSpec) -> dict[str, Any]:
    return spec.as_meant() | {"schema": _in_any_order(spec.compiled_schema), "json_schema": None}


def _in_any_order(schema: Any) -> Any:
    """Moving a field of the shorthand moves it in `required`, which changes nothing."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: sorted(value, key=str) if key == "required" and isinstance(value, list) else _in_any_order(value)
        for key, value in schema.items()
    }
