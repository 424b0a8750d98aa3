"""Follows words forwards through a chain, to the answer or to the role that lost them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.core import clock
from apps.core.errors import Invalid
from apps.handoffs.models import Handoff
from apps.provenance.figures import Index, find, lowered, wording
from apps.provenance.given import MAX_CHARACTERS_READ
from apps.provenance.material import PROMPT, Material, Passage, Unseen
from apps.provenance.statements import excerpt
from apps.runs.models import Run, ToolCall
from apps.runs.states import Origin

MAX_FOLLOWED_CHARACTERS = 300
MAX_RUNS_FOLLOWED = 1100
ANSWER = "answer"

_NOT_SENT = (Handoff.Status.REJECTED, Handoff.Status.ROLLED_BACK)
Span = tuple[int, int]


@dataclass(frozen=True)
class Sighting:
    """Where one run first had the words, or wrote them."""

    run: Run
    span_id: str
    subject: str
    excerpt: str
    found: str  # the words as the excerpt has them
    was_given: bool
    passed_on: bool
    call: ToolCall | None  # whose result had them
    is_unchanged_page: bool

    def as_json(self) -> dict[str, Any]:
        fields = {field: getattr(self, field) for field in ("span_id", "subject", "excerpt", "passed_on")}
        return {"role": self.run.role.name, "run_id": str(self.run.id), **fields}


@dataclass(frozen=True)
class Followed:
    text: str
    steps: list[Sighting]
    in_answer: bool
    lost: Sighting | None
    unseen: Unseen | None  # why a part of the chain could not be searched

    @property
    def lost_in(self) -> str | None:
        return self.lost.run.role.name if self.lost else None

    def as_json(self) -> dict[str, Any]:
        steps = [step.as_json() for step in self.steps]
        return {"steps": steps, "in_answer": self.in_answer, "lost_in": self.lost_in, "complete": not self.unseen}


def follow(run: Run, text: str) -> Followed:
    return Chain(run).follow(text)


class Chain:
    """The runs that led to a run, and those that it led to, up to an outcome."""

    def __init__(self, run: Run) -> None:
        self.ends = _ends(run)
        self.runs = _leading_to(self.ends)
        self.unseen = Unseen.TOO_MUCH if len(self.runs) >= MAX_RUNS_FOLLOWED else None
        self.parts: list[_Part] = []
        characters = 0
        for each in self.runs:
            if characters > MAX_CHARACTERS_READ:
                self.unseen = Unseen.TOO_MUCH
                break
            self.parts.append(part := _Part(Material(each), is_end=each in self.ends))
            characters += sum(len(passage.text) for passage in part.material.passages)
            self.unseen = self.unseen or part.material.unseen

    def follow(self, text: str) -> Followed:
        """A figure is followed by its value, and words whatever their case and punctuation."""
        text = text.strip()
        if not re.search(r"[^\W_]", text) or len(text) > MAX_FOLLOWED_CHARACTERS:
            message = _("Give some words to follow, of at most %(limit)d characters.")
            raise Invalid(message % {"limit": MAX_FOLLOWED_CHARACTERS})
        search = _searcher(text)
        steps = [step for part in self.parts if (step := part.sighting(search, in_prompt=False))]
        # A prompt names much that never becomes news, so it counts only where nothing else does.
        steps = steps or [step for part in self.parts if (step := part.sighting(search, in_prompt=True))][:1]
        in_answer = any(search(end.output) for end in self.ends)
        has_ended = all(end.is_finished for end in self.ends)
        can_tell = has_ended and self.unseen not in (Unseen.EXPIRED, Unseen.TOO_MUCH)
        lost = max(steps, key=_ended_at, default=None) if can_tell and not in_answer else None
        return Followed(text, steps, in_answer, lost, self.unseen)


@dataclass
class _Part:
    material: Material
    is_end: bool

    @cached_property
    def written(self) -> list[Passage]:
        """What it passed on. The closing words of a role that hands off go nowhere."""
        run, inputs = self.material.run, self.material.inputs
        handoffs = list(run.handoffs.select_related("contract"))
        sent = [handoff for handoff in handoffs if handoff.status not in _NOT_SENT and handoff.payload is not None]
        written = [Passage(handoff.payload, handoff.contract.name, handoff.span_id) for handoff in sent]
        written += [Passage(value, call.subject, call.span_id) for call, value in inputs.items() if _passes_on(call)]
        if self.is_end or run.parent_id or run.is_observed:
            written.append(Passage(run.output, ANSWER, run.span_id))
        return written

    def sighting(self, search: Callable[[str], Span | None], *, in_prompt: bool) -> Sighting | None:
        given = [passage for passage in self.material.passages if (passage.subject == PROMPT) == in_prompt]
        had = next(_found(sorted(given, key=_how_little_it_says), search), None)
        wrote = next(_found(self.written, search), None)
        if not (first := had or wrote):
            return None
        passage, (start, end) = first
        return Sighting(
            run=self.material.run,
            span_id=passage.span_id,
            subject=passage.subject,
            excerpt=excerpt(passage.text, start, end),
            found=passage.text[start:end],
            was_given=had is not None,
            passed_on=wrote is not None,
            call=passage.call,
            is_unchanged_page=passage.is_unchanged_page,
        )


def _found(passages: list[Passage], search: Callable[[str], Span | None]) -> Iterator[tuple[Passage, Span]]:
    return ((passage, span) for passage in passages if (span := search(passage.text)))


def _how_little_it_says(passage: Passage) -> int:
    """A result says more than an error or an unchanged page, and those more than a task that names what to read."""
    if passage.call is None:
        return 3
    return 2 if passage.is_unchanged_page else int(passage.call.state == ToolCall.State.ERROR)


def _passes_on(call: ToolCall) -> bool:
    return call.state == ToolCall.State.OK and (call.name == "memory_write" or call.origin == Origin.SUB_AGENT)


def _ended_at(step: Sighting) -> tuple[datetime, int, datetime]:
    return step.run.ended_at or clock.now(), -len(step.run.ancestor_ids), step.run.created_at


def _searcher(text: str) -> Callable[[str], Span | None]:
    figures = find(text)
    if figures and figures[0].text == text:
        figure = figures[0]

        def by_value(within: str) -> Span | None:
            index = Index(within)
            rounded = index.rounding_to(figure) if figure.values and figure.values[0].step != 1 else ()
            found = next(index.equal_to(figure), None) or next(iter(rounded), None)
            return (found.start, found.end) if found else None

        return by_value
    pattern = re.compile(wording(lowered(text)))

    def by_words(within: str) -> Span | None:
        whole = (match for match in pattern.finditer(lowered(within)) if _stands_alone(match))
        return next((match.span() for match in whole), None)

    return by_words


def _stands_alone(match: re.Match[str]) -> bool:
    """Bolt is in "Bolts", but not in "Bolton". Chinese and Japanese write no spaces."""
    if match[0][0] >= "\u3040":
        return True
    before, after = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 2]
    return not before.isalnum() and not after.removeprefix("s")[:1].isalnum()


def _ends(run: Run) -> list[Run]:
    """The runs whose answers the chain is for: an outcome's, or else those that hand nothing on."""
    outcome_roles = {outcome.role for outcome in run.fleet_spec.outcomes.values()}
    runs = run.fleet.runs.select_related("role")
    level, seen, ends = [runs.get(id=run.root_id) if run.parent_id else run], set[UUID](), []
    while level and len(seen) < MAX_RUNS_FOLLOWED:
        seen.update(each.id for each in level)
        going_on = [each for each in level if each.role.name not in outcome_roles]
        sent = Handoff.objects.filter(producer_run__root_id__in=[each.id for each in going_on])
        links = set(sent.filter(consumer_runs__isnull=False).values_list("producer_run__root_id", "consumer_runs"))
        links |= set(_observed_links(going_on))
        producers = {producer for producer, _consumer in links}
        ends += [each for each in level if each.id not in producers]
        level = list(runs.filter(id__in={consumer for _producer, consumer in links} - seen, retries=None))
    return [end for end in ends if end.role.name in outcome_roles] or ends or [run]


def _observed_links(runs: list[Run]) -> Iterator[tuple[UUID, UUID]]:
    for run in filter(lambda each: each.is_observed, runs):
        in_its_trace = run.fleet.runs.filter(trace_id=run.trace_id).values_list("id", "predecessor_ids")
        yield from ((run.id, later) for later, before in in_its_trace if str(run.id) in before)


def _leading_to(ends: list[Run]) -> list[Run]:
    """With their sub-agents and their producers, the oldest first."""
    runs = ends[0].fleet.runs.select_related("role", "setup")
    found, level = {end.id: end for end in ends}, ends
    while level and len(found) < MAX_RUNS_FOLLOWED:
        ids = [run.id for run in level]
        producers = Handoff.objects.filter(consumer_runs__in=ids).values_list("producer_run", flat=True)
        before = [*producers, *(run.root_id for run in level), *(each for run in level for each in run.predecessor_ids)]
        related = runs.filter(Q(id__in=before) | Q(parent__in=ids)).exclude(id__in=found)
        level = list(related[: MAX_RUNS_FOLLOWED - len(found)])
        found |= {run.id: run for run in level}
    return sorted(found.values(), key=lambda run: run.created_at)
