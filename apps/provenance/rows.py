"""The rows of several runs. Each table is read once for all of them, and only if it is needed."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar
from uuid import UUID

from django.db.models import F

from apps.handoffs.models import Handoff
from apps.memory.models import Event
from apps.runs.models import Run, Step, ToolCall

Row = TypeVar("Row", Step, ToolCall, Event)


class Rows:
    def __init__(self, runs: Iterable[Run]) -> None:
        self.runs = {run.id: run for run in runs}

    @cached_property
    def steps(self) -> dict[UUID, list[Step]]:
        return self._by_run(Step.objects.filter(run__in=self.runs).order_by("turn", "position"))

    @cached_property
    def calls(self) -> dict[UUID, list[ToolCall]]:
        return self._by_run(ToolCall.objects.filter(run__in=self.runs).order_by("turn", "position"))

    @cached_property
    def memory_reads(self) -> dict[UUID, list[Event]]:
        events = Event.objects.filter(run__in=self.runs, op=Event.Op.READ).exclude(reason=Event.Reason.LIST)
        return self._by_run(events.select_related("version").order_by("id"))

    @cached_property
    def received_handoffs(self) -> dict[UUID, list[Handoff]]:
        handoffs = Handoff.objects.filter(consumer_runs__in=self.runs).annotate(received_by=F("consumer_runs"))
        found: dict[UUID, list[Handoff]] = defaultdict(list)
        for handoff in handoffs.select_related("contract").order_by("created_at"):
            found[handoff.received_by].append(handoff)
        return found

    def _by_run(self, rows: Iterable[Row]) -> dict[UUID, list[Row]]:
        found = defaultdict(list)
        for row in rows:
            assert row.run_id
            row.run = self.runs[row.run_id]
            found[row.run_id].append(row)
        return found
