"""How a chain went, in a sentence or two."""

import functools
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q

from apps.core import clock
from apps.core.patterns import mask
from apps.core.text import clip
from apps.dashboard import statuses
from apps.dashboard.explorer import labels
from apps.dashboard.formats import counted
from apps.dashboard.statuses import Look
from apps.engine.models import Process
from apps.handoffs.models import Handoff
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.vocabulary import UNFINISHED, Reason, Status
from apps.traces import failures
from apps.traces.models import Trace

MAX_RUNS = 200
ERROR_CHARACTERS = 240
# A sender never says that a trace is complete, so its page listens for a while after the latest span.
LATE_SPANS = timedelta(seconds=30)
LATE_ROOT = timedelta(minutes=15)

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


@dataclass(frozen=True)
class Chain:
    """The runs of one trace. Sub-agents are loaded only while they are unfinished."""

    trace: Trace
    runs: list[Run] = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)

    @classmethod
    def of(cls, trace: Trace) -> "Chain":
        if trace.ingested:
            return cls(trace)
        in_trace = Run.objects.filter(trace_id=trace.trace_id)
        runs = in_trace.filter(Q(parent=None) | Q(status__in=UNFINISHED)).select_related("role")
        runs = runs.defer("input", "output").order_by("created_at")
        handoffs = Handoff.objects.filter(producer_run__in=in_trace.values("id")).select_related("contract")
        return cls(
            trace,
            [run for run in runs[:MAX_RUNS] if run.fleet_id == trace.fleet_id],
            list(handoffs.filter(contract__fleet=trace.fleet_id).defer("payload").order_by("created_at")[:MAX_RUNS]),
        )

    @property
    def leads(self) -> list[Run]:
        return [run for run in self.runs if run.parent_id is None]

    @property
    def title(self) -> str:
        names = list(dict.fromkeys(run.role.name for run in self.leads))
        return " → ".join(names if len(names) <= 5 else [*names[:4], "…"]) or self.trace.name or "A trace"

    @property
    def has_ended(self) -> bool:
        if not self.runs:
            return clock.now() - self.trace.ended_at > (LATE_SPANS if self.trace.root_span_id else LATE_ROOT)
        held = any(handoff.status == Handoff.Status.HELD for handoff in self.handoffs)
        return not (held or self.trace.running_count) and all(map(_is_settled, self.runs))

    @functools.cached_property
    def verdict(self) -> Verdict:
        if not self.runs:
            return _of_ingested(self.trace)
        rules = (_worker_lost, _ended_badly, _under_way, _stuck_handoff, _unrecovered)
        return next(filter(None, (rule(self) for rule in rules)), None) or _all_well(self)


def _is_settled(run: Run) -> bool:
    """Judges add their spans just after a run's end."""
    return run.ended_at is not None and (run.followed_up or clock.now() - run.ended_at > LATE_SPANS)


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
    if not Process.objects.alive(Process.Kind.WORKER).exists():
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
    first = next(iter(unrecovered_calls(run)), None)
    sentence = f"{run.role} finished, but {run.unrecovered:,} of its calls failed."
    notes = [f"{'The first' if run.unrecovered > 1 else 'The error'}: {describe(first)}"] if first else []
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


def unrecovered_calls(run: Run) -> list[ToolCall]:
    """Those that `run.unrecovered` counts: its own, and those of its sub-agents that succeeded."""
    family = Run.objects.filter(root_id=run.root_id, unrecovered__gt=0).only("status", "ancestor_ids")
    below = [each.id for each in family if each.status == Status.SUCCEEDED and str(run.id) in each.ancestor_ids]
    return sorted(faults.unrecovered(ToolCall.objects.filter(run__in=[run.id, *below])), key=lambda c: c.started_at)


def describe(call: ToolCall) -> str:
    about = f"{call.name} {labels.subject(mask(call.subject))}".strip()
    return f"{clip(mask(call.error), ERROR_CHARACTERS).rstrip('.')} ({about})."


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
