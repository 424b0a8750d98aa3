"""The versions of roles and contracts that a replay goes by. What the fleet has never had becomes a draft."""

from itertools import chain

from apps.accounts.audit import Actor
from apps.fleets import saving
from apps.fleets.merge import same
from apps.fleets.models import ContractVersion, RoleVersion
from apps.fleets.spec import HandoffSpec, RoleSpec
from apps.runs.models import Replay

MAX_VERSIONS_SEARCHED = 50  # for one that equals what the replay needs; failing that, it gets a draft


def attach(replay: Replay, actor: Actor) -> None:
    spec = replay.spec
    replay.role_versions.add(*(_of_role(replay, name, role, actor) for name, role in spec.roles.items()))
    replay.contract_versions.add(*(_of_contract(replay, handoff, actor) for handoff in spec.handoffs))


def _of_role(replay: Replay, name: str, spec: RoleSpec, actor: Actor) -> RoleVersion:
    role, _ = replay.fleet.roles.get_or_create(name=name, defaults={"archived": True})
    definition = saving.version_definition(spec)
    recorded = role.versions.filter(pk__in=replay.recorded_runs.values("role_version"))
    others = role.versions.order_by("draft", "-pk")[:MAX_VERSIONS_SEARCHED]
    for version in chain(recorded, others):
        if same(saving.version_definition(version.spec), definition):
            return version
    return role.versions.create(definition=definition, **_draft_by(actor))


def _of_contract(replay: Replay, spec: HandoffSpec, actor: Actor) -> ContractVersion:
    contract, _ = replay.fleet.contracts.get_or_create(name=spec.handoff, defaults={"archived": True})
    for version in contract.versions.order_by("draft", "-pk")[:MAX_VERSIONS_SEARCHED]:
        if same(saving.contract_meaning(version.spec), saving.contract_meaning(spec)):
            return version
    return contract.versions.create(definition=spec.as_meant(), schema=spec.compiled_schema, **_draft_by(actor))


def _draft_by(actor: Actor) -> dict[str, object]:
    return {"draft": True, "number": 0, "author": actor.name[:254], "author_account": actor.user}
