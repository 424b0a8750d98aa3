"""A draft of a role: keeping it, trying it on a fresh input, and publishing it."""

from functools import partial
from typing import Any

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid, TooMany
from apps.core.text import storable
from apps.engine import triggers
from apps.evals.comparison import Comparison, compare
from apps.evals.models import Trial
from apps.fleets import definitions, saving
from apps.fleets.merge import same
from apps.fleets.models import Fleet, Role
from apps.fleets.spec import RoleSpec
from apps.fleets.validation import validate
from apps.runs.creation import active_role, require_not_observed
from apps.runs.locking import locked_fleet
from apps.runs.states import UNFINISHED, Mode, Trigger

__all__ = ["Comparison", "compare", "publish", "start", "try_input"]

MAX_UNFINISHED_RUNS = 20  # of one role's trials; beyond that they crowd out its real work


def start(role: Role, definition: dict[str, Any], *, actor: Actor, note: str = "") -> Trial:
    """`definition` is the whole role, as in the fleet file. Nothing about the role itself changes."""
    with locked_fleet(role.fleet) as fleet:
        role = active_role(fleet, role.name)
        require_not_observed(role)
        assert role.current
        spec = _validated(fleet, role, definition)
        content = saving.version_definition(spec)
        if same(content, saving.version_definition(role.current.spec)):
            raise Invalid(f"The draft is the same as version {role.current.number}. Change something, then try it.")
        draft = role.versions.create(
            draft=True,
            number=0,
            definition=content,
            author=actor.name[:254],
            author_account=actor.user,
            note=storable(note),
        )
        trial = role.trials.create(draft=draft, base=role.current, definition=spec.as_written())
        audit.record(actor, "role.try", fleet=fleet.slug, subject=role.name, after=trial.definition, note=note)
    return trial


def try_input(trial: Trial, text: str, *, actor: Actor) -> None:
    """Runs the role alone, in the world as it is: once as it is, and once as the draft."""
    with locked_fleet(trial.role.fleet) as fleet:
        role = trial.role
        if role.runs.filter(mode=Mode.TRIAL, status__in=UNFINISHED).count() >= MAX_UNFINISHED_RUNS:
            raise TooMany(f"Earlier trials of {role} are still under way. Wait for them, or cancel their runs.")
        run = partial(triggers.start_run, fleet, role.name, Trigger.MANUAL, text, actor=actor, trial=True)
        trial.cases.create(base_run=run(), draft_run=run(draft=trial.draft))


def publish(trial: Trial, *, actor: Actor, note: str = "") -> definitions.Applied:
    """Makes the draft the role's next version, unless the role was edited since the trial began."""
    name = trial.role.name

    def change(definition: dict[str, Any]) -> None:
        current = active_role(trial.role.fleet, name).current
        if current and current != trial.base:
            raise Conflict(f"{current.author} has saved version {current.number} since this trial. Try it again.")
        kept = {key: value for key, value in definition["roles"][name].items() if key in saving.NOT_IN_A_VERSION}
        tried = {key: value for key, value in trial.definition.items() if key not in saving.NOT_IN_A_VERSION}
        definition["roles"][name] = tried | kept

    return definitions.edit(trial.role.fleet, change, actor=actor, note=note or trial.draft.note)


def _validated(fleet: Fleet, role: Role, definition: dict[str, Any]) -> RoleSpec:
    whole = fleet.definition | {"roles": fleet.definition["roles"] | {role.name: definition}}
    return validate(whole, slug=fleet.slug).roles[role.name]
