"""Chooses the spans whose payloads one run needs, within the limits, and reads them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from django.db.models.functions import Length

from apps.core.text import digest
from apps.observed.outline import Call, Invocation, Row
from apps.traces.models import SpanPayload, Trace
from apps.traces.reading import Detail, details_of, spans_by_id
from apps.traces.store.sql import chunks

MAX_CALLS_OF_A_RUN = 1000
MAX_CALLS_OF_A_TRACE = 10_000
MAX_CHARACTERS_OF_A_RUN = 8_000_000
CALLS_ALWAYS_KEPT = 10  # of a run, however many the runs before it had
RETRIES_KEPT = 3  # calls of the same tool, after a failure among those that are left out
SPANS_OF_ONE_CALL = 3  # that are tried for its content


@dataclass
class Selection:
    invocation: Invocation
    calls: list[Call]
    around: list[Row]  # read only for their links
    logs_arrived_at: datetime | None = None  # content may come as log records, after its span
    lengths: dict[int, int] = field(default_factory=dict)  # by the span's key, of the payloads that exist

    @property
    def agent_spans(self) -> list[Row]:
        spans = self.invocation.spans
        return [spans[0], spans[-1]] if len(spans) > 1 else spans

    @property
    def first_model_call(self) -> list[Row]:
        return self.invocation.model_calls[0][:SPANS_OF_ONE_CALL] if self.invocation.model_calls else []

    @property
    def last_model_call(self) -> list[Row]:
        return self.invocation.model_calls[-1][:SPANS_OF_ONE_CALL] if self.invocation.model_calls else []

    @property
    def asked_in(self) -> list[Row]:
        return list(filter(None, [self.invocation.asked_in]))

    @cached_property
    def wanted(self) -> list[Row]:
        """The most needed first."""
        calls = [call.span for call in reversed(self.calls) if not _is_only_a_sub_agent(call)]
        rows = [*self.agent_spans, *self.last_model_call, *self.first_model_call, *self.asked_in, *calls, *self.around]
        return list(dict.fromkeys(rows))

    @cached_property
    def affordable(self) -> list[Row]:
        rows, left = [], MAX_CHARACTERS_OF_A_RUN
        for row in self.wanted:
            if (length := self.lengths.get(row.pk, 0)) <= left:
                rows.append(row)
                left -= length
        return rows

    @property
    def characters(self) -> int:
        return sum(self.lengths.get(row.pk, 0) for row in self.affordable)

    @property
    def is_partial(self) -> bool:
        return len(self.calls) < len(self.invocation.calls) or len(self.affordable) < len(self.wanted)

    @cached_property
    def digest(self) -> str:
        """Changes when a span that matters arrives, or gains content."""
        payloads = [(row.span_id, row.status, self.lengths.get(row.pk)) for row in self.wanted]
        calls = [(call.span.span_id, call.failed, call.child and call.child.role) for call in self.calls]
        children = [call.child.span.span_id for call in self.calls if call.child]
        model_calls = len(self.invocation.model_calls)
        return digest(payloads, calls, children, self.is_partial, model_calls, str(self.logs_arrived_at))

    def read(self, trace: Trace) -> dict[str, Detail]:
        spans = spans_by_id(trace, [row.span_id for row in self.affordable])
        return {detail.span.span_id: detail for detail in details_of(spans.values())}


def select(trace: Trace, invocations: list[Invocation], consumers: set[str]) -> list[Selection]:
    selections, left = [], MAX_CALLS_OF_A_TRACE
    for invocation in invocations:
        calls = _kept(invocation.calls, min(MAX_CALLS_OF_A_RUN, max(left, CALLS_ALWAYS_KEPT)))
        left -= len(calls)
        around = invocation.above if invocation.role in consumers else []
        selections.append(Selection(invocation, calls, around, trace.logs_arrived_at))
    measure(selections)
    return selections


def measure(selections: list[Selection]) -> None:
    lengths: dict[int, int] = {}
    for pks in chunks(sorted({row.pk for selection in selections for row in selection.wanted})):
        lengths.update(SpanPayload.objects.filter(pk__in=pks).values_list("pk", Length("body")))
    for selection in selections:
        selection.lengths = lengths


def _is_only_a_sub_agent(call: Call) -> bool:
    return call.child is not None and call.child.span == call.span


def _kept(calls: list[Call], limit: int) -> list[Call]:
    """The last ones. Of those before, the sub-agents, and some failures with the calls that may have made them good."""
    earlier, last = calls[:-limit], calls[-limit:]
    failed = set([call for call in earlier if call.failed][-max(1, limit // 10) :])
    kept, tries_left = [], Counter[str]()
    for call in earlier:
        tool = call.span.name
        if call.child or call in failed or tries_left[tool] > 0:
            kept.append(call)
        tries_left[tool] = RETRIES_KEPT if call in failed else tries_left[tool] - 1
    return kept + last
