"""Brings one trace's runs in line with its spans. What it leaves depends only on the spans that have arrived."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Q

from apps.alerts import incidents, monitoring
from apps.alerts.sources import failures
from apps.core import clock
from apps.core.text import clip
from apps.evals.models import Grade
from apps.fleets.models import Fleet
from apps.observed import expected, handoffs, journals, order, outline, payloads, settling
from apps.observed.journals import CONTENT_GAPS, Journal
from apps.observed.models import Observation
from apps.observed.outline import Invocation, Outline
from apps.observed.payloads import Selection
from apps.observed.settling import Lock
from apps.runs.models import Precedence, Run, Step, ToolCall
from apps.runs.states import Fault, Gap, Status, Trigger
from apps.traces.failures import origin_of_failure
from apps.traces.models import Span, Trace
from apps.traces.store.sql import chunks

# A pass stops reading once it is past either, which bounds its memory and its time under the lock.
MAX_CHARACTERS_IN_A_PASS = 16_000_000
MAX_CALLS_IN_A_PASS = 2000

Queue = Callable[[set[str]], None]


def make_runs(fleet: Fleet, trace_id: str, lock: Lock, queue: Queue) -> datetime | None:
    """One pass. Returns when the trace needs the next, even if no span comes.

    `lock` takes the fleet's lock for a write, and raises if this worker is no longer the one to make it. Under that
    lock, `queue` is given the other traces that need a pass because of this one.
    """
    trace = Trace.objects.filter(fleet=fleet, trace_id=trace_id, payloads_expired=False).first()
    of_the_trace = fleet.runs.filter(trace_id=trace_id, trigger=Trigger.OBSERVED)
    if trace is None or not fleet.spec.observed_agents or of_the_trace.filter(payloads_expired=True).exists():
        return None
    stored = of_the_trace.select_related("role", "observation").defer("input", "output", "evidence")
    return _Pass(fleet, trace, outline.read(trace, fleet.spec.observed_agents), stored.in_bulk()).make(lock, queue)


class _Pass:
    def __init__(self, fleet: Fleet, trace: Trace, found: Outline, stored: dict[UUID, Run]) -> None:
        self.fleet, self.trace, self.outline, self.stored = fleet, trace, found, stored
        self.roles = {role.name: role for role in fleet.roles.filter(archived=False)}
        self.runs: dict[Invocation, Run] = {}
        self.changes: dict[UUID, dict[str, Any]] = {}  # to the runs that are stored
        self.journals: dict[UUID, Journal] = {}  # of the runs whose spans were read in this pass
        self.regraded: list[UUID] = []
        self.unread: set[UUID] = set()

    def make(self, lock: Lock, queue: Queue) -> datetime | None:
        for invocation in self.outline.invocations:
            self._take_from_rows(invocation)
        self._read_payloads()
        self._put_in_order()
        self._note_failure_outside()
        runs = list(self.runs.values())
        joins = handoffs.plan(self.fleet, runs, self.journals.keys())
        awaited = expected.until(self.fleet, self.trace, runs) if runs else None
        if awaited and awaited <= clock.now():
            awaited = None
        self._note_gaps(joins.unjoined, more_expected=bool(awaited or self.unread))

        early = handoffs.traces_of_early_consumers(self.fleet, [run for run in runs if run.id in self.journals])
        with lock():
            queue(self._save(joins) | early)
        # New runs wait for the traces that came with theirs, so as to alert nobody of what those have put right.
        if self.unread or (runs and not self.stored):
            return clock.now()
        settling.settle(self.fleet, self.trace.trace_id, lock, queue)
        return awaited

    def _set(self, run: Run, **fields: Any) -> None:
        deferred = run.get_deferred_fields()
        changed = {name: value for name, value in fields.items() if name in deferred or getattr(run, name) != value}
        for name, value in changed.items():
            setattr(run, name, value)
        if changed and run.id in self.stored:
            self.changes.setdefault(run.id, {}).update(changed)

    def _take_from_rows(self, invocation: Invocation) -> None:
        span, role, ancestors = invocation.span, self.roles[invocation.role], invocation.ancestors
        run = self.stored.get(invocation.run_id)
        if run is None:
            # It is followed up once it is settled.
            run = Run(id=invocation.run_id, trigger=Trigger.OBSERVED, begun=True, followed_up=True)
            run.trace_id, run.span_id, run.effect_key = self.trace.trace_id, span.span_id, run.id.hex
            run.observation = Observation()
        if run.role_id != role.pk:
            self._set(run, role_id=role.pk, role_version_id=role.current_id)
            self.regraded.append(run.id)
        run.fleet, run.role = self.fleet, role
        self.runs[invocation] = run
        counted = [row for row in invocation.members if row.counted]
        self._set(
            run,
            parent_id=ancestors[-1].run_id if ancestors else None,
            root_id=ancestors[0].run_id if ancestors else run.id,
            ancestor_ids=[str(ancestor.run_id) for ancestor in ancestors],
            parent_span_id=span.parent_span_id,
            status=Status.FAILED if invocation.failed else Status.SUCCEEDED,
            triggered_at=self.outline.invocations[0].created_at,
            created_at=invocation.created_at,
            started_at=invocation.created_at,
            ended_at=max(span.ended_at, invocation.created_at),
            input_tokens=sum(row.input_tokens for row in counted),
            output_tokens=sum(row.output for row in counted),
            cost=_cost(invocation) if self.outline.reports_models else None,
        )

    def _read_payloads(self) -> None:
        consumers = {name for spec in handoffs.declared(self.fleet) for name in spec.consumer}
        characters = calls = 0
        for selection in payloads.select(self.trace, self.outline.invocations, consumers):
            run = self.runs[selection.invocation]
            if run.observation.spans_digest == selection.digest:
                continue
            if characters > MAX_CHARACTERS_IN_A_PASS or calls > MAX_CALLS_IN_A_PASS:
                self.unread.add(run.id)
                continue
            characters, calls = characters + selection.characters, calls + len(selection.calls)
            self._take_from_payloads(run, selection)

    def _take_from_payloads(self, run: Run, selection: Selection) -> None:
        journal = self.journals[run.id] = journals.read(selection, selection.read(self.trace))
        if selection.is_partial:
            journal.gaps.add(Gap.TOO_LARGE)
        self._set(
            run,
            input=journal.input,
            output=journal.output,
            error=journal.error,
            fault=journal.fault,
            fault_subjects=[],
            gaps=sorted(journal.gaps),
        )
        observation = run.observation
        if observation.content_digest != journal.digest:
            self.regraded.append(run.id)
            self._set(run, evidence=None)
        observation.spans_digest, observation.content_digest = selection.digest, journal.digest
        observation.input_digest = journals.text_digest(journal.input)
        observation.answer_digest = "" if selection.invocation.failed else journals.text_digest(journal.output)
        observation.links, observation.settled = journal.links, False

    def _put_in_order(self) -> None:
        invocations = self.outline.invocations
        retried = order.retried(invocations, {each: run.observation.input_digest for each, run in self.runs.items()})
        # Whether a sub-agent's failure matters is for its caller's calls to say.
        skipped = retried | {each for each in invocations if each.parent and each.failed}
        before = order.predecessors(invocations, skipped)
        for invocation, run in self.runs.items():
            replaced = not retried.isdisjoint([invocation, *invocation.ancestors])
            self._set(run, replaced=replaced, predecessor_ids=[str(other.run_id) for other in before[invocation]])

    def _note_failure_outside(self) -> None:
        """Where the program failed and no run did, the run that ended last holds the error."""
        top_level = [run for run in self.runs.values() if not run.parent_id and not run.replaced]
        origin, last = None, None
        if top_level and all(run.status == Status.SUCCEEDED for run in top_level):
            origin, last = self._failure_in_no_run(), max(top_level, key=lambda run: run.ended_at or run.created_at)
        for run in self.runs.values():
            if origin and run is last and run.fault in ("", Fault.PROGRAM_FAILED):
                self._set(run, fault=Fault.PROGRAM_FAILED, fault_subjects=[origin.name, clip(origin.error, 300)])
            elif run.fault_subjects:
                self._set(run, fault="", fault_subjects=[])

    def _failure_in_no_run(self) -> Span | None:
        if not self.trace.error_count or self.outline.is_partial:
            return None
        origin = origin_of_failure(self.trace).origin
        members = (row for invocation in self.outline.invocations for row in invocation.members)
        return origin if origin and not origin.run_id and all(row.pk != origin.pk for row in members) else None

    def _note_gaps(self, unjoined: set[UUID], *, more_expected: bool) -> None:
        of_the_trace = {
            Gap.NO_ROOT: not self.trace.root_span_id,
            Gap.NO_CALLS: not self.outline.reports_models,
            Gap.TOO_MANY_SPANS: self.outline.is_partial,
            Gap.MORE_EXPECTED: more_expected,
        }
        producers = {spec.producer for spec in handoffs.declared(self.fleet)}
        for run in self.runs.values():
            gaps = {gap for gap in run.gaps if gap in CONTENT_GAPS}
            gaps |= {gap for gap, applies in of_the_trace.items() if applies}
            if not run.observation.spans_digest:
                gaps |= {Gap.NO_INPUT, Gap.NO_ANSWER}
            if run.id in unjoined and not self._follows_one_of(run, producers):
                gaps.add(Gap.NO_PRODUCER)
            self._set(run, gaps=sorted(gaps))

    def _follows_one_of(self, run: Run, roles: set[str]) -> bool:
        return any(other.role.name in roles and other.created_at < run.created_at for other in self.runs.values())

    def _save(self, joins: handoffs.Joins) -> set[str]:
        """Returns the other traces whose hand-offs it changed."""
        runs = list(self.runs.values())
        Run.objects.bulk_create(run for run in runs if run.id not in self.stored)
        for run_id, fields in self.changes.items():
            Run.objects.filter(pk=run_id).update(**fields)
        self._save_journals()
        gone = self._delete_mistaken_runs()
        self._withdraw_alerts(gone)
        if not runs:
            return set()

        touched = handoffs.save(joins, runs)
        affected = {pk for pk, fields in self.changes.items() if fields.keys() & {"parent_id", "predecessor_ids"}}
        callers = (run.ancestor_ids for run in runs if run.id in self.journals)  # they were given its answer
        affected |= {UUID(run_id) for ids in callers for run_id in ids}
        affected |= {run.id for run in runs if any(UUID(it) in self.journals for it in run.predecessor_ids)}
        if self.changes or gone:  # following up one run is enough to have the whole chain judged again
            affected.add(runs[-1].id)
        for ids in chunks(list(touched | affected)):
            Observation.objects.filter(run__in=ids).update(settled=False)
        self._save_precedences()
        elsewhere = Run.objects.filter(pk__in=touched - {run.id for run in runs})
        return set(elsewhere.values_list("trace_id", flat=True))

    def _save_journals(self) -> None:
        corrected = [run_id for run_id in self.journals if run_id in self.stored]
        for ids in chunks(corrected):
            Step.objects.filter(run__in=ids).delete()
            ToolCall.objects.filter(run__in=ids).delete()
        calls = [call for journal in self.journals.values() for call in journal.calls]
        for ids in chunks([call.child_id for call in calls if call.child_id in self.stored]):
            ToolCall.objects.filter(child__in=ids).update(child=None)  # a late span has come between
        ToolCall.objects.bulk_create(calls)
        Step.objects.bulk_create(step for journal in self.journals.values() for step in journal.steps)
        for ids in chunks([run_id for run_id in self.regraded if run_id in self.stored]):
            Grade.objects.filter(run__in=ids).delete()
        Observation.objects.bulk_create(
            [run.observation for run in self.runs.values() if run.id in self.journals or run.id not in self.stored],
            update_conflicts=True,
            unique_fields=["run"],
            update_fields=["spans_digest", "content_digest", "input_digest", "answer_digest", "links", "settled"],
        )

    def _delete_mistaken_runs(self) -> list[Run]:
        """Such as an agent's, once the graph's node around it has come. Those of a role that was removed stay."""
        kept = {run.id for run in self.runs.values()}
        gone = [
            run for run in self.stored.values() if run.id not in kept and self.fleet.spec.is_observed(run.role.name)
        ]
        for ids in chunks([run.id for run in gone]):
            Run.objects.filter(pk__in=ids).only("pk").delete()
        return gone

    def _withdraw_alerts(self, gone: list[Run]) -> None:
        """A failure may turn out to be a sub-agent's, or one that the program got over."""
        corrected = (run for run in self.runs.values() if run.id in self.changes)
        excused = [run for run in corrected if run.parent_id or run.replaced or run.status == Status.SUCCEEDED]
        for keys in chunks([failures.key_of(run) for run in (*gone, *excused)]):
            incidents.clear(self.fleet, Q(key__in=keys))

    def _save_precedences(self) -> None:
        pairs = order.roles_in_order(self.outline.invocations)
        if not pairs:
            return
        seen_at, known = self.outline.invocations[-1].created_at, Precedence.objects.filter(later__fleet=self.fleet)
        last_seen = {(row.earlier_id, row.later_id): row.last_seen_at for row in known}
        ids = [(self.roles[earlier].pk, self.roles[later].pk) for earlier, later in pairs]
        newer = [pair for pair in ids if pair not in last_seen or last_seen[pair] < seen_at]
        Precedence.objects.bulk_create(
            [Precedence(earlier_id=earlier, later_id=later, last_seen_at=seen_at) for earlier, later in newer],
            update_conflicts=True,
            unique_fields=["later", "earlier"],
            update_fields=["last_seen_at"],
        )
        if any(pair not in last_seen for pair in ids):  # a later chain that broke off may now be an outcome's
            monitoring.review_soon(self.fleet)


def _cost(invocation: Invocation) -> Decimal | None:
    """Unknown where a model was called, and nothing says what that used."""
    costs = [row.cost for row in invocation.members if row.counted]
    if None in costs or (invocation.model_calls and not costs):
        return None
    return round(sum(filter(None, costs), Decimal()), 9)
