"""Looks for a figure, or for a statement like it, in all that a role had been given when it wrote."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from operator import attrgetter
from urllib.parse import unquote_plus
from uuid import UUID

from django.db.models import QuerySet

from apps.provenance import derivations, misquotes
from apps.provenance.figures import Figure, Kind
from apps.provenance.material import END, PROMPT, Author, Material, Passage, Unseen
from apps.provenance.rows import Rows
from apps.provenance.statements import BETWEEN_PASSAGES, Statement, Text, as_lines, parsed
from apps.runs.journal import runs_before
from apps.runs.models import Run, ToolCall
from apps.runs.states import Origin

MAX_CHARACTERS_READ = 5_000_000
MAX_RUNS_READ = 300
MAX_EARLIER_TURNS = 50
_MATCHES = 6
_DEFINITIONS = ("role", "role_version", "setup", "fleet")


class TooMuch(Exception):
    pass


class Library:
    """The runs that one answer leads to. Each is read when it is first needed, and only once."""

    def __init__(self, run: Run) -> None:
        self._rows = {run.id: Rows([run])}
        self._turns: list[UUID] = []
        self._materials: dict[UUID, Material | None] = {}
        self._readings: dict[UUID, Reading] = {}
        self._given: dict[tuple[UUID, int], Given] = {}
        self._characters = 0

    def material(self, run_id: UUID) -> Material | None:
        if run_id not in self._materials:
            if len(self._materials) >= MAX_RUNS_READ or self._characters > MAX_CHARACTERS_READ:
                raise TooMuch
            if run_id not in self._rows:
                self._load([run_id], Run.objects.select_related(*_DEFINITIONS))
            rows = self._rows[run_id]
            self._materials[run_id] = Material(run, rows) if (run := rows.runs.get(run_id)) else None
        return self._materials[run_id]

    def index(self, *passages: str) -> Text:
        characters = self._characters + sum(map(len, passages))
        if characters > MAX_CHARACTERS_READ:
            raise TooMuch
        self._characters = characters
        return Text(BETWEEN_PASSAGES.join(passages))

    def given(self, run: Run, turn: int) -> "Given":
        if (run.id, turn) not in self._given:
            own = self._reading(run.id)
            assert own
            earlier = self._turns_before(run.original or run)
            found = [self._reading(run_id) for run_id in earlier[-MAX_EARLIER_TURNS:]]
            readings = [reading for reading in found if reading]
            unseen = [reading.material.unseen for reading in (own, *readings)]
            if len(readings) < len(earlier):
                unseen.append(Unseen.EXPIRED if None in found else Unseen.TOO_MUCH)
            self._given[run.id, turn] = Given(own, turn, readings, next(filter(None, unseen), None))
        return self._given[run.id, turn]

    def _turns_before(self, run: Run) -> list[UUID]:
        """Loads many together, since a figure that was repeated leads back from turn to turn."""
        if run.id in self._turns:
            earlier = self._turns[: self._turns.index(run.id)]
        elif earlier := runs_before(run):
            self._turns = [*earlier, run.id]
        if any(run_id not in self._rows for run_id in earlier[-MAX_EARLIER_TURNS:]):
            missing = [run_id for run_id in earlier if run_id not in self._rows]
            self._load(missing[-MAX_EARLIER_TURNS:], Run.objects.prefetch_related(*_DEFINITIONS))
        return earlier

    def _load(self, run_ids: list[UUID], runs: QuerySet[Run]) -> None:
        self._rows |= dict.fromkeys(run_ids, Rows(runs.filter(id__in=run_ids)))

    def _reading(self, run_id: UUID) -> "Reading | None":
        if run_id not in self._readings and (material := self.material(run_id)):
            self._readings[run_id] = Reading(material, self)
        return self._readings.get(run_id)


class Reading:
    """A run's passages as one text. Its answer is the last of them, for the later turns of its conversation."""

    def __init__(self, material: Material, library: Library) -> None:
        self.material, self._library = material, library
        run = material.run
        self.passages = list(material.passages)
        if run.conversation_id:
            self.passages.append(Passage(parsed(run.output), "", run.span_id, END + 1, Author(run.id)))
        texts = [passage.text for passage in self.passages]
        self._starts = [0, *accumulate(len(text) + len(BETWEEN_PASSAGES) for text in texts)]
        self.text = library.index(*texts)

    def passage_at(self, position: int) -> Passage:
        return self.passages[bisect_right(self._starts, position) - 1]

    @cached_property
    def sent(self) -> dict[ToolCall, Text]:
        """What the model itself gave to services and put into queries, which results may repeat."""
        sent = {}
        for call, value in self.material.inputs.items():
            if call.origin == Origin.WEB and "://" in call.subject:
                sent[call] = self._library.index(unquote_plus(call.subject.partition("?")[2]))
            elif call.origin in (Origin.SERVICE, Origin.WEB, ""):  # a call that failed has no origin
                sent[call] = self._library.index(as_lines(value))
        return sent


@dataclass(frozen=True, eq=False)
class Place:
    """A figure in something that a role was given."""

    reading: Reading
    passage: Passage
    statement: Statement
    likeness: int  # to the statement that was looked for

    def wording(self, like: Figure) -> str:
        """Beside an amount, with the currency that its record names."""
        figure, units = self.statement.figure, self.statement.units
        lacks_currency = like.kind == Kind.AMOUNT and not figure.units and len(units) == 1
        return f"{figure.text} {min(units)}" if lacks_currency else figure.text

    @property
    def is_standing(self) -> bool:
        """Whether it tells of other times, as a prompt's example or a note in memory does."""
        author = self.passage.author
        return self.passage.subject == PROMPT or bool(author and author.memory_read) or self.is_earlier_answer

    @property
    def is_earlier_answer(self) -> bool:
        return self.passage.turn > END

    @cached_property
    def echo_of(self) -> ToolCall | None:
        """The call in which the model had itself sent this figure."""
        own = self.passage.call
        if own is None or self.passage.author or own.origin in (Origin.KNOWLEDGE, Origin.PERSON):
            return None
        for call, sent in self.reading.sent.items():
            may_have_been_stored = call.turn <= own.turn and call.origin == own.origin == Origin.SERVICE
            if call is not own and not may_have_been_stored:
                continue
            same = sent.likest(self.statement)
            if same and self._repeats(sent.statement(same), is_reply=call is own):
                return call
        return None

    def _repeats(self, sent: Statement, *, is_reply: bool) -> bool:
        """A limit of 10, or the first day of a range, is in many results by chance."""
        figure, call = self.statement.figure, self.passage.call
        assert call
        is_common = figure.kind == Kind.DATE or (figure.kind == Kind.NUMBER and len(figure.text) <= 2)
        if not is_common or call.state == ToolCall.State.ERROR:
            return True
        if sent.field and self.statement.field:
            is_one_record = len(self.passage.text.splitlines()) <= 2
            return bool(sent.field & self.statement.field) or (is_reply and is_one_record)
        return sent.likeness(self.statement) > 0 or (is_reply and len(self.passage.text) < 300)


@dataclass(eq=False)
class Given:
    own: Reading
    turn: int
    earlier: list[Reading]  # the turns of its conversation
    unseen: Unseen | None

    def __post_init__(self) -> None:
        self._places: dict[Statement, list[Place]] = {}

    def places_of(self, claim: Statement) -> list[Place]:
        """Where its figure stands, the likeliest first."""
        if claim not in self._places:
            places = [place for reading in self._readings for place in self._matches(reading, claim)]
            if any(place.passage.author for place in places):
                places = [place for place in places if not place.passage.repeats_others]
            self._places[claim] = sorted(places, key=lambda place: _rank(claim, place))
        return self._places[claim]

    def similar_to(self, claim: Statement) -> list[Place]:
        """Figures of any value that stand among its words, the likeliest first."""
        places = [place for each in self._readings for place in self._place(each, claim, each.text.near(claim))]
        return sorted(places, key=attrgetter("likeness"), reverse=True)

    def spelled_near(self, claim: Statement) -> list[Place]:
        """Numbers that are written as words, in statements like it."""
        places = (place for each in self._readings for place in self._place(each, claim, each.text.spelled[:50]))
        return [place for place in places if place.likeness > 1]

    @cached_property
    def counts(self) -> set[int]:
        """What can be counted in it: items, sources, and calls by how they went."""
        calls = [call for call in self.own.material.calls.values() if call.turn < self.turn]
        subjects = {(call.name, call.subject or call.request_digest): call.state for call in calls}
        pages = [passage for passage in self._passages if passage.call and passage.call.origin == Origin.WEB]
        unchanged = sum(passage.is_unchanged_page for passage in pages)
        counts = {
            *Counter(name for name, _ in subjects).values(),
            *Counter((name, state) for (name, _), state in subjects.items()).values(),
            *([unchanged, len(pages) - unchanged] if pages else []),
            *filter(None, [len(self.own.material.run.role_version.spec.sources)]),
        }
        for passage in self._passages:
            if passage.author and isinstance(passage.value, str):
                counts |= derivations.listed(passage.text)
        return counts.union(*(found for found, _ in self._facts))

    @cached_property
    def totals(self) -> list[tuple[str, float]]:
        return [total for _, totals in self._facts for total in totals][:200]

    @cached_property
    def _facts(self) -> list[tuple[set[int], list[tuple[str, float]]]]:
        return [derivations.counts_and_totals(passage.value) for passage in self._passages]

    @property
    def _passages(self) -> list[Passage]:
        return [passage for reading in self._readings for passage in reading.passages if self._had(reading, passage)]

    @property
    def _readings(self) -> list[Reading]:
        return [self.own, *reversed(self.earlier)]

    def _had(self, reading: Reading, passage: Passage) -> bool:
        return reading is not self.own or passage.turn <= self.turn

    def _place(self, reading: Reading, claim: Statement, figures: Iterable[Figure]) -> Iterator[Place]:
        for figure in figures:
            passage = reading.passage_at(figure.start)
            if self._had(reading, passage):
                statement = reading.text.statement(figure)
                yield Place(reading, passage, statement, claim.likeness(statement))

    def _matches(self, reading: Reading, claim: Statement) -> list[Place]:
        text, figure = reading.text, claim.figure
        places = []
        for found in (text.equal_to(figure), text.rounding_to(figure)):
            first = list(islice(self._place(reading, claim, found), _MATCHES + 1))
            places += first
            if len(first) > _MATCHES:  # a common value, so its words must find it
                places += self._place(reading, claim, text.likeliest(claim))
            if any(misquotes.share(claim, place.statement) > 0.7 for place in places):
                break
        return [place for place in places if _may_be_the_source(claim, place)]


def _may_be_the_source(claim: Statement, place: Place) -> bool:
    """The less exact a match is, the more it needs words in common."""
    figure, source = claim.figure, place.statement
    found = source.figure
    if figure.kind == Kind.AMOUNT and source.units and not figure.units & source.units:
        return False
    if place.likeness or not figure.values:
        return True
    if figure.units and not source.units and source.words_after:  # 95 EUR is not 95 employees
        return False
    if figure.equals(found) and (not found.is_implied or found.text[0].isalpha()):
        return True
    value = figure.values[0]
    return value.amount >= 100 or value.step < 1 or (figure.kind != Kind.NUMBER and found.kind == figure.kind)


def _rank(claim: Statement, place: Place) -> tuple[int, bool]:
    found = place.statement.figure
    is_exact = claim.figure.equals(found) and not found.is_implied
    closeness = place.likeness + 3 * is_exact + bool(claim.figure.units & found.units)
    return -closeness, place.passage.subject == PROMPT
