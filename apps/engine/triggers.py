"""The ways in which a chain begins."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from apps.accounts.audit import Actor
from apps.core.errors import Invalid, Refused, TooLarge, TooMany
from apps.core.text import storable
from apps.engine import admission, retries
from apps.engine.dispatch import dispatch
from apps.fleets.models import Fleet, RoleVersion
from apps.runs import conversations
from apps.runs.creation import active_role, create_run
from apps.runs.locking import locked_fleet, locked_run
from apps.runs.models import Run
from apps.runs.states import SOMEONE_WAITS, Mode, Trigger

MAX_QUEUE_DEPTH = 10_000
MAX_INPUT_CHARACTERS = 1_000_000
MAX_KEY_LENGTH = 255
MAX_RETRIED_TOGETHER = 1000

_NOT_FAILED = "It is no failed run of this fleet, or it is a sub-agent or a trial, or has expired or been retried."


class Retried(NamedTuple):
    runs: list[Run]
    skipped: dict[UUID, str]  # with the reason


def start_run(
    fleet: Fleet,
    role_name: str,
    trigger: Trigger,
    text: str = "",
    *,
    actor: Actor,
    conversation: str | None = None,
    idempotency_key: str = "",
    trial: bool = False,
    draft: RoleVersion | None = None,
    reply_to: dict[str, object] | None = None,
    triggered_at: datetime | None = None,
    baseline_at: datetime | None = None,
) -> Run:
    """Queues a run. With a key that the role has seen before, it returns that run and starts nothing."""
    if len(text) > MAX_INPUT_CHARACTERS:
        raise TooLarge(f"The input has {len(text):,} characters; a run takes at most {MAX_INPUT_CHARACTERS:,}.")
    if len(idempotency_key) > MAX_KEY_LENGTH:
        raise Invalid(f"An idempotency key has at most {MAX_KEY_LENGTH} characters.")
    if (trial or draft) and conversation is not None:
        raise Invalid("A trial run leaves no history, so it cannot be part of a conversation.")
    key = storable(idempotency_key)
    with locked_fleet(fleet) as fleet:
        role = active_role(fleet, role_name)
        keyed = role.runs.exclude(idempotency_key="")  # spelled as the partial index is, or SQLite passes it over
        if key and (existing := keyed.filter(idempotency_key=key).first()):
            return existing
        fleet.require_not_archived()
        _check_queue_depth(fleet, someone_waits=trigger in SOMEONE_WAITS)
        run = create_run(
            role,
            trigger,
            text,
            requested_by=actor,
            mode=Mode.TRIAL if trial or draft else Mode.REAL,
            draft=draft,
            conversation=None if conversation is None else conversations.get_or_create(fleet, role, conversation),
            idempotency_key=key,
            reply_to=reply_to,
            triggered_at=triggered_at,
            baseline_at=baseline_at,
        )
        dispatch(fleet)
    return run


def retry(run: Run, *, actor: Actor) -> Run:
    """A new run with the same input, week, page baselines and idempotency keys, on the role's current version."""
    with locked_run(run) as run:
        _check_queue_depth(run.fleet)
        again = retries.queue(run, actor=actor)
        dispatch(run.fleet)
    return again


def retryable_ids(runs: QuerySet[Run]) -> list[UUID]:
    """Of those that are still failed, as many as can be retried together, the newest first."""
    failed = retries.still_failed(runs).order_by("-created_at")
    return list(failed.values_list("id", flat=True)[:MAX_RETRIED_TOGETHER])


def retry_together(fleet: Fleet, run_ids: Collection[UUID], *, actor: Actor) -> Retried:
    """Retries those of the runs that are still failed, so that asking twice starts nothing twice."""
    if len(run_ids) > MAX_RETRIED_TOGETHER:
        raise Invalid(f"These are {len(run_ids):,} runs. At most {MAX_RETRIED_TOGETHER:,} can be retried together.")
    with locked_fleet(fleet) as fleet:
        fleet.require_not_archived()
        _check_queue_depth(fleet)
        failed = retries.still_failed(fleet.runs.filter(id__in=run_ids))
        queued, skipped = [], dict.fromkeys(run_ids, _NOT_FAILED)
        for run in failed.select_related("role").order_by("created_at"):
            try:
                queued.append(retries.queue(run, actor=actor))
                del skipped[run.id]
            except Refused as refusal:
                skipped[run.id] = str(refusal)
        dispatch(fleet)
    return Retried(queued, skipped)


def _check_queue_depth(fleet: Fleet, *, someone_waits: bool = False) -> None:
    queued = admission.queued(fleet)
    if someone_waits:  # it goes ahead of the branches
        queued = queued.filter(branch="")
    if queued.count() >= MAX_QUEUE_DEPTH:
        raise TooMany(f"{fleet} has {MAX_QUEUE_DEPTH:,} runs in its queue, and takes no more until some have started.")
