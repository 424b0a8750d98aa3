"""How a chain went, in a sentence or two."""

from collections import Counter
from dataclasses import dataclass

from apps.core.patterns import mask
from apps.core.text import clip, counted
from apps.dashboard import statuses
from apps.dashboard.explorer import labels, unrecovered
from apps.dashboard.explorer.chain import Chain
from apps.dashboard.explorer.unrecovered import ERROR_CHARACTERS
from apps.dashboard.statuses import Look
from apps.engine.models import Process
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.vocabulary import Reason, Status
from apps.traces import failures
from apps.traces.models import Trace

_ENDINGS: dict[str, str] = {
    Status.FAILED: "failed",
    Status.TIMED_OUT: "ran out of time",
    Status.OVER_BUDGET: "stopped at its budget",
    Status.TURNED_AWAY: "was turned away",
    Status.CANCELLED: "was cancelled",
}


@dataclass(frozen=True)
class Verdict:
    look: Look
    sentence: str
    reason: str = ""
    span_id: str = ""  # where to look first
    run: Run | None = None  # the run that Why, Cancel and Retry are about


def of(chain: Chain) -> Verdict:
    if not chain.runs:
        return _of_ingested(chain.trace)
    rules = (_worker_lost, _ended_badly, _under_way, _stuck_handoff, _unrecovered)
    return next(filter(None, (rule(chain) for rule in rules)), None) or _all_well(chain)


def _worker_lost(chain: Chain) -> Verdict | None:
    for run in (run for run in chain.runs if run.has_lost_its_worker):
        reason = f"Nothing is lost: the run goes on from its last step once a worker is up. It was on {run.worker}."
        return Verdict(statuses.WORKER_LOST, f"The worker that ran {run.role} has died.", reason, run.span_id, run)
    return None


def _ended_badly(chain: Chain) -> Verdict | None:
    for run in chain.leads:
        if run.status in _ENDINGS:
            same_fault = run.calls.filter(fault=run.fault).exclude(fault="").order_by("turn", "position")
            span_id = same_fault.values_list("span_id", flat=True).last() or run.span_id
            sentence = f"{run.role} {_ENDINGS[run.status]}."
            return Verdict(statuses.of_run(run), sentence, clip(mask(run.error), ERROR_CHARACTERS), span_id, run)
    return None


def _under_way(chain: Chain) -> Verdict | None:
    run = next((run for run in chain.leads if not run.is_finished), None)
    if run is None:
        return None
    asking = next((each for each in chain.runs if each.wait_reason == Reason.PERSON), None)
    if asking:
        return Verdict(statuses.of_run(asking), f"{asking.role} is waiting for a person to decide.", run=run)
    notes = [f"{run.get_wait_reason_display()}."] if run.wait_reason else []
    if run.crashes:
        notes.append("Its worker died, so it goes on from its last step.")
    if earlier := sum(each.unrecovered for each in chain.leads):
        notes.append(f"Earlier in the chain, {counted(earlier, 'call')} failed.")
    busy = Counter(each.role.name for each in chain.runs if each.status == Status.RUNNING)
    if busy:
        names = [name if count == 1 else f"{name} ×{count}" for name, count in busy.items()]
        sentence = f"{_listed(names)} {'is' if busy.total() == 1 else 'are'} running."
        return Verdict(statuses.of_state(Status.RUNNING), sentence, " ".join(notes), run=run)
    look = statuses.of_run(run)
    if not Process.objects.has_worker():
        look = look._replace(tone="warn")
        notes.append("No worker is running, so nothing can start.")
    return Verdict(look, f"{run.role} is {run.status}.", " ".join(notes), run=run)


def _stuck_handoff(chain: Chain) -> Verdict | None:
    for handoff in _last_handoffs(chain):
        run = next((run for run in chain.leads if run.id == handoff.holder_id), chain.leads[0])
        if handoff.status == Handoff.Status.HELD:
            sentence = f"The hand-off {handoff.contract} is held."
            reason = "The next role starts once it is released."
            return Verdict(statuses.of_state(handoff.status), sentence, reason, handoff.span_id, run)
        if handoff.status == Handoff.Status.REJECTED:
            sentence = f"The hand-off {handoff.contract} was rejected, so the chain stopped there."
            reason = clip(mask(handoff.problems), ERROR_CHARACTERS)
            return Verdict(statuses.of_state(handoff.status), sentence, reason, handoff.span_id, run)
    return None


def _unrecovered(chain: Chain) -> Verdict | None:
    run = next((run for run in chain.leads if run.unrecovered), None)
    if run is None:
        return None
    first = next(iter(unrecovered.calls_of(run)), None)
    sentence = f"{run.role} finished, but {run.unrecovered:,} of its calls failed."
    notes = [f"{'The first' if run.unrecovered > 1 else 'The error'}: {unrecovered.describe(first)}"] if first else []
    if later := [each.role.name for each in chain.leads if each.producer_id == run.id]:
        notes.append(f"{_listed(later)} worked from what was left.")
    return Verdict(statuses.of_run(run), sentence, " ".join(notes), first.span_id if first else run.span_id, run)


def _all_well(chain: Chain) -> Verdict:
    empty = [handoff for handoff in _last_handoffs(chain) if handoff.item_count == 0]
    notes = [f"{handoff.contract} was handed over with no items." for handoff in empty]
    notes += [f"The worker of {run.role} died on the way, and another took over." for run in chain.leads if run.crashes]
    if chain.trace.error_count:
        notes.append(f"{counted(chain.trace.error_count, 'span')} failed on the way, with no lasting effect.")
    names = list(dict.fromkeys(run.role.name for run in chain.leads))
    look = statuses.of_state(Status.SUCCEEDED)
    return Verdict(look, f"{_listed(names)} succeeded.", " ".join(notes), run=chain.leads[-1])


def _last_handoffs(chain: Chain) -> list[Handoff]:
    """A producer may try several times; the last payload is the one that counts."""
    return list({(handoff.producer_run_id, handoff.contract_id): handoff for handoff in chain.handoffs}.values())


def _of_ingested(trace: Trace) -> Verdict:
    missing = "" if trace.root_span_id else "Its root span has not arrived, so more may be missing."
    if not trace.error_count:
        return Verdict(labels.look_of_trace(trace), "No span reported an error.", missing)
    failure = failures.origin_of_failure(trace)
    if span := failure.origin:
        reason = clip(span.error, ERROR_CHARACTERS)
        return Verdict(statuses.of_state("failed"), f"It failed in {labels.title(span)}.", reason, span.span_id)
    span = next(iter(failure.recovered), None)
    sentence = f"It went on after {counted(len(failure.recovered) or trace.error_count, 'error')}."
    reason = f"{labels.title(span)}: {clip(span.error, ERROR_CHARACTERS) or 'no message.'} " if span else ""
    return Verdict(labels.HAD_ERRORS, sentence, reason + missing, span.span_id if span else "")


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
