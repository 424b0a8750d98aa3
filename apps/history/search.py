"""The spans that hold some words, and the runs that they are part of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apps.fleets.models import Fleet
from apps.observed import lookups
from apps.traces import search
from apps.traces.models import Span


@dataclass(frozen=True)
class SearchHits:
    """The newest spans that hold the text. A search loads a fixed number of them, whatever the history's size."""

    spans: list[Span]
    limit: int

    @property
    def further(self) -> int | None:
        return self.spans[-1].pk if len(self.spans) >= self.limit else None

    def by(self, column: str) -> dict[Any, Span]:
        """For each run or trace, its earliest such span."""
        return {getattr(span, column): span for span in self.spans if getattr(span, column)}


def in_runs(fleet: Fleet, text: str, *, before: int | None, limit: int) -> SearchHits:
    if not fleet.spec.observed_agents:
        return SearchHits(search.search_spans(fleet.pk, text, of_runs=True, before=before, limit=limit), limit)
    spans = search.search_spans(fleet.pk, text, before=before, limit=limit)
    name_runs(fleet, spans)
    return SearchHits(spans, limit)


def in_ingested_traces(fleet: Fleet, text: str, *, before: int | None, limit: int) -> SearchHits:
    return SearchHits(search.search_spans(fleet.pk, text, of_runs=False, before=before, limit=limit), limit)


def name_runs(fleet: Fleet, spans: Sequence[Span]) -> None:
    """Gives each span from elsewhere the id of the run that was made of it, if there is one."""
    observed = lookups.run_ids(fleet, spans)
    for span in spans:
        span.run_id = span.run_id or observed.get(span.pk)
