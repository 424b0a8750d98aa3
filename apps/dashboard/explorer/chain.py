"""The runs and held hand-offs of one trace, and whether more may come."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.core import clock
from apps.engine import retries
from apps.handoffs.models import Handoff
from apps.runs.models import Run
from apps.runs.states import UNFINISHED
from apps.traces.models import Trace

MAX_RUNS = 200
# A sender never says that a trace is complete, so its page listens for a while after the latest span.
LATE_SPANS = timedelta(seconds=30)
LATE_ROOT = timedelta(minutes=15)


@dataclass(frozen=True)
class Chain:
    """The runs of one trace. Sub-agents are loaded only while they are unfinished."""

    trace: Trace
    runs: list[Run] = field(default_factory=list)
    held: list[Handoff] = field(default_factory=list)

    @classmethod
    def of(cls, trace: Trace) -> "Chain":
        in_trace = Run.objects.filter(trace_id=trace.trace_id, fleet=trace.fleet_id)
        runs = in_trace.filter(Q(parent=None) | Q(status__in=UNFINISHED)).select_related("role")
        runs = runs.defer("input", "output").order_by("created_at")
        if trace.ingested:
            return cls(trace, list(runs[:MAX_RUNS]))
        held = Handoff.objects.filter(producer_run__in=in_trace.values("id"), status=Handoff.Status.HELD)
        held = held.filter(contract__fleet=trace.fleet_id).select_related("contract").defer("payload")
        return cls(trace, list(runs[:MAX_RUNS]), list(held[:MAX_RUNS]))

    @property
    def top_level_runs(self) -> list[Run]:
        return [run for run in self.runs if run.parent_id is None]

    @cached_property
    def branch_counts(self) -> dict[str, int]:
        """How many of its branches are `under_way`, and how many are still `failed`."""
        if not any(run.once_key for run in self.runs):
            return {}
        runs = retries.in_chain(self.runs[0].fleet, self.trace.trace_id)
        return {
            "under_way": runs.filter(ended_at=None, parent=None).count(),
            "failed": retries.still_failed(runs).count(),
        }

    @property
    def title(self) -> str:
        names = list(dict.fromkeys(run.role.name for run in self.top_level_runs))
        return " → ".join(names if len(names) <= 5 else [*names[:4], "…"]) or self.trace.name or _("A trace")

    @property
    def has_ended(self) -> bool:
        if self.trace.ingested or not self.runs:
            return clock.now() - self.trace.ended_at > (LATE_SPANS if self.trace.root_span_id else LATE_ROOT)
        return not (self.held or self.trace.running_count) and all(map(_is_complete, self.runs))


def _is_complete(run: Run) -> bool:
    """Judges add their spans just after a run's end."""
    return run.ended_at is not None and (run.followed_up or clock.now() - run.ended_at > LATE_SPANS)
