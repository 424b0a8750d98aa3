"""Generates one chain, runs it through the real engine, and asks why."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

from django.db import transaction

from apps.core import clock
from apps.diagnosis.explain import explain_outcome
from apps.runs.models import Run
from benchmarks.diagnosis import faults, noise, silent_faults
from benchmarks.diagnosis.fleets import Scenario
from benchmarks.diagnosis.scripted_roles import ScriptedRole
from tests.support.outside import Outside

A_TUESDAY = datetime(2027, 1, 5, 12, tzinfo=UTC)  # so that no chain straddles two weeks
HEALTHY = "healthy"
_STOP_THE_CHAIN = (
    *("budget_exceeded", "contract_changed", "contract_violated", "handoff_missing", "model_error", "model_refused"),
    *("output_truncated", "queue_blocked", "no_worker", "run_cancelled"),
)
_LEAVE_THE_QUEUE_ALONE = ("queue_blocked", "no_worker", "schedule_missed", "program_failed")


@dataclass(frozen=True)
class Result:
    seed: str
    planted: tuple[str, str] | None  # code and role
    answered: tuple[str, str] | None
    verdict: str
    summary: str
    positions: list[str]  # whether the planted role is the first of the pipeline, the last, or both
    runs: int

    @property
    def is_right(self) -> bool:
        return self.answered == self.planted and self.verdict == ("explained" if self.planted else "healthy")


def run_case(code: str, seed: str, outside: Outside) -> Result:
    with chain(code, seed, outside) as (scenario, faulty):
        diagnosis = explain_outcome(scenario.crew.fleet, "report")
        return Result(
            seed,
            (code, faulty.name) if faulty else None,
            next(((cause.code.value, cause.role) for cause in diagnosis.causes), None),
            diagnosis.verdict.value,
            diagnosis.summary,
            [position for position, role in (("first", scenario.first), ("last", scenario.last)) if role is faulty],
            Run.objects.count(),
        )


@contextmanager
def chain(code: str, seed: str, outside: Outside) -> Iterator[tuple[Scenario, ScriptedRole | None]]:
    """A fleet that has run with this cause planted, or HEALTHY, and the faulty. Nothing is left in the database."""
    for attempt in count():
        outside.reset()
        with transaction.atomic(), clock.travel(A_TUESDAY), ExitStack() as cleanup:
            cleanup.callback(transaction.set_rollback, True)
            scenario = Scenario(Random(f"{code} {seed} {attempt}"), outside, cleanup)
            try:
                faulty = _run(code, scenario)
            except faults.DoesNotFit:
                continue
            yield scenario, faulty
            return


def _run(code: str, scenario: Scenario) -> ScriptedRole | None:
    if scenario.rng.random() < 0.25:
        noise.earlier_week(scenario)
        scenario.skip(timedelta(weeks=1))
    noise.add(scenario)
    if code == HEALTHY:
        scenario.run()
    if code in _STOP_THE_CHAIN and scenario.rng.random() < 0.5:
        _add_a_lesser_fault(scenario)
    faulty = None if code == HEALTHY else _planter(code, scenario)(scenario, scenario.rng.choice(scenario.on_the_way))
    if code not in _LEAVE_THE_QUEUE_ALONE:
        noise.afterwards(scenario)
    return faulty


def _planter(code: str, scenario: Scenario) -> faults.Fault:
    if code == "tool_failed" and scenario.rng.random() < 0.5:
        return silent_faults.failure_in_a_reply
    return getattr(faults, code, None) or getattr(silent_faults, code)


def _add_a_lesser_fault(scenario: Scenario) -> None:
    """A site that is down as the chain begins. It is a cause, and must not be named first."""
    scenario.first.pages.append(scenario.outside.serve("/down", "", status=503))
