"""Gives a new run its place in a replay: the version that it goes by, and the original run that it stands for."""

from django.db.models import Exists, OuterRef, Q

from apps.core.errors import NotFound
from apps.fleets.models import Role
from apps.runs.models import Replay, Run
from apps.runs.states import Mode


def role_in(replay: Replay, name: str) -> Role:
    """With the replay's version as its current one, so it is not to be saved. The fleet need not have it any more."""
    version = replay.role_versions.filter(role__name=name).select_related("role").first()
    if version is None:
        raise NotFound(f"The replay has no role {name!r}.")
    role = version.role
    role.fleet, role.current = replay.fleet, version
    return role


def place_after(run: Run, upstream: Run) -> None:
    """For a sub-agent or a consumer. Outside a replay it does nothing."""
    if replay := upstream.replay:
        place(run, replay, _original_of(run, replay, upstream))


def place(run: Run, replay: Replay, original: Run | None) -> None:
    run.mode, run.replay, run.original = Mode.REPLAY, replay, original
    then = original or replay.original
    run.baseline_at = then.baseline_at or then.created_at
    name = run.role.name
    is_as_recorded = replay.spec.roles[name] == replay.recorded_spec.roles.get(name)
    if original and is_as_recorded and replay.later_definition is None:
        run.role_version = original.role_version  # the role may have been edited between two runs of the chain


def _original_of(run: Run, replay: Replay, upstream: Run) -> Run | None:
    """Of several with the same input, each is taken once, in order."""
    runs = replay.recorded_runs.filter(role=run.role_id, parent__isnull=run.parent_id is None)
    if run.parent_id is None:
        runs = runs.filter(Q(replaced=False) | Q(id__in=_gone_on_without(replay)))
    taken = replay.runs.filter(original=OuterRef("pk"))
    same_input = Q(input=run.input) & ~Exists(taken.filter(input=run.input))
    same_place = Q(parent=upstream.original_id) | Q(received_handoffs__producer_run=upstream.original_id)
    same_place &= Q(branch=run.branch)
    free = Q(~Exists(taken))
    wanted = [same_input, free]
    if upstream.original_id:
        wanted = [same_input & same_place, same_input, free & same_place, free]
    found = (runs.filter(condition).order_by("created_at").first() for condition in wanted)
    return next(filter(None, found), None)


def _gone_on_without(replay: Replay) -> list[str]:
    """The failed runs that a join started without. Their retries came too late for it."""
    missed = replay.recorded_runs.filter(join__isnull=False).values_list("join__missing", flat=True)
    return [entry["run_id"] for entries in missed for entry in entries]
