"""The spans that hold some words, and the runs that they are part of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from apps.core.text import as_text, clip, one_line
from apps.fleets.models import Fleet
from apps.observed import lookups
from apps.traces import reading, search
from apps.traces.indexing import MAX_INDEXED_CHARACTERS
from apps.traces.messages import decoded
from apps.traces.models import Span
from apps.traces.reading import Detail
from apps.traces.words import words

EXCERPT_CHARACTERS = 240


class Match(NamedTuple):
    span: Span
    excerpt: str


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
    _name_runs(fleet, spans)
    return SearchHits(spans, limit)


def in_ingested_traces(fleet: Fleet, text: str, *, before: int | None, limit: int) -> SearchHits:
    return SearchHits(search.search_spans(fleet.pk, text, of_runs=False, before=before, limit=limit), limit)


def _name_runs(fleet: Fleet, spans: Sequence[Span]) -> None:
    """Gives each span from elsewhere the id of the run that was made of it, if there is one."""
    observed = lookups.run_ids(fleet, spans)
    for span in spans:
        span.run_id = span.run_id or observed.get(span.pk)


def matches(fleet: Fleet, text: str, *, before: int | None, limit: int) -> list[Match]:
    """Of any kind, the last stored first."""
    found = search.search_spans(fleet.pk, text, before=before, limit=limit)
    spans = list(Span.objects.filter(pk__in=[span.pk for span in found]).order_by("-pk"))
    _name_runs(fleet, spans)
    wanted = re.compile("|".join(map(re.escape, words(text))), re.IGNORECASE)
    return [Match(detail.span, _excerpt(detail, wanted)) for detail in reading.details_of(spans)]


def _excerpt(detail: Detail, wanted: re.Pattern[str]) -> str:
    """From the part of the span that has the most of the words."""
    values = [detail.error, *detail.attributes.values(), *(event["attributes"] for event in detail.events)]
    texts = [as_text(decoded(value))[:MAX_INDEXED_CHARACTERS] for value in [*values, detail.span.name]]
    best = max(texts, key=lambda text: len({word.casefold() for word in wanted.findall(text)}))
    first = wanted.search(best)
    if first is None:
        return ""
    start = max(first.start() - EXCERPT_CHARACTERS // 3, 0)
    return ("…" if start else "") + one_line(clip(best[start:], EXCERPT_CHARACTERS))
