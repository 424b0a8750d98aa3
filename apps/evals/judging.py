"""Asks the judges. A pending grade is claimed under a lease, and only the newest claim can settle it."""

import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from apps.background import heartbeat, tasks
from apps.background.batches import each
from apps.background.threads import at_most
from apps.budgets import enforcement, ledger
from apps.budgets.models import Spend
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import clip, storable
from apps.engine.models import Process
from apps.evals import rubric
from apps.evals.grading import JUDGE_TASK, checked
from apps.evals.models import Grade
from apps.llm import client, hosts
from apps.llm.failures import ErrorKind, ModelFailure, back_off
from apps.llm.prices import has_price
from apps.llm.replies import Reply
from apps.llm.usage import Usage
from apps.privacy import logs
from apps.privacy.secrets import mask
from apps.runs import changes, spans
from apps.runs.locking import locked_fleet
from apps.traces.records import Kind

THREADS = 3  # of each worker; judges take no slot from the fleet
MAX_ATTEMPTS = 12  # with the waits between them, about ten minutes
MAX_WAIT_SECONDS = 120  # between attempts, unless the service asks for longer
MAX_CALL_SECONDS = 180
MAX_REASON_LENGTH = 1000  # what is kept of a judge's reason


@dataclass
class Call:
    """One request to a judge, and what came of it."""

    model: str
    started_at: datetime = field(default_factory=clock.now)
    usage: Usage | None = None
    request_id: str = ""
    response_id: str = ""
    status: Grade.Status = Grade.Status.UNGRADED
    reason: str = ""
    retry_at: datetime | None = None
    retry_with: str = ""  # another model


def due() -> QuerySet[Grade]:
    """Grades that wait for a first or another attempt, and those whose worker fell silent."""
    return Grade.objects.filter(status=Grade.Status.PENDING, due_at__lte=clock.now())


@at_most(threads=THREADS)
def judge_due() -> None:
    """Works until nothing is due."""
    waiting = due().select_related("run__fleet", "run__role", "role_version").order_by("due_at", "id")
    each(iter(waiting.first, None), judge)


def catch_up() -> None:
    """For retries, and for grades whose message or worker was lost."""
    if due().exists() and Process.objects.has_worker():
        tasks.enqueue(JUDGE_TASK, "due")


def judge(grade: Grade) -> None:
    """One attempt, if this worker wins the claim."""
    if not _change(grade, due(), attempt=grade.attempt + 1, due_at=heartbeat.lease_expiry()):
        return
    grade.attempt += 1
    if check := grade.spec.check:  # it was too slow to be evaluated under the fleet's lock
        _change(grade, **checked(grade.run, check), due_at=None)
        return
    try:
        if grade.attempt > MAX_ATTEMPTS:
            raise rubric.Ungradable(f"Judging was begun {MAX_ATTEMPTS} times, and the last try was interrupted.")
        if block := enforcement.find_block(grade.run, grade.model):
            raise rubric.Ungradable(f"The judge was not asked. {block.message}")
        body = rubric.request_for(grade)
    except rubric.Ungradable as why:
        _change(grade, status=Grade.Status.UNGRADED, reason=str(why), due_at=None)
    else:
        with logs.about(fleet=grade.run.fleet, run_id=grade.run_id, trace_id=grade.run.trace_id):
            _record(grade, _call(grade, body))


def _call(grade: Grade, body: dict[str, Any]) -> Call:
    call = Call(grade.model)
    try:
        reply = _ask_with_or_without_format(grade, body)
        call.usage, call.request_id, call.response_id = reply.usage, reply.request_id, reply.id
        call.model = reply.model if has_price(reply.model) else grade.model
        ruling = rubric.read(reply)
        call.status = Grade.Status.PASSED if ruling.verdict == "pass" else Grade.Status.FAILED
        call.reason = ruling.reason
    except rubric.Ungradable as why:
        call.reason = str(why)
    except ModelFailure as failure:
        call.usage, call.request_id, call.reason = failure.usage, failure.request_id, str(failure)
        if failure.kind == ErrorKind.UNKNOWN_MODEL:
            call.retry_with = _fallback_model(grade)
        if (failure.retryable or call.retry_with) and grade.attempt < MAX_ATTEMPTS:
            delay = max(back_off(grade.attempt, longest=MAX_WAIT_SECONDS), failure.retry_after)
            call.retry_at = clock.now() + timedelta(seconds=delay)
    call.reason = clip(storable(mask(call.reason)), MAX_REASON_LENGTH)
    return call


def _fallback_model(grade: Grade) -> str:
    """A judge that has no model of its own follows its role's."""
    spare = grade.run.role_version.spec.fallback_model
    return spare if spare and spare != grade.model and not grade.spec.model else ""


def _ask_with_or_without_format(grade: Grade, body: dict[str, Any]) -> Reply:
    """Some hosts and models refuse a format, each in its own words. The instructions ask for the same JSON."""
    try:
        return _ask(grade, body | {"output_config": {"format": rubric.FORMAT}})
    except ModelFailure as failure:
        if failure.kind != ErrorKind.REJECTED or failure.usage:
            raise
    return _ask(grade, body)


def _ask(grade: Grade, body: dict[str, Any]) -> Reply:
    abandoned = threading.Event()
    try:
        return heartbeat.call_and_renew(
            lambda: client.ask(body, timeout=MAX_CALL_SECONDS, abandoned=abandoned),
            renew=lambda: _change(grade, due_at=heartbeat.lease_expiry()),
            max_seconds=MAX_CALL_SECONDS,
        )
    except heartbeat.GaveUp:
        abandoned.set()
        raise ModelFailure("The judge did not answer in time.", ErrorKind.UNREACHABLE) from None


def _record(grade: Grade, call: Call) -> None:
    """A call that was made is charged and traced, also when another worker has taken the grade over."""
    graded, usage = call.status != Grade.Status.UNGRADED, call.usage
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": hosts.provider_name(),
        "anthropic.request.id": call.request_id or None,
        "gen_ai.request.model": grade.model,
        "gen_ai.response.id": call.response_id or None,
        "gen_ai.usage.input_tokens": usage.input if usage else None,
        "gen_ai.usage.output_tokens": usage.output if usage else None,
        "gen_ai.evaluation.name": grade.name,
        "gen_ai.evaluation.score.label": call.status.value,
        "gen_ai.evaluation.explanation": call.reason if graded else None,
        "fleetdash.purpose": Spend.Purpose.JUDGE.value,
        "fleetdash.judge.criterion": grade.spec.judge,
    }
    with locked_fleet(grade.run.fleet):
        span_id = spans.record(
            grade.run,
            Kind.MODEL,
            f"judge {grade.name}",
            attributes,
            started_at=call.started_at,
            error="" if graded else call.reason,
            model=grade.model,
            usage=usage,
            cost=ledger.charge(grade.run, call.model, usage, Spend.Purpose.JUDGE) if usage else None,
        )
        status = Grade.Status.PENDING if call.retry_at else call.status
        model = call.retry_with or grade.model
        _change(grade, status=status, reason=call.reason, model=model, span_id=span_id, due_at=call.retry_at)


def _change(grade: Grade, among: QuerySet[Grade] | None = None, **fields: object) -> bool:
    rows = Grade.objects.filter(status=Grade.Status.PENDING) if among is None else among
    is_result = fields.get("status", Grade.Status.PENDING) != Grade.Status.PENDING
    if is_result and grade.spec.required:
        fields["reviewed"] = False
    with write_transaction():
        if is_result:
            changes.count(grade.run.fleet_id)
        return bool(rows.filter(pk=grade.pk, attempt=grade.attempt).update(**fields))
