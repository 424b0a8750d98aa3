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
from benchmarks.diagnosis import faults, noise
from benchmarks.diagnosis.fleets import World
from benchmarks.diagnosis.players import Player
from tests.support.outside import Outside

A_TUESDAY = datetime(2027, 1, 5, 12, tzinfo=UTC)  # so that no chain straddles two weeks
HEALTHY = "healthy"
_LEAVE_THE_QUEUE_ALONE = ("queue_blocked", "no_worker", "schedule_missed")


@dataclass(frozen=True)
class Result:
    seed: str
    planted: tuple[str, str] | None  # code and role
    answered: tuple[str, str] | None
    verdict: str
    summary: str
    places: list[str]  # whether the planted role is the first of the pipeline, the last, or both
    runs: int

    @property
    def is_right(self) -> bool:
        return self.answered == self.planted and self.verdict == ("explained" if self.planted else "healthy")


def play(code: str, seed: str, outside: Outside) -> Result:
    with chain(code, seed, outside) as (world, culprit):
        diagnosis = explain_outcome(world.crew.fleet, "report")
        return Result(
            seed,
            (code, culprit.name) if culprit else None,
            next(((cause.code.value, cause.role) for cause in diagnosis.causes), None),
            diagnosis.verdict.value,
            diagnosis.summary,
            [place for place, player in (("first", world.first), ("last", world.last)) if player is culprit],
            Run.objects.count(),
        )


@contextmanager
def chain(code: str, seed: str, outside: Outside) -> Iterator[tuple[World, Player | None]]:
    """A fleet that has run with this cause planted, or HEALTHY, and the culprit. Nothing is left in the database."""
    for attempt in count():
        outside.reset()
        with transaction.atomic(), clock.travel(A_TUESDAY), ExitStack() as cleanup:
            cleanup.callback(transaction.set_rollback, True)
            world = World(Random(f"{code} {seed} {attempt}"), outside, cleanup)
            try:
                culprit = _run(code, world)
            except faults.DoesNotFit:
                continue
            yield world, culprit
            return


def _run(code: str, world: World) -> Player | None:
    if world.rng.random() < 0.25:
        noise.earlier_week(world)
        world.skip(timedelta(weeks=1))
    noise.add(world)
    if code == HEALTHY:
        world.run()
    culprit = None if code == HEALTHY else getattr(faults, code)(world, world.rng.choice(world.on_the_way))
    if code not in _LEAVE_THE_QUEUE_ALONE:
        noise.afterwards(world)
    return culprit
