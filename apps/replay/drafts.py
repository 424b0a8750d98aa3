"""Trying a role's draft before it is published: on the tests, and on chains that its owner picks."""

from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.audit import Actor
from apps.evals import trials
from apps.evals.models import Trial
from apps.fleets import saving
from apps.fleets.models import Role
from apps.replay import cases, changes, estimates, originals, replays
from apps.replay.cases import Result
from apps.replay.changes import Changes
from apps.replay.models import Case
from apps.replay.report import Report
from apps.runs.models import Replay, Run
from apps.runs.states import Mode

OFFERED_CHAINS = 8


@dataclass(frozen=True)
class Tried:
    """How a draft did."""

    results: list[Result]  # on the tests
    reports: list[Report]  # on other chains
    not_run: dict[Case, str] = field(default_factory=dict)  # the role's other tests, each with the reason

    @property
    def tests(self) -> int:
        return len(self.results) + len(self.not_run)

    @property
    def passed(self) -> int:
        return sum(result.passed for result in self.results)

    @property
    def is_done(self) -> bool:
        return all(report.is_done for report in (*self.reports, *(result.report for result in self.results)))

    @property
    def cost_of_tests(self) -> Decimal | None:
        return estimates.total([result.report.cost for result in self.results])


def start(role: Role, definition: dict[str, Any], *, actor: Actor, note: str = "") -> Trial:
    """Replays the tests that the role is part of. `tried` names those that cannot be."""
    trial = trials.start(role, definition, actor=actor, note=note)
    for case in cases_of(role):
        if not cases.obstacle(case):
            cases.start(case, _changes(trial), actor=actor, trial=trial)
    return trial


def try_on(trial: Trial, runs: Collection[Run], *, actor: Actor) -> None:
    """If one of them cannot be replayed, none is."""
    for plan in [changes.plan(run, _changes(trial)) for run in runs]:
        replays.start(plan, actor=actor, trial=trial)


def tried(trial: Trial) -> Tried:
    """A test that was replayed again counts by its newest replay."""
    made = Replay.objects.filter(purpose__trial=trial).select_related("purpose__case", "original__role")
    newest = {(replay.purpose.case, replay.original_id): replay for replay in made.order_by("created_at")}
    results = [Result(case, Report(replay)) for (case, _original), replay in newest.items() if case]
    others = cases_of(trial.role).exclude(pk__in=[result.case.pk for result in results])
    return Tried(
        results,
        [Report(replay) for (case, _original), replay in newest.items() if case is None],
        {case: _why_not_run(case, trial) for case in others},
    )


def _why_not_run(case: Case, trial: Trial) -> str:
    if case.created_at > trial.created_at:
        return _("It was kept after this draft was tried. Try the draft again to run it.")
    return cases.obstacle(case) or _("It could not be replayed when this draft was tried. Try the draft again.")


def cases_of(role: Role) -> QuerySet[Case]:
    takes_part = role.runs.filter(trace_id=OuterRef("run__trace_id"))
    return role.fleet.cases.filter(Exists(takes_part)).select_related("run").order_by("name")


def recent_chains(role: Role) -> list[Run]:
    """The role's newest run in each of its last chains that can be replayed."""
    runs = role.runs.filter(mode=Mode.REAL, ended_at__isnull=False, payloads_expired=False).order_by("-created_at")
    newest: dict[str, Run] = {}
    for run in runs.select_related("role")[: 5 * OFFERED_CHAINS]:
        newest.setdefault(run.trace_id, run)
    return [run for run in list(newest.values())[:OFFERED_CHAINS] if not originals.obstacle(run)]


def offered_chains(trial: Trial) -> list[tuple[Run, Decimal | None]]:
    """Each with the likely cost of trying the draft on it."""
    name, model = trial.role.name, trial.draft.spec.model
    return [(run, estimates.after_change(run, roles=[name]).cost(name, model)) for run in recent_chains(trial.role)]


def _changes(trial: Trial) -> Changes:
    name = trial.role.name
    keys = dict.fromkeys(trial.role.fleet.definition["roles"].get(name, {})) | trial.definition
    return Changes(as_it_is_now=True, roles={name: {k: v for k, v in keys.items() if k not in saving.NOT_IN_A_VERSION}})
