"""Follows each figure of an answer back to where it came from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from apps.privacy import confidential
from apps.provenance import derivations, misquotes
from apps.provenance.figures import Figure, Kind, find
from apps.provenance.given import Given, Library, Place, TooMuch
from apps.provenance.material import END, PERSON, PROMPT, Unseen
from apps.provenance.misquotes import Evidence
from apps.provenance.statements import Statement, Text, as_lines, excerpt
from apps.runs.models import Run, ToolCall

MAX_TRACED_FIGURES = 1000
MAX_ANSWER_CHARACTERS = 200_000
MAX_HOPS = 40
_PLACES_TRIED = 4
_OPERANDS = 6
_NEARBY = 240  # characters


class Status(StrEnum):
    SOURCED = "sourced"
    DERIVED = "derived"
    UNSOURCED = "unsourced"
    UNKNOWN = "unknown"  # what it may have come from cannot be read


@dataclass(frozen=True)
class Traced:
    text: str
    start: int
    kind: Kind
    status: Status
    role: str  # that read it, worked it out, or first wrote it
    run_id: UUID
    span_id: str
    carried_by: tuple[str, ...]  # from `role` to the one that answered
    subject: str = ""
    excerpt: str = ""  # of the source; without one, of what `role` wrote
    found: str = ""  # the figure as the excerpt has it
    instead_of: str | None = None  # the source's figure, where its statement was repeated with this one
    note: str = ""  # how it was worked out, why nothing can be said, or what is doubtful

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def as_json(self) -> dict[str, Any]:
        fields = ("text", "start", "kind", "status", "role", "span_id", "subject", "excerpt", "instead_of", "note")
        plain = {field: getattr(self, field) for field in fields}
        return plain | {"run_id": str(self.run_id), "carried_by": list(self.carried_by)}


def trace(run: Run, answer: str) -> list[Traced]:
    """In the answer's order. The run need not have ended. An answer without figures costs no query."""
    confidential.require_readable(run)
    figures = find(answer[:MAX_ANSWER_CHARACTERS])
    if not figures:
        return []
    tracer = _Tracer(run)
    writing = _Writing(run, END, run.span_id, Text(answer[:MAX_ANSWER_CHARACTERS]))
    traced = [tracer.trace(writing, figure) for figure in figures[:MAX_TRACED_FIGURES]]
    return traced + [writing.unknown(figure, Unseen.TOO_MUCH) for figure in figures[MAX_TRACED_FIGURES:]]


def why_unknown(unseen: Unseen) -> str:
    return {
        Unseen.EXPIRED: _("It cannot be traced any more: what the role was given has expired."),
        Unseen.SEARCH: _("It may come from a web search, whose pages only the model's service can read."),
        Unseen.NOT_RECORDED: _("The spans of this run do not hold all that it was given."),
        Unseen.TOO_MUCH: _("It was not looked for, because there is more to read than fleetdash traces."),
    }[unseen]


@dataclass(frozen=True, eq=False)
class _Writing:
    """Something that a role wrote: an answer, a payload, a task, a note, or a tool's input."""

    run: Run
    turn: int
    span_id: str
    text: Text

    @cached_property
    def today(self) -> date:
        return self.run.triggered_at.astimezone(self.run.fleet.zone).date()

    @cached_property
    def counts(self) -> set[int]:
        return derivations.listed(self.text.text)

    def traced(self, figure: Figure, status: Status, **fields: Any) -> Traced:
        role = self.run.role.name
        passage = excerpt(self.text.text, figure.start, figure.end)
        place = (figure.text, figure.start, figure.kind)
        own = Traced(*place, status, role, self.run.id, self.span_id, (role,), excerpt=passage, found=figure.text)
        return replace(own, **fields)

    def unknown(self, figure: Figure, unseen: Unseen) -> Traced:
        return self.traced(figure, Status.UNKNOWN, note=why_unknown(unseen))


class _Tracer:
    def __init__(self, run: Run) -> None:
        self.library = Library(run)
        self._writings: dict[tuple[UUID, int, int], _Writing] = {}
        self._traced: dict[tuple[_Writing, int, int], Traced] = {}
        self._hops = 0

    def trace(self, writing: _Writing, figure: Figure) -> Traced:
        key = (writing, figure.start, figure.end)
        if key not in self._traced:
            # It stands until the answer is known, which also ends a search that comes back to this figure.
            self._traced[key] = writing.unknown(figure, Unseen.TOO_MUCH)
            if self._hops < MAX_HOPS:
                self._hops += 1
                with suppress(TooMuch):
                    self._traced[key] = self._explain(writing, writing.text.statement(figure))
                self._hops -= 1
        return self._traced[key]

    def _explain(self, writing: _Writing, claim: Statement) -> Traced:
        """A figure that stands among the same words in the source was copied. Any other may be there by chance."""
        figure, given = claim.figure, self.library.given(writing.run, writing.turn)
        places = given.places_of(claim)
        best = places[0] if places else None
        by_calendar = derivations.from_the_calendar(claim, writing.today)
        if by_calendar and not (best and best.likeness > 2 and best.passage.subject != PROMPT):
            return writing.traced(figure, Status.DERIVED, note=by_calendar)
        if best and (figure.kind == Kind.QUOTATION or _is_repeated(claim, best)):
            return self._copied(writing, claim, places)

        similar = given.similar_to(claim)
        if best and best.reading is given.own and best.passage.subject != PROMPT:
            # It has just been given the figure. A model words each answer like its last, whatever that was about.
            similar = [place for place in similar if not place.is_earlier_answer]
        is_alone = best is None or best.likeness < 2
        may_be_worked_out = is_alone and not (best and _is_common(figure))  # small numbers add up by chance
        rival = _misquoted(writing, claim, similar, best, is_certain=given.unseen is None)
        is_a_slip = rival and misquotes.is_transposed(figure, rival.statement.figure)
        if may_be_worked_out and not is_a_slip and (working := self._worked_out(writing, claim, given, similar)):
            return writing.traced(figure, Status.DERIVED, note=working)
        if is_alone and (rival is None or rival.is_standing) and (working := self._counted(writing, claim, given)):
            return writing.traced(figure, Status.DERIVED, note=working)
        if rival:
            return self._misquote(writing, figure, rival)
        if best:
            return self._copied(writing, claim, places)
        if given.unseen:
            return writing.unknown(figure, given.unseen)
        return writing.traced(figure, Status.UNSOURCED)

    def _copied(self, writing: _Writing, claim: Statement, places: Sequence[Place]) -> Traced:
        """From the likeliest place, unless that leads nowhere and another that is as good does."""
        figure, best = claim.figure, places[0]
        traced = first = self._origin(best)
        for place in places[1:_PLACES_TRIED]:
            if traced.status in (Status.SOURCED, Status.DERIVED):
                break
            if 2 * place.likeness >= best.likeness and (place.likeness or not first.instead_of):
                other = self._origin(place)
                traced = other if other.status != Status.UNSOURCED else traced
        if traced.status == Status.SOURCED and _lost_its_currency(figure, traced.found):
            source = {"subject": traced.subject, "excerpt": traced.excerpt, "found": traced.found}
            return writing.traced(figure, Status.UNSOURCED, instead_of=traced.found, **source)
        if traced.status == Status.SOURCED and not best.likeness and _is_common(figure):
            traced = replace(traced, note=_("The words around it differ, so the match may be chance."))
        role = writing.run.role.name
        carried_by = traced.carried_by if traced.carried_by[-1] == role else (*traced.carried_by, role)
        return replace(traced, text=figure.text, start=figure.start, kind=figure.kind, carried_by=carried_by)

    def _origin(self, place: Place) -> Traced:
        """Where the figure at that place came from: from outside, or from a role, whose writing is traced in turn."""
        passage, reader = place.passage, place.reading.material
        if call := place.echo_of:
            return self._written(reader.run, call, reader.inputs[call], place) or _as_source(place)
        author = passage.author
        if author is None:
            return _as_source(place)
        material = self.library.material(author.run_id) if author.run_id else None
        if material is None:
            return replace(_as_source(place), status=Status.UNKNOWN, note=why_unknown(Unseen.EXPIRED))
        call = material.call_of(author)
        if author.memory_read and call is None and isinstance(passage.value, dict) and "diff" in passage.value:
            return _saved_diff(place, material.run, material.calls.values())
        traced = None
        if handoff := author.handoff:
            may_be_corrected = handoff.approval_id or material.run.replay_id
            sent = material.inputs.get(call) if call else None
            if may_be_corrected and sent and not self._written(material.run, call, sent, place):
                return replace(_as_source(place), subject=PERSON)
            # The whole payload, since the reader may have been given one item of it.
            traced = self._written(material.run, call, handoff.payload, place)
        traced = traced or self._written(material.run, call, passage.value, place) or _as_source(place)
        if reader.run.role.name != traced.carried_by[-1]:
            traced = replace(traced, carried_by=(*traced.carried_by, reader.run.role.name))
        return traced

    def _written(self, run: Run, call: ToolCall | None, value: Any, place: Place) -> Traced | None:
        """Traces the place's figure in what the run wrote with that call, or as its answer."""
        turn = call.turn if call else END
        key = (run.id, turn, id(value))
        if key not in self._writings:
            text = self.library.index(as_lines(value))
            self._writings[key] = _Writing(run, turn, call.span_id if call else run.span_id, text)
        writing = self._writings[key]
        same = writing.text.likest(place.statement)
        return self.trace(writing, same) if same else None

    def _worked_out(self, writing: _Writing, claim: Statement, given: Given, similar: Sequence[Place]) -> str:
        figure, text = claim.figure, writing.text
        lead = text.text[max(figure.start - 30, 0) : figure.start]
        related = [place for place in similar if place.likeness > 1]
        for place in related:
            if (working := derivations.in_other_terms(claim, place.statement, lead)) and self._holds(place):
                return working
        for place in given.spelled_near(claim):
            if working := derivations.in_other_terms(claim, place.statement, lead):
                return working
        around = text.between(figure.start - _NEARBY, figure.end + _NEARBY // 2)
        nearest = sorted(around, key=lambda other: (other not in claim.others, abs(other.start - figure.start)))
        operands = [text.statement(other) for other in self._grounded(writing, claim, given, nearest[: _OPERANDS + 1])]
        if working := derivations.by_arithmetic(claim, operands, writing.today):
            return working
        # The role need not repeat what it worked from.
        in_the_source = [place.statement for place in islice(filter(self._holds, related), _OPERANDS - 2)]
        if working := derivations.by_arithmetic(claim, [*in_the_source, *operands[:1]], writing.today):
            return working
        above = text.between(figure.start - 4 * _NEARBY, figure.start)
        column = [other for other in above if _adds_to(claim, text.statement(other))]
        if derivations.as_a_total(claim, column[::-1]):
            return derivations.as_a_total(claim, list(self._grounded(writing, claim, given, column[::-1])))
        return derivations.from_a_field(claim, given.totals) if len(figure.text) > 1 else ""

    def _grounded(
        self, writing: _Writing, claim: Statement, given: Given, others: Sequence[Figure]
    ) -> Iterator[Figure]:
        """Those that have a source. One that was worked out counts only if it stands before the claim."""
        for other in others:
            if other.start == claim.figure.start or other.kind in (Kind.ADDRESS, Kind.TIME):
                continue
            if other.start < claim.figure.start:
                if self.trace(writing, other).status in (Status.SOURCED, Status.DERIVED):
                    yield other
            elif any(map(self._holds, given.places_of(writing.text.statement(other))[:1])):
                yield other

    def _holds(self, place: Place) -> bool:
        return self._origin(place).status != Status.UNSOURCED

    def _counted(self, writing: _Writing, claim: Statement, given: Given) -> str:
        return derivations.as_a_count(claim, given.counts | writing.counts, writing.text.text)

    def _misquote(self, writing: _Writing, figure: Figure, rival: Place) -> Traced:
        """Shows the passage from outside, if the figure that was to be repeated leads to one."""
        origin = self._origin(rival)
        if origin.status != Status.SOURCED:
            origin = _as_source(rival)
        source = {"subject": origin.subject, "excerpt": origin.excerpt, "found": origin.found}
        return writing.traced(figure, Status.UNSOURCED, instead_of=rival.wording(figure), **source)


def _as_source(place: Place) -> Traced:
    figure, run = place.statement.figure, place.reading.material.run
    return Traced(
        text=figure.text,
        start=figure.start,
        kind=figure.kind,
        status=Status.SOURCED,
        role=run.role.name,
        run_id=run.id,
        span_id=place.passage.span_id,
        carried_by=(run.role.name,),
        subject=place.passage.subject,
        excerpt=excerpt(place.reading.text.text, figure.start, figure.end),
        found=figure.text,
    )


def _saved_diff(place: Place, writer: Run, calls: Iterable[ToolCall]) -> Traced:
    """`watch_page` itself stored it, so no model has had a hand in it."""
    url, role = place.passage.value.get("url", ""), writer.role.name
    span_id = next((call.span_id for call in calls if call.subject == url), writer.span_id)
    return replace(_as_source(place), role=role, run_id=writer.id, span_id=span_id, subject=url, carried_by=(role,))


def _misquoted(
    writing: _Writing, claim: Statement, similar: Sequence[Place], best: Place | None, *, is_certain: bool
) -> Place | None:
    """The source's figure, if the claim repeats its statement. `best` is where the claim's own figure stands."""
    needed = Evidence.LIKELY if is_certain and not (best and best.likeness) else Evidence.REPEATED
    judged = [(misquotes.evidence(claim, place.statement, writing.text), place) for place in similar]
    rivals = [place for evidence, place in sorted(judged, key=lambda pair: -pair[0]) if evidence >= needed]
    if best:  # its figure is in the sources, so the rival must explain the claim far better
        rivals = [place for place in rivals if _explains_better(claim, place, best)]
    return next((place for place in rivals if not place.echo_of), None)


def _is_repeated(claim: Statement, place: Place) -> bool:
    source = place.statement
    return misquotes.share(claim, source) >= 0.5 and len(claim.words - source.surroundings) < 2


def _explains_better(claim: Statement, rival: Place, match: Place) -> bool:
    share = misquotes.share(claim, rival.statement)
    only_the_rivals = claim.words & rival.statement.words - match.statement.surroundings
    if share > 0.9 and len(only_the_rivals) >= 2:
        return True
    return share > 0.6 and rival.likeness >= 2 * match.likeness + 4


def _lost_its_currency(figure: Figure, in_the_source: str) -> bool:
    """A payload may carry a price as a bare number, to which the next role adds the wrong sign."""
    found = find(in_the_source) if figure.kind == Kind.AMOUNT else []
    return any(other.kind == Kind.AMOUNT and not figure.fits_units(other) for other in found)


def _is_common(figure: Figure) -> bool:
    return figure.kind == Kind.NUMBER and len(figure.text) <= 2


def _adds_to(total: Statement, other: Statement) -> bool:
    """Amounts in one currency, or numbers of the same thing."""
    if not (total.figure.values and other.figure.values) or total.figure.units != other.figure.units:
        return False
    return bool(total.figure.units) or (total.words_after[:1] == other.words_after[:1] and not other.others)
