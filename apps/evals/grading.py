"""Grades a run that has succeeded: its checks at once, and its judges and slow checks as rows for a worker."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from apps.background import tasks
from apps.core import clock
from apps.core.text import digest, storable
from apps.evals import rubric, variables
from apps.evals.models import Grade
from apps.fleets.spec import EvalSpec
from apps.runs.models import Run
from apps.runs.states import FollowUp, Gap, Status
from apps.validation import expressions

JUDGE_TASK = "fleetdash.judge"
SECONDS_UNDER_THE_LOCK = 0.1
JUDGED_HISTORY = timedelta(hours=1)


def grade(run: Run) -> None:
    """With the evals of the version that ran. It calls no model, and a second call adds nothing."""
    if run.status != Status.SUCCEEDED:
        return
    chosen = [spec for spec in run.evals if _is_sampled(run, spec)]
    if not chosen:
        return
    common = {"run": run, "role_version": run.role_version, "trial": not run.is_real, "at": run.ended_at}
    grades = [Grade(name=spec.name, **common, **fields) for spec in chosen if (fields := _begin(run, spec))]
    Grade.objects.bulk_create(grades, ignore_conflicts=True)
    for each in grades:
        if each.status == Grade.Status.PENDING:
            tasks.enqueue(JUDGE_TASK, run.id)


def _begin(run: Run, spec: EvalSpec) -> dict[str, Any] | None:
    if reason := _why_ungradable(run, spec):
        kind = Grade.Kind.CHECK if spec.check else Grade.Kind.JUDGE
        return {"kind": kind, "status": Grade.Status.UNGRADED, "reason": reason}
    return _checked_at_once(run, spec.check) if spec.check else _judged(run, spec)


def _why_ungradable(run: Run, spec: EvalSpec) -> str:
    if Gap.NO_ANSWER in run.gaps:
        return "Its spans do not hold its answer."
    # Declaring a role gives it runs for all its stored traces, and nobody expects a bill for those.
    if spec.judge and run.is_observed and run.created_at < run.role_version.created_at - JUDGED_HISTORY:
        return "It ran before this eval was there, so no judge was asked."
    return ""


def _is_sampled(run: Run, spec: EvalSpec) -> bool:
    """By the run's id, so that evals with the same share see the same runs. A trial has too few runs to skip any."""
    if spec.required:
        return True
    draw = int(digest(str(run.id))[:8], 16) / 16**8 if run.is_real else 0
    return draw < spec.sample


def checked(run: Run, check: str, *, seconds: float | None = None) -> dict[str, Any]:
    """The fields of its grade. Given fewer `seconds` than it needs, it is left pending."""
    try:
        holds = expressions.holds(check, variables.of_answer(run, check), seconds=seconds)
    except expressions.ExpressionError as error:
        if seconds and isinstance(error, expressions.TooSlow):
            return {"status": Grade.Status.PENDING, "due_at": clock.now()}
        return {"status": Grade.Status.UNGRADED, "reason": storable(f"The check could not be evaluated: {error}.")}
    return {"status": Grade.Status.PASSED if holds else Grade.Status.FAILED}


def _judged(run: Run, spec: EvalSpec) -> dict[str, Any] | None:
    """A replay that gave the same answer gets the judge's recorded verdict, and none if there was none."""
    original = run.original
    if original is None or spec not in original.evals or rubric.shown_of(run) != rubric.shown_of(original):
        return _to_judge(run, spec)
    recorded = original.grades.filter(name=spec.name, status__in=(Grade.Status.PASSED, Grade.Status.FAILED))
    if verdict := recorded.values("kind", "status", "reason", "model").first():
        return dict(verdict)
    return _to_judge(run, spec) if spec.required and run.replay and run.replay.later_definition else None


def _checked_at_once(run: Run, check: str) -> dict[str, Any]:
    return {"kind": Grade.Kind.CHECK, **checked(run, check, seconds=SECONDS_UNDER_THE_LOCK)}


def _to_judge(run: Run, spec: EvalSpec) -> dict[str, Any]:
    model = spec.model or run.role_version.spec.model
    return {"kind": Grade.Kind.JUDGE, "status": Grade.Status.PENDING, "model": model, "due_at": clock.now()}


def are_awaited(runs: Iterable[Run]) -> bool:
    """Whether a required eval of one of these has yet to give a result."""
    gradable = [run for run in runs if run.status == Status.SUCCEEDED and FollowUp.GRADING not in run.follow_up_errors]
    required = {(run.id, spec.name) for run in gradable for spec in run.role_version.spec.evals if spec.required}
    settled = Grade.objects.filter(run__in={run_id for run_id, _name in required}).exclude(status=Grade.Status.PENDING)
    return bool(required - set(settled.values_list("run", "name")))
