"""Trying a draft of a role on its recent inputs, and publishing it."""

from functools import partial
from typing import Any

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid, TooMany
from apps.core.text import digest, storable
from apps.engine import triggers
from apps.evals.comparison import Comparison, compare
from apps.evals.models import Trial
from apps.fleets import definitions, saving
from apps.fleets.merge import same
from apps.fleets.models import Fleet, Role, RoleVersion
from apps.fleets.spec import RoleSpec
from apps.fleets.validation import validate
from apps.runs.creation import active_role, require_not_observed
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from apps.runs.states import UNFINISHED, Mode, Status, Trigger

__all__ = ["Comparison", "compare", "publish", "recent_inputs", "start"]

INPUTS = 5
MAX_RUNS_SEARCHED = 200
MAX_UNFINISHED_RUNS = 4 * INPUTS  # of one role's trials; beyond that they crowd out its real work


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
        if role.runs.filter(mode=Mode.TRIAL, status__in=UNFINISHED).count() >= MAX_UNFINISHED_RUNS:
            raise TooMany(f"Earlier trials of {role} are still under way. Wait for them, or cancel their runs.")
        draft = role.versions.create(
            draft=True,
            number=0,
            definition=content,
            author=actor.name[:254],
            author_account=actor.user,
            note=storable(note),
        )
        trial = role.trials.create(draft=draft, base=role.current, definition=spec.as_written())
        originals: list[Run | None] = [*recent_inputs(role)]
        for original in originals or [None]:
            reused = original if original and _stands_for(original, role.current) else None
            trial.cases.create(
                base_run=reused or _run(fleet, role, original, None, actor),
                draft_run=_run(fleet, role, original, draft, actor),
            )
        audit.record(actor, "role.try", fleet=fleet.slug, subject=role.name, after=trial.definition, note=note)
    return trial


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


def recent_inputs(role: Role) -> list[Run]:
    """The newest run for each of its last distinct inputs. A run without an input was told its date instead."""
    runs = role.runs.filter(mode=Mode.REAL, started_at__isnull=False, ended_at__isnull=False, payloads_expired=False)
    runs = runs.order_by("-created_at")
    found: dict[str, Run] = {}
    for run in runs[:MAX_RUNS_SEARCHED].iterator(chunk_size=INPUTS * 2):
        day = run.triggered_at.astimezone(role.fleet.zone).date().isoformat()
        found.setdefault(digest(run.input.strip() or [day]), run)
        if len(found) == INPUTS:
            break
    return list(found.values())


def _validated(fleet: Fleet, role: Role, definition: dict[str, Any]) -> RoleSpec:
    whole = fleet.definition | {"roles": fleet.definition["roles"] | {role.name: definition}}
    return validate(whole, slug=fleet.slug).roles[role.name]


def _stands_for(run: Run, version: RoleVersion) -> bool:
    """Whether it answered as a trial of that version would: with no caller, and no earlier turns to draw on."""
    alone = not run.parent_id and not run.conversation_id
    return alone and run.role_version_id == version.pk and run.status == Status.SUCCEEDED


def _run(fleet: Fleet, role: Role, original: Run | None, draft: RoleVersion | None, actor: Actor) -> Run:
    start = partial(triggers.start_run, fleet, role.name, Trigger.MANUAL, actor=actor, trial=True, draft=draft)
    if original:
        return start(original.input, triggered_at=original.triggered_at, baseline_at=original.baseline_at)
    return start(role.schedules.values_list("input", flat=True).first() or "")
