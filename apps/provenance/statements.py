"""The words around a figure, by which one statement is known to repeat another."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import regex

from apps.core.text import as_text, one_line
from apps.knowledge.words import is_filler, words
from apps.privacy.personal_data import redact
from apps.provenance import numbers
from apps.provenance.figures import BLANK, Figure, Index, Kind, blanked

REACH = 160  # characters on each side of a figure
BETWEEN_FIELDS = " · "
BETWEEN_PASSAGES = "\n\x1e\n"
_COMMON = 400  # a word that occurs more often than this points nowhere
_CANDIDATES = 16

_WORD = regex.compile(r"\p{Lu}?\p{Ll}{2,40}|\p{Lu}{2,40}|\p{Lo}{2}")  # splits camelCase too
_ENDING = re.compile(r"(?<=...)(?:ing|ed|en|es|ly|s|e)$")
_END_OF_SENTENCE = re.compile(rf"[.!?;]\s|[\n。]|{BETWEEN_FIELDS}")
_END_OF_LINE = re.compile("\n")
_NEXT_WORDS = re.compile(r"[ \xa0*_-]{0,3}([^\W\d_]+)(?: ([^\W\d_]+))?")
_LAST_WORD = re.compile(r"([^\W\d_]+)[ \xa0*_:#=|-]{0,5}\Z")
_LABEL = re.compile(r"(?:[\W\d]{0,8}[^\W\d]+(?: [^\W\d]+)?[*_]{0,2}:[*_]{0,2} (?=[^\W\d])){1,2}")
_FIELD = re.compile(rf"(?:^|{BETWEEN_FIELDS}|\n)([^\W\d][\w .-]{{0,40}}): -?\Z")


@dataclass(frozen=True, eq=False)
class Statement:
    figure: Figure
    start: int
    end: int
    words: frozenset[str]  # the stems of its sentence or record
    surroundings: frozenset[str]  # those, and the stems of what stands around it
    label: frozenset[str]  # those before a colon at its start, which name it and say nothing
    first_word: str
    others: tuple[Figure, ...]  # the other figures of its sentence
    neighbours: tuple[Figure, ...]  # those around it
    word_before: str
    words_after: tuple[str, ...]  # what it counts or measures
    field: frozenset[str]  # the words of its name, if it is a field's whole value
    units: frozenset[str]  # its own, or the currency that its record names

    @cached_property
    def telling(self) -> list[Figure]:
        """Small numbers and years are in too many statements to join two of them."""
        return [figure for figure in self.others if figure.units or len(figure.text) not in (1, 4)][:6]

    def shared_figures(self, other: "Statement") -> int:
        return sum(any(map(figure.equals, other.others)) for figure in self.telling)

    def likeness(self, other: "Statement") -> int:
        """0 if the two have nothing in common."""
        closely = len(self.words & other.words) + self.shared_figures(other)
        same_measure = bool(set(self.words_after) & set(other.words_after))
        return 2 * closely + same_measure + len(self.words & other.surroundings)


class Text(Index):
    """A text whose figures can be found by the words around them, too."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.written = [figure for figure in self.figures if not figure.is_implied]
        self._starts = [figure.start for figure in self.written]
        self._statements: dict[tuple[int, int], Statement] = {}
        self._voted: dict[Statement, Counter[int]] = {}
        self._around_word: dict[str, set[int]] = {}

    def between(self, start: int, end: int) -> list[Figure]:
        return self.written[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def statement(self, figure: Figure) -> Statement:
        known = self._statements.get((figure.start, figure.end))
        if known is None or known.figure is not figure:
            known = self._statements[figure.start, figure.end] = self._statement(figure)
        return known

    @cached_property
    def spelled(self) -> list[Figure]:
        return [
            figure for figure in self.implied if figure.text[0].isalpha() and figure.text.lower() in numbers.SPELLED
        ]

    def near(self, claim: Statement) -> list[Figure]:
        """The figures that stand among most of the claim's rarer words and figures."""
        return [self.written[number] for number, _ in self._votes(claim).most_common(_CANDIDATES)]

    def likeliest(self, claim: Statement) -> list[Figure]:
        """As `near`, but only those that the claim's figure may stand for."""
        voted = (self.written[number] for number, _ in self._votes(claim).most_common(_COMMON))
        return list(islice(filter(claim.figure.stands_for, voted), _CANDIDATES // 4))

    def likest(self, statement: Statement) -> Figure | None:
        """The same figure in this text, where its words are most like the statement's."""
        same = list(islice(self.equal_to(statement.figure), _CANDIDATES))
        if len(same) == _CANDIDATES:
            same += filter(statement.figure.equals, self.likeliest(statement))
        return max(same, key=lambda figure: statement.likeness(self.statement(figure)), default=None)

    @cached_property
    def _prose(self) -> str:
        return blanked(self.text, ((figure.start, figure.end) for figure in self.written))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        by_word = defaultdict(list)
        for match in _WORD.finditer(self._prose):
            by_word[match[0]].append(match.start())
        by_stem: dict[str, list[int]] = defaultdict(list)
        for word, places in by_word.items():
            by_stem[stem(word)] += places
        return by_stem

    def _votes(self, claim: Statement) -> Counter[int]:
        """For each figure, by its number: how many of those words and figures stand near it."""
        if claim not in self._voted:
            places = {word: self._places.get(word, []) for word in sorted(claim.words)}
            for other in claim.telling[:3]:
                places[other.text] = [found.start for found in islice(self.equal_to(other), _COMMON + 1)]
            votes = self._voted[claim] = Counter()
            for word in sorted(filter(places.get, places), key=lambda word: len(places[word]))[:5]:
                if len(places[word]) <= _COMMON or not votes:
                    votes.update(self._figures_around(word, places[word]))
        return self._voted[claim]

    def _figures_around(self, word: str, places: list[int]) -> set[int]:
        if word not in self._around_word:
            self._around_word[word] = {number for place in places[:_COMMON] for number in self._around(place)}
        return self._around_word[word]

    def _around(self, place: int) -> range:
        at = bisect_right(self._starts, place)
        first = bisect_left(self._starts, place - REACH // 2, max(at - 4, 0), at)
        return range(first, bisect_right(self._starts, place + REACH // 2, at, min(at + 4, len(self._starts))))

    def _bounded_by(self, boundary: re.Pattern[str], figure: Figure, low: int, high: int) -> tuple[int, int]:
        start = max((match.end() for match in boundary.finditer(self._prose, low, figure.start)), default=low)
        following = boundary.search(self._prose, figure.end, high)
        return start, following.start() if following else high

    def _statement(self, figure: Figure) -> Statement:
        prose = self._prose
        low, high = _within_passage(self.text, figure.start, figure.end)
        start, end = self._bounded_by(_END_OF_SENTENCE, figure, low, high)
        lead, rest = prose[start : figure.start], prose[figure.end : end]
        field = _FIELD.search(lead) if not rest.strip() else None
        if field or not stems(lead + BLANK + rest):
            start, end = self._bounded_by(_END_OF_LINE, figure, low, high)
        if len(stems(prose[start:end])) < 2 and start > low and prose[start - 1] == "\n":  # a price under its heading
            start = max(prose.rfind("\n", low, low + len(prose[low:start].rstrip())), low)
        before, after = _LAST_WORD.search(lead[-40:]), _NEXT_WORDS.match(rest)
        label = _LABEL.match(prose, start, figure.start)
        said = filter(None, map(stem, _WORD.findall(prose[label.end() if label else start : figure.start])))
        return Statement(
            figure=figure,
            start=start,
            end=end,
            words=stems(prose[start:end]),
            surroundings=stems(prose[low:high]),
            label=stems(label[0]) if label and not field else frozenset(),
            first_word=next(said, ""),
            neighbours=tuple(self.between(low, high)),
            others=tuple(other for other in self.between(start, end) if other.start != figure.start),
            word_before=before[1].lower() if before else "",
            words_after=_measure(after),
            field=stems(field[1]) if field else frozenset(),
            units=figure.units or (_currency_of_record(figure, field[1], prose[start:end]) if field else frozenset()),
        )


def excerpt(text: str, start: int, end: int) -> str:
    """The lines around that stretch, cut at whole words, and masked as the trace is."""
    low, high = _within_passage(text, start, end)
    before = "\n".join(text[low:start].split("\n")[-3:])
    after = "\n".join(text[end:high].split("\n")[:3])
    if low == start - len(before) == start - REACH:
        before = "…" + before.partition(" ")[2].lstrip("0123456789 ")
    if high == end + len(after) == end + REACH:
        after = after.rpartition(" ")[0] + "…"
    lines = map(one_line, f"{before}{text[start:end]}{after}".split("\n"))
    return redact("\n".join(filter(None, lines)))


def _within_passage(text: str, start: int, end: int) -> tuple[int, int]:
    low, high = max(start - REACH, 0), min(end + REACH, len(text))
    if (boundary := text.rfind(BETWEEN_PASSAGES, low, start)) >= 0:
        low = boundary + len(BETWEEN_PASSAGES)
    if (boundary := text.find(BETWEEN_PASSAGES, end, high)) >= 0:
        high = boundary
    return low, high


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Enough of a word to know it in another form, or nothing for one that says little."""
    plain = word.lower() if word.isascii() else "".join(words(word))
    if is_filler(plain) or plain in ("now", "per", "jetzt", "nun") or plain in numbers.CURRENCIES:
        return ""
    return _ENDING.sub("", plain)[:7]


def stems(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(stem, _WORD.findall(text))))


def parsed(text: str) -> Any:
    """The JSON object or list that the text is, or else the text."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def as_lines(value: Any) -> str:
    """Text as it is, and JSON with a line for each record, so that a figure stands among its record's words."""
    return "\n".join(_lines(value, "", depth=0))


def _lines(value: Any, name: str, *, depth: int) -> Iterator[str]:
    label = f"{name}: " if name else ""
    if isinstance(value, str) and depth < 20:
        value = parsed(value)
    if depth >= 20 or not isinstance(value, dict | list):
        yield label + as_text(value)
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, name, depth=depth + 1)
    else:
        nested = {key: item for key, item in value.items() if isinstance(item, dict | list)}
        if fields := [f"{key}: {as_text(item)}" for key, item in value.items() if key not in nested]:
            yield BETWEEN_FIELDS.join([name, *fields] if name else fields)
        for key, item in nested.items():
            yield from _lines(item, key, depth=depth + 1)


def _measure(following: re.Match[str] | None) -> tuple[str, ...]:
    if following is None or not stem(following[1]):
        return ()
    return tuple(filter(None, map(stem, following.groups(""))))


def _currency_of_record(figure: Figure, field: str, record: str) -> frozenset[str]:
    """As in `price_eur: 59`, or in `price: 59` beside `currency: EUR`."""
    whole_values = [part.partition(": ")[2] for part in record.split(BETWEEN_FIELDS)]
    named = numbers.CURRENCY.findall(field) or list(filter(numbers.CURRENCY.fullmatch, whole_values))
    if figure.kind != Kind.NUMBER or len(named) != 1:
        return frozenset()
    return numbers.CURRENCIES.get(named[0].lower(), frozenset())
