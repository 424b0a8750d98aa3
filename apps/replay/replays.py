"""Starting a replay, stopping it, and publishing what it changed."""

from dataclasses import fields
from typing import Any

from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict, TooMany
from apps.engine import controls
from apps.engine.dispatch import dispatch
from apps.fleets import definitions
from apps.fleets.merge import differences, merge
from apps.fleets.spec import EvalSpec, FleetSpec
from apps.replay import originals, versions
from apps.replay.changes import Plan
from apps.replay.models import Purpose
from apps.runs.creation import create_replayed
from apps.runs.locking import locked_fleet
from apps.runs.models import Replay
from apps.runs.states import UNFINISHED

MAX_UNFINISHED_REPLAYS = 500  # of one fleet
MAX_REPEATS_SHOWN = 10  # a chain's newest replays, among which repeats are counted


def start(plan: Plan, *, actor: Actor, evals: dict[str, list[EvalSpec]] | None = None, **purpose: Any) -> Replay:
    """`evals` are graded beside the roles' own. `purpose` has the fields of a `Purpose`."""
    with locked_fleet(plan.original.fleet) as fleet:
        fleet.require_not_archived()
        originals.first_run(plan.original)  # retention may have come between
        under_way = fleet.runs.filter(status__in=UNFINISHED, replay__isnull=False).values("replay").distinct()
        if under_way.count() >= MAX_UNFINISHED_REPLAYS:
            message = _("{most} replays are under way already. Wait for them, or stop some.")
            raise TooMany(message.format(most=MAX_UNFINISHED_REPLAYS))
        written = {role: [spec.as_written() for spec in specs] for role, specs in (evals or {}).items()}
        replay = fleet.replays.create(**vars(plan), evals=written)
        versions.attach(replay, actor)
        if replay.spec.marks_confidential and not fleet.holds_confidential:
            fleet.holds_confidential = True
            fleet.save(update_fields=["holds_confidential"])
        if any(purpose.values()):
            Purpose.objects.create(replay=replay, **purpose)
        create_replayed(replay, requested_by=actor)
        subject, note = str(plan.original.id), "\n".join(edits(replay))
        audit.record(actor, "run.replay", fleet=fleet.slug, subject=subject, after=str(replay.id), note=note)
        dispatch(fleet)
    return replay


def repeat(replay: Replay, *, actor: Actor) -> Replay:
    """The same again: a model may answer otherwise each time."""
    if replay.runs.filter(payloads_expired=True).exists():
        raise Conflict(_("The payloads of this replay have expired, so it cannot be repeated."))
    plan = Plan(*(getattr(replay, field.name) for field in fields(Plan)))
    evals = {role: replay.evals_of(role) for role in replay.evals}
    purpose = Purpose.objects.filter(replay=replay).values("case_id", "trial_id", "cause").first()
    return start(plan, actor=actor, evals=evals, **dict(purpose or {}))


def repeats(replay: Replay) -> list[Replay]:
    """Its chain's newest replays with the same changes, itself among them."""
    others = replay.original.replays.order_by("-created_at")[:MAX_REPEATS_SHOWN]
    return [other for other in others if (other.definition, other.results) == (replay.definition, replay.results)]


def stop(replay: Replay, *, actor: Actor) -> None:
    with locked_fleet(replay.fleet):
        while run := replay.runs.filter(ended_at=None, parent=None).first():  # an ending may start a join
            controls.cancel(run, actor=actor)


def edits(replay: Replay) -> list[str]:
    """A line for each field that it changed in the definition that it started from."""
    return differences(base_of(replay), replay.spec)


def base_of(replay: Replay) -> FleetSpec:
    return FleetSpec.model_validate(replay.later_definition) if replay.later_definition else replay.recorded_spec


def is_published(replay: Replay) -> bool:
    """Whether the fleet has its changes by now."""
    now = replay.fleet.spec
    merged = merge(base_of(replay), now, replay.spec)
    return not merged.conflicts and not differences(now, FleetSpec.model_validate(merged.definition))


def publish(replay: Replay, *, actor: Actor, note: str = "") -> definitions.Applied:
    """Makes its changes to the fleet as it is now. A field that someone has edited since is a conflict."""

    def change(definition: dict[str, Any]) -> None:
        merged = merge(base_of(replay), FleetSpec.model_validate(definition), replay.spec)
        if merged.conflicts:
            edited = ", ".join(conflict.partition(":")[0] for conflict in merged.conflicts)
            message = _("Someone has changed {fields} since. Try your change on the fleet as it is now.")
            raise Conflict(message.format(fields=edited))
        definition.clear()
        definition.update(merged.definition)

    return definitions.edit(replay.fleet, change, actor=actor, note=note)
