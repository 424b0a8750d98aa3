"""What a run does after a call to the model has failed: try again, wait, change the model, or end."""

from datetime import timedelta
from itertools import takewhile

from apps.core import clock
from apps.llm.failures import TRANSIENT, ErrorKind, ModelFailure, back_off
from apps.llm.replies import text_of
from apps.runs.journal import Journal
from apps.runs.lease import Lease
from apps.runs.models import Run, Step
from apps.runs.states import Ending, Fault, Reason, Suspension

Kind = Step.Kind

MAX_WAIT_SECONDS = 30  # between tries, unless the service asks for longer
MAX_TOO_LONG = 5  # requests in a row
_SHORTEST_WAIT_SECONDS = 1


def after_failure(lease: Lease, journal: Journal, failure: ModelFailure) -> Ending | Suspension | None:
    """Returns nothing when the run can go on at once, with another request."""
    if _repair_request(journal, failure) or _switch_to_fallback(lease, journal, failure):
        return None
    if not failure.retryable:
        return Ending.failure(Fault.MODEL_ERROR, str(failure), journal.model)
    # Towards the end the waits get shorter, so that the last try comes just before the deadline.
    delay = min(back_off(len(journal.failures), longest=MAX_WAIT_SECONDS), lease.seconds_left / 2)
    if _spare_model(journal):
        delay = min(delay, _seconds_until_fallback(lease, journal))
    delay = max(delay, failure.retry_after)
    if lease.seconds_left - delay < _SHORTEST_WAIT_SECONDS:
        return _given_up(journal, retry_after=failure.retry_after)
    return Suspension(Reason.RETRY, until=clock.now() + timedelta(seconds=delay))


def at_deadline(run: Run) -> Ending | None:
    """The ending of a run whose time went on failing calls, rather than on its work or in the queue."""
    journal = Journal(run)
    if not (failures := journal.failures) or failures[-1].tag not in TRANSIENT:
        return None
    first, last = failures[0].at, failures[-1].at
    if run.wait_reason == Reason.RETRY or last - first >= clock.now() - last:
        return _given_up(journal)
    return None


def _given_up(journal: Journal, *, retry_after: float = 0) -> Ending:
    error, tries = text_of(journal.failures[-1].content), len(journal.failures)
    if retry_after:
        why = f"It asked for a wait of {retry_after:.0f} s, and the run had no time left for that."
    elif tries > 1:
        why = f"Tried {tries} times, until the run's time was up."
    else:
        why = "The run had no time left for another try."
    return Ending.failure(Fault.MODEL_ERROR, f"{error} ({why})", journal.model)


def _repair_request(journal: Journal, failure: ModelFailure) -> bool:
    """Whether the next request will differ in what the service objected to."""
    since_reply = takewhile(lambda step: step.kind != Kind.REPLY, reversed(journal.steps))
    times = sum(step.kind == Kind.FAILED and step.tag == failure.kind for step in since_reply)
    if failure.kind == ErrorKind.STALE_SIGNATURE and times == 1:
        journal.append(Kind.FORGET_THINKING, [], tag="rejected")
        return True
    if failure.kind == ErrorKind.NO_THINKING_DISPLAY:
        return journal.count(Kind.FAILED, failure.kind) == 1
    return failure.kind == ErrorKind.TOO_LONG and times < MAX_TOO_LONG


def _switch_to_fallback(lease: Lease, journal: Journal, failure: ModelFailure) -> bool:
    model, spare = journal.model, _spare_model(journal)
    if spare is None:
        return False
    if failure.kind == ErrorKind.UNKNOWN_MODEL:
        text = f"The service does not know {model}, so {spare} takes over for the rest of the run."
    elif failure.kind not in TRANSIENT:
        return False
    elif not failure.retryable or failure.retry_after > max(_seconds_until_fallback(lease, journal), 0):
        text = (
            f"The service will not take another try of {model} in time, so {spare} takes over for the rest of the run."
        )
    elif _seconds_until_fallback(lease, journal) < _SHORTEST_WAIT_SECONDS:
        text = f"{model} failed for half the time that was left, so {spare} takes over for the rest of the run."
    else:
        return False
    journal.note(Kind.FALLBACK, f"fall back to {spare}", text, tag=failure.kind)
    return True


def _spare_model(journal: Journal) -> str | None:
    spare = journal.run.role_version.spec.fallback_model
    return None if spare == journal.model else spare


def _seconds_until_fallback(lease: Lease, journal: Journal) -> float:
    """Until the model has been failing for as long as the run still has."""
    failing_for = (clock.now() - journal.failures[0].at).total_seconds()
    return (lease.seconds_left - failing_for) / 2
