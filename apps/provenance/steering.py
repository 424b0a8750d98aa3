"""Of the untrusted text that reached a run, the passage that has most in common with one of its calls.

It goes by shared words. That shows a person where to look, and proves nothing either way.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from apps.core.text import as_text, clip, one_line
from apps.llm import searches
from apps.privacy.personal_data import redact
from apps.provenance.statements import as_lines
from apps.runs import labels
from apps.runs.labels import Label, Source, SourceKind
from apps.runs.models import Run, Step

SENTENCE_LENGTH = 600
CONTEXT_LENGTH = 200

_WORD = re.compile(r"\d+|[^\W\d_]{3,}")
_BREAK = re.compile(r"\n|(?<=[.!?])\s")
_OUTSIDE = re.compile(r"<outside_data>\n(.*)\n</outside_data>", re.DOTALL)


@dataclass(frozen=True)
class Passage:
    source: Source
    place: str
    before: str
    text: str
    after: str
    shares_words: bool  # if not, it is the beginning of the newest source


def passage_behind(run: Run, tool: str, input: Any) -> Passage | None:
    """None if no such text is kept any more."""
    wanted = _words(f"{tool} {as_lines(input)}")
    texts = _texts(run.label_sources.get(Label.UNTRUSTED, [])[::-1])
    split = [(source, [part for part in _BREAK.split(text) if part.strip()]) for source, text in texts]
    found = [(source, parts, at, wanted & _words(part)) for source, parts in split for at, part in enumerate(parts)]
    if not found:
        return None
    # A word that stands in many sentences says little about any of them.
    counts = Counter(word for *_, shared in found for word in shared)
    source, parts, at, shared = max(found, key=lambda it: sum(1 / counts[word] for word in it[-1]))
    before, text, after = (
        redact(one_line(" ".join(parts[max(start, 0) : start + 1]))) for start in (at - 1, at, at + 1)
    )
    before = before if len(before) <= CONTEXT_LENGTH else f"…{before[-CONTEXT_LENGTH:]}"
    place = labels.place(source, run)
    return Passage(source, place, before, _around(text, shared), clip(after, CONTEXT_LENGTH), bool(shared))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _around(sentence: str, words: set[str]) -> str:
    first = next((word.start() for word in _WORD.finditer(sentence) if word[0].lower() in words), 0)
    start = max(first - CONTEXT_LENGTH, 0) if len(sentence) > SENTENCE_LENGTH else 0
    return ("…" if start else "") + clip(sentence[start:], SENTENCE_LENGTH)


def _texts(sources: list[Source]) -> list[tuple[Source, str]]:
    steps = Step.objects.filter(run__in={source["run_id"] for source in sources}).defer("value")
    results = steps.filter(kind=Step.Kind.RESULT, span_id__in=[source["span_id"] for source in sources])
    texts = {step.span_id: as_text(step.content[0]["content"]) for step in results}
    for source in (source for source in sources if source["span_id"] not in texts):
        if source["kind"] == SourceKind.WEBHOOK:
            texts[source["span_id"]] = "".join(run.input for run in Run.objects.filter(id=source["run_id"]))
        elif source["kind"] == SourceKind.SEARCH:  # the service encrypts its results, but for what the model quotes
            replies = steps.filter(run=UUID(source["run_id"]), kind=Step.Kind.REPLY)
            quotes = (each["quote"] for reply in replies for each in searches.citations(reply.content))
            texts[source["span_id"]] = "\n".join(quotes)
    return [(source, _readable(texts[source["span_id"]])) for source in sources if source["span_id"] in texts]


def _readable(text: str) -> str:
    inside = _OUTSIDE.search(text)
    return as_lines(inside[1] if inside else text)
