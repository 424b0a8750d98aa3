"""Declared hand-offs between roles that run elsewhere. The payload is the producer's answer; it is checked, no more."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from uuid import UUID, uuid5

from django.db.models import Exists, F, OuterRef, QuerySet

from apps.core.text import as_text
from apps.fleets.models import Contract, Fleet
from apps.fleets.spec import HandoffSpec
from apps.handoffs.contracts import count_items
from apps.handoffs.models import Handoff
from apps.observed.journals import as_value, text_digest
from apps.observed.models import Observation
from apps.runs.models import Run
from apps.runs.states import Gap, Status
from apps.traces.models import Span
from apps.traces.store.sql import chunks
from apps.validation.schemas import violations

MAX_LATER_RUNS = 1000  # that are tried as consumers of a producer that arrives after them
MAX_RUNS_TRIED = 10  # for an answer that is only a part of an input
SHORTEST_QUOTE = 20  # characters

Receipt = Handoff.consumer_runs.through


@dataclass
class Joins:
    """What the hand-offs into and out of one trace's runs should be."""

    rows: list[Handoff] = field(default_factory=list)  # those that are new, or whose payload changed
    receipts: set[tuple[UUID, UUID]] = field(default_factory=set)  # a hand-off, and a consumer of this trace
    unjoined: set[UUID] = field(default_factory=set)  # consumers that no producer was found for


def declared(fleet: Fleet) -> list[HandoffSpec]:
    return [spec for spec in fleet.spec.handoffs if fleet.spec.is_observed(spec.producer)]


def handoff_id(producer: Run, spec: HandoffSpec) -> UUID:
    return uuid5(producer.id, spec.handoff)


def plan(fleet: Fleet, runs: list[Run], rewritten: Collection[UUID]) -> Joins:
    """`runs` are all of one trace, in order, and need not be stored yet. It only reads."""
    joins = Joins()
    for spec in declared(fleet):
        own = [run for run in runs if run.role.name == spec.producer]
        producers = {run.id: run for run in own if run.status == Status.SUCCEEDED and not spec.optional}
        for consumer, found in _pairs(fleet, spec, runs):
            producers |= {producer.id: producer for producer in found}
            joins.receipts |= {(handoff_id(producer, spec), consumer.id) for producer in found}
        joins.rows += _rows(fleet, spec, list(producers.values()), rewritten)
    consumers = {name for spec in declared(fleet) for name in spec.consumer}
    joins.unjoined = {run.id for run in runs if run.role.name in consumers} - {run for _, run in joins.receipts}
    return joins


def _pairs(fleet: Fleet, spec: HandoffSpec, runs: list[Run]) -> Iterator[tuple[Run, list[Run]]]:
    earlier: list[Run] = []
    seen_by: dict[str, int] = {}  # how many of those each consumer's role has had its turn at
    for run in runs:
        role = run.role.name
        if role == spec.producer and run.status == Status.SUCCEEDED:
            earlier.append(run)
        elif role in spec.consumer:
            yield run, _in_its_trace(run, earlier, seen_by.get(role, 0)) or _in_other_traces(fleet, spec, run)
            seen_by[role] = len(earlier)


def _in_its_trace(consumer: Run, earlier: list[Run], seen: int) -> list[Run]:
    """The one whose answer is its input; or else all since its role last ran; or else the newest."""
    wanted = consumer.observation.input_digest
    exact = [run for run in earlier if wanted and run.observation.answer_digest == wanted]
    found = exact[-1:] or earlier[seen:] or earlier[-1:]
    return [run for run in found if str(run.id) not in consumer.ancestor_ids]  # a caller has not answered yet


def _in_other_traces(fleet: Fleet, spec: HandoffSpec, consumer: Run) -> list[Run]:
    candidates = Run.objects.filter(role__name=spec.producer).exclude(trace_id=consumer.trace_id)
    candidates = candidates.select_related("role").defer("input", "output")
    linked = [_linked(fleet, candidates, *link) for link in consumer.observation.links]
    if found := list(dict.fromkeys(filter(None, linked))):
        return found
    if not consumer.observation.input_digest:
        return []
    same = Observation.objects.filter(answer_digest=consumer.observation.input_digest)
    earlier = candidates.filter(pk__in=same.values("run"), role__fleet=fleet, created_at__lt=consumer.created_at)
    return list(earlier.order_by("-created_at")[:1]) or _quoted(fleet, spec, consumer)


def _quoted(fleet: Fleet, spec: HandoffSpec, consumer: Run) -> list[Run]:
    """Most programs put a few words around an answer before they pass it on."""
    role = fleet.roles.filter(name=spec.producer)[:1]
    earlier = Run.objects.filter(role=role, created_at__lt=consumer.created_at).exclude(trace_id=consumer.trace_id)
    newest = earlier.select_related("role").defer("input").order_by("-created_at")[:MAX_RUNS_TRIED]
    return [run for run in newest if is_in(run.output, consumer.input)][:1]


def is_in(answer: str, input: str) -> bool:
    """A short answer counts only as the whole input, since it may stand in any by chance."""
    answer = answer.strip()
    if len(answer) >= SHORTEST_QUOTE and answer in input:
        return True
    return bool(answer) and text_digest(answer) == text_digest(input)


def _linked(fleet: Fleet, candidates: QuerySet[Run], trace_id: str, span_id: str) -> Run | None:
    """A link may also lead to a span inside the run, around it or after it, such as one that sent a message."""
    runs = list(candidates.filter(fleet=fleet, trace_id=trace_id).order_by("created_at"))
    if len(runs) > 1:
        exact = [run for run in runs if run.span_id == span_id]
        span = Span.objects.filter(fleet=fleet, trace_id=trace_id, span_id=span_id).first()
        runs = exact or [run for run in runs if span and run.created_at <= span.started_at] or runs
    return runs[-1] if runs else None


def _rows(fleet: Fleet, spec: HandoffSpec, producers: list[Run], rewritten: Collection[UUID]) -> list[Handoff]:
    ids = [handoff_id(producer, spec) for producer in producers]
    stored = {pk for some in chunks(ids) for pk in Handoff.objects.filter(pk__in=some).values_list("pk", flat=True)}
    due = [run for run in producers if run.id in rewritten or handoff_id(run, spec) not in stored]
    if not due:
        return []
    contract = fleet.contracts.select_related("current").get(name=spec.handoff)
    return [_row(contract, spec, producer) for producer in due]


def _row(contract: Contract, spec: HandoffSpec, producer: Run) -> Handoff:
    assert contract.current
    assert producer.ended_at
    is_known = producer.status == Status.SUCCEEDED and Gap.NO_ANSWER not in producer.gaps
    payload = as_value(producer.output) if is_known else None
    broken = violations(contract.current.schema, payload) if is_known else []
    return Handoff(
        id=handoff_id(producer, spec),
        fleet_id=contract.fleet_id,
        contract=contract,
        contract_version=contract.current,
        status=Handoff.Status.STAGED,
        payload=payload,
        item_count=count_items(payload),
        size=len(as_text(payload)) if is_known else 0,
        errors=[asdict(violation) for violation in broken],
        judged_at=producer.ended_at,
        producer_run_id=producer.id,
        holder_id=producer.id,
        span_id=producer.span_id,
        parent_span_id=producer.span_id,
        created_at=producer.ended_at,
        payloads_expired=producer.payloads_expired,
    )


def save(joins: Joins, runs: list[Run]) -> set[UUID]:
    """Returns the runs, of any trace, that have gained or lost a hand-off or a consumer."""
    corrected = ["contract_version", "payload", "item_count", "size", "errors"]
    Handoff.objects.bulk_create(joins.rows, update_conflicts=True, unique_fields=["id"], update_fields=corrected)

    of_the_trace = Run.objects.filter(fleet=runs[0].fleet_id, trace_id=runs[0].trace_id)
    receipts = Receipt.objects.filter(run__in=of_the_trace.filter(observation__isnull=False))
    stored = {(handoff, run): pk for pk, handoff, run in receipts.values_list("pk", "handoff", "run")}
    for pks in chunks([pk for receipt, pk in stored.items() if receipt not in joins.receipts]):
        Receipt.objects.filter(pk__in=pks).delete()
    Receipt.objects.bulk_create(Receipt(handoff_id=one, run_id=run) for one, run in joins.receipts - stored.keys())

    changed = joins.receipts ^ stored.keys()
    touched = {run for _, run in changed} | {row.producer_run_id for row in joins.rows}
    for ids in chunks(list({handoff for handoff, _ in changed})):
        handoffs = Handoff.objects.filter(pk__in=ids)
        _update_status(handoffs)
        touched |= set(handoffs.values_list("producer_run", flat=True))
    return touched


def _update_status(handoffs: QuerySet[Handoff]) -> None:
    """It counts as delivered once a consumer has been seen."""
    received = Exists(Receipt.objects.filter(handoff=OuterRef("pk")))
    handoffs.filter(received).update(status=Handoff.Status.DELIVERED, delivered_at=F("created_at"))
    handoffs.filter(~received).update(status=Handoff.Status.STAGED, delivered_at=None)


def traces_of_early_consumers(fleet: Fleet, producers: list[Run]) -> set[str]:
    """The other traces with a run that may have come from one of these, which has arrived after it."""
    found = set()
    for spec in declared(fleet):
        if own := [run for run in producers if run.role.name == spec.producer]:
            trace_id, answers = own[0].trace_id, {run.observation.answer_digest for run in own} - {""}
            consumers = fleet.roles.filter(name__in=spec.consumer)
            later = Run.objects.filter(role__in=consumers, created_at__gt=own[0].created_at).order_by("created_at")
            rows = later.values_list("trace_id", "gaps", "observation__input_digest", "observation__links")
            for position, (other, gaps, asked, links) in enumerate(rows[:MAX_LATER_RUNS]):
                may_quote_it = position < MAX_RUNS_TRIED and Gap.NO_PRODUCER in gaps
                if may_quote_it or asked in answers or any(link[0] == trace_id for link in links or []):
                    found.add(other)
    return found - {run.trace_id for run in producers}
