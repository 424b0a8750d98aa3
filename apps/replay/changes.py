"""What a replay changes, checked before anything starts."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from apps.agents import toolbox
from apps.core.errors import Forbidden, Invalid, Refused, TooLarge
from apps.core.text import as_text, did_you_mean, storable
from apps.fleets import definitions, permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action, Principal
from apps.fleets.spec import FleetSpec
from apps.fleets.validation import parse_file, validate
from apps.privacy.secrets import mask
from apps.replay import originals
from apps.runs.models import Replay, Run, Setup, Step, ToolCall
from apps.runs.states import Fault

MAX_RESULTS_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class OtherResult:
    shown: Any  # to the model
    value: Any


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Without any, the chain is replayed as it was."""

    as_it_is_now: bool = False  # start from today's fleet, and not from the one that the chain ran on
    file: str | bytes | None = None  # in place of either
    roles: dict[str, dict[str, Any]] = field(default_factory=dict)  # some keys of each; null is the default
    handoffs: dict[str, dict[str, Any]] = field(default_factory=dict)
    results: dict[str, OtherResult] = field(default_factory=dict)  # by the span id of a tool call


@dataclass(frozen=True)
class Plan:
    """The fields of a replay that has not started."""

    original: Run
    recorded_definition: dict[str, Any]
    later_definition: dict[str, Any] | None
    definition: dict[str, Any]
    results: dict[str, Any]

    @property
    def base(self) -> dict[str, Any]:
        return self.later_definition or self.recorded_definition


def plan(run: Run, changes: Changes) -> Plan:
    first = originals.first_run(run)
    fleet, recorded = first.fleet, originals.definition_for(first)
    later = fleet.definition if changes.as_it_is_now or changes.file is not None else None
    definition = _changed(fleet, later or recorded, changes)
    if first.role.name not in definition["roles"]:
        raise Invalid(_("This chain begins with {role}, which is no longer a role.").format(role=first.role))
    return Plan(first, recorded, later, definition, _other_results(first, changes.results))


def require_right(who: Principal, run: Run, changes: Changes) -> None:
    """To replay as it was or as it is, the right to run. To change something, the right to change it for real."""
    fleet = run.fleet
    if changes.file is not None or changes.handoffs:
        permissions.require(who, Action.MANAGE, fleet)
    if Action.MANAGE in permissions.allowed(who, fleet):
        return
    calls = ToolCall.objects.filter(run__in=originals.chain_of(run), span_id__in=storable(list(changes.results)))
    names = {*changes.roles, *calls.values_list("run__role__name", flat=True)}
    if changes.results and not calls:
        permissions.require(who, Action.MANAGE, fleet)
    for name in names:
        permissions.require(who, Action.EDIT_ROLE, fleet, fleet.roles.filter(name=storable(name)).first())
    for name, keys in changes.roles.items():
        require_within_role_owner(fleet, name, keys)
    if not names:
        require_right_to_run(who, run)


def is_allowed(who: Principal, run: Run, changes: Changes) -> bool:
    try:
        require_right(who, run, changes)
    except Refused:
        return False
    return True


def of_replay(replay: Replay) -> Changes:
    """Its changes, for asking who may repeat or publish them."""
    base, changed = (replay.later_definition or replay.recorded_definition), replay.definition
    before, after = (FleetSpec.model_validate(side).as_meant() for side in (base, changed))
    old_roles, new_roles = before.pop("roles"), after.pop("roles")
    if before != after or old_roles.keys() != new_roles.keys():
        return Changes(file=as_text(changed))
    roles = {name: keys for name in new_roles if (keys := keys_between(old_roles[name], new_roles[name]))}
    return Changes(roles=roles, results={span_id: OtherResult(**it) for span_id, it in replay.results.items()})


def keys_between(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The keys that turn one role or contract into the other."""
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


def require_right_to_run(who: Principal, run: Run) -> None:
    """A role's owner may replay the chains that the role is part of."""
    roles = run.fleet.roles.filter(pk__in=originals.chain_of(run).values("role"))
    if not any(Action.RUN in permissions.allowed(who, run.fleet, role) for role in roles):
        permissions.require(who, Action.RUN, run.fleet)


def require_within_role_owner(fleet: Fleet, name: str, keys: dict[str, Any]) -> None:
    before = fleet.spec.roles[name]
    after = validate(_with_roles(fleet.definition, {name: keys})).roles[name]
    problems = [problem.message for problem in permissions.beyond_role_owner(before, after)]
    if after.owner != before.owner:
        problems.append(_("Only the fleet's owners can change a role's owner."))
    if problems:
        raise Forbidden(" ".join(problems))


def _changed(fleet: Fleet, base: dict[str, Any], changes: Changes) -> dict[str, Any]:
    definition = base if changes.file is None else parse_file(changes.file, slug=fleet.slug).as_written()
    definition = _with_handoffs(_with_roles(definition, changes.roles), changes.handoffs)
    if definition == base:  # what was stored once still runs, also if it would be refused today
        return base
    spec = validate(definition, slug=fleet.slug)
    definitions.refuse_new_problems(spec, fleet.spec, FleetSpec.model_validate(base))
    return spec.as_written()


def _with_roles(definition: dict[str, Any], changed: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return definition | {"roles": _with_keys(definition["roles"], changed, "roles")}


def _with_handoffs(definition: dict[str, Any], changed: dict[str, dict[str, Any]]) -> dict[str, Any]:
    if not changed:
        return definition
    by_name = {handoff["handoff"]: handoff for handoff in definition.get("handoffs", [])}
    return definition | {"handoffs": list(_with_keys(by_name, changed, "handoffs").values())}


def _with_keys(sections: dict[str, Any], changed: dict[str, dict[str, Any]], where: str) -> dict[str, Any]:
    for name in changed.keys() - sections.keys():
        message = _("{where}: there is no {name!r}.").format(where=where, name=name)
        raise Invalid(message + did_you_mean(name, sections))
    return {name: section | changed.get(name, {}) for name, section in sections.items()}


def replaceable_calls(first: Run) -> list[ToolCall]:
    """The calls of the chain that a replay takes from the record."""
    calls = ToolCall.objects.filter(run__in=originals.chain_of(first), turn__gt=0).exclude(fault=Fault.BAD_CALL)
    calls = calls.select_related("run__role").defer("run__input", "run__output")
    setups = Setup.objects.filter(digest__in=calls.values("run__setup"))
    outside = {
        (setup.digest, name)
        for setup in setups
        for name, tool in toolbox.unpack(setup).items()
        if not tool.stays_inside
    }
    # The service's own searches are part of a reply.
    own_step = Step.objects.filter(run=OuterRef("run"), turn=OuterRef("turn"), position=OuterRef("position"))
    calls = calls.filter(Exists(own_step) | Q(result_digest="")).order_by("run__created_at", "turn", "position")
    return [call for call in calls if (call.run.setup_id, call.name) in outside]


def _other_results(first: Run, results: dict[str, OtherResult]) -> dict[str, Any]:
    if not results:
        return {}
    for span_id in results.keys() - {call.span_id for call in replaceable_calls(first)}:
        message = _(
            "results: {span_id!r} is not the span of a tool call that this chain has on record. "
            "Memory, hand-off and delegate calls are executed anew, so they cannot be given a result."
        )
        raise Invalid(message.format(span_id=span_id))
    stored = {span_id: mask(storable(vars(result))) for span_id, result in results.items()}
    if sum(len(as_text(result.shown)) for result in results.values()) > MAX_RESULTS_CHARACTERS:
        raise TooLarge(_("results: together they may have {most:,} characters.").format(most=MAX_RESULTS_CHARACTERS))
    return stored
