"""Finds the figures of a text, and tells whether a text holds a figure's value."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from operator import attrgetter
from urllib.parse import unquote

from apps.provenance import dates, numbers
from apps.provenance.dates import Day
from apps.provenance.numbers import Value

BLANK = "\x00"  # takes the place of what has been read
_URL = re.compile(r"(?:https?://|www\.)(?:[^\s<>\"'`()\[\]|\\*“”„«»]|\([^\s()]{0,100}\)){1,2000}")
_MAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[^\W\d_]{2,20}")
_QUOTATION = re.compile(r'(?<![\w=])(?:"(?=[^\s,:])([^"\n]{8,600})"(?![\w:])|[“„«»]([^“”„«»"\n]{8,600})[”“»«"])')
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|\A\s*(?:\{\s*\"|\[\s*[{\"]).*", re.DOTALL)
_NUMBERING = re.compile(
    r"^[ \t>#*_+-]{0,20}(\d{1,3}(?:\.\d\d?){0,3})[.)][*_]{0,2}[ \t]|^#{1,6} (\d\d?(?:\.\d\d?){1,3}) |\[\^?(\d\d?)\]",
    re.MULTILINE,
)
# These are numbering only where they count up from 1: "(1) … (2)", a table's first column, "Step 1: … Step 2:".
_COUNTING = (
    re.compile(r"(?<!\S)\(?(\d\d?)[.)] "),
    re.compile(r"^\| ?(\d\d?) ?\|", re.MULTILINE),
    re.compile(r"^[ #*_-]{0,10}(?:[^\W\d]{2,20} #?)?(\d\d?)(?:[:.*]| [–—-] )(?!\d)", re.MULTILINE),
)
_SPACED = re.compile(r"(?=\d)(?<![\d.,])\d{1,3}(?: \d{3}){1,5}(?!\d)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_TIMESTAMPS = range(1_000_000_000, 2_200_000_000)
_ROUNDED_BY_AT_MOST = 0.05  # where zeros end a number, since 100 does not stand for 59


class Kind(StrEnum):
    NUMBER = "number"
    AMOUNT = "amount"
    PERCENTAGE = "percentage"
    DATE = "date"
    TIME = "time"
    ADDRESS = "address"
    QUOTATION = "quotation"


@dataclass(slots=True, eq=False)
class Figure:
    text: str
    start: int
    kind: Kind
    values: tuple[Value, ...] = ()  # of a number, an amount or a percentage, without a sign
    units: frozenset[str] = frozenset()  # the currencies that it may be in, or %
    days: tuple[Day, ...] = ()
    key: str = ""  # for whatever is only ever equal or not: an address, a time, a version
    is_implied: bool = False  # the text holds it only in a way: as a word, or as a part of a name or a date

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def equals(self, other: "Figure") -> bool:
        """By value, and without rounding."""
        if self.values:
            amounts = [value.amount for value in other.values]
            return self.fits_units(other) and any(value.amount in amounts for value in self.values)
        if self.days:
            return any(day.stands_for(given) for day in self.days for given in other.days)
        return self.key == other.key

    def stands_for(self, other: "Figure") -> bool:
        """Whether it is the other, perhaps rounded."""
        if not self.values:
            return self.equals(other)
        for value in self.values:
            for given in other.values:
                if abs(value.amount - given.amount) <= _margin(value):
                    return self.fits_units(other)
        return False

    def fits_units(self, other: "Figure") -> bool:
        return not self.units or not other.units or bool(self.units & other.units)


def find(text: str) -> list[Figure]:
    """Each number, amount, percentage, date, time, address and quotation, in order. Only quotations overlap others."""
    words = set(_WORD.findall(lowered(text)))
    written = [figure for figure in _read(text, words) if not figure.is_implied]
    return sorted([*_quotations(text), *written], key=attrgetter("start"))


class Index:
    """The figures of a text by their value: `figure in Index(text)`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lowered = lowered(text)
        self._words = set(_WORD.findall(self.lowered))
        self.figures = sorted(_read(text, self._words), key=attrgetter("start"))
        self._by_amount: dict[float, list[Figure]] = defaultdict(list)
        self._by_month: dict[int, dict[Day, list[Figure]]] = defaultdict(lambda: defaultdict(list))
        self._by_key: dict[str, list[Figure]] = defaultdict(list)
        self.implied = list(self._implied())
        for figure in (*self.figures, *self.implied):
            for value in figure.values:
                self._by_amount[value.amount].append(figure)
            for day in figure.days:
                self._by_month[day.month][day].append(figure)
            if figure.key:
                self._by_key[figure.key].append(figure)
        self._amounts = sorted(self._by_amount)

    def __contains__(self, figure: Figure) -> bool:
        """Whether the text holds its value, or one that rounds to it."""
        return any(self.equal_to(figure)) or any(self.rounding_to(figure))

    def equal_to(self, figure: Figure) -> Iterator[Figure]:
        for value in figure.values:
            yield from filter(figure.fits_units, self._by_amount.get(value.amount, ()))
        for day in figure.days:
            for given, found in self._by_month.get(day.month, {}).items():
                if day.stands_for(given):
                    yield from found
        if figure.key in self._by_key:
            yield from self._by_key[figure.key]
        elif figure.kind == Kind.QUOTATION:
            yield from self._search(figure, wording(figure.key))
        elif figure.kind == Kind.ADDRESS:  # written without its scheme, or the site of a longer address
            ending = r"/?(?![\w/-]|\.\w)" if "/" in figure.key else r"(?![\w-]|\.\w)"
            yield from self._search(figure, re.escape(figure.key) + ending)

    def rounding_to(self, figure: Figure) -> Iterator[Figure]:
        """The figures that it may stand for without being equal: 4.37 for 4.4, 1,299 for 1,300, and 0.3 for 30%."""
        for value in figure.values:
            margin = _margin(value)
            for amount in self._between(value.amount - margin, value.amount + margin):
                if amount != value.amount:
                    yield from filter(figure.fits_units, self._by_amount[amount])
            if figure.kind == Kind.PERCENTAGE:
                for amount in self._between((value.amount - margin) / 100, (value.amount + margin) / 100):
                    yield from (given for given in self._by_amount[amount] if amount % 1 and not given.units)

    def _between(self, low: float, high: float) -> list[float]:
        return self._amounts[bisect_left(self._amounts, low) : bisect_right(self._amounts, high)]

    def _search(self, figure: Figure, pattern: str) -> Iterator[Figure]:
        for match in re.finditer(pattern, self.lowered):
            start, end = match.span()
            if not self.lowered[start - 1 : start].isalnum():
                yield Figure(self.text[start:end], start, figure.kind, key=figure.key)

    def _implied(self) -> Iterator[Figure]:
        for figure in self.figures:
            for day in figure.days[:1]:
                yield from (_part(figure.text, figure.start, part) for part in (day.year, day.day) if part)
            if figure.kind == Kind.TIME:
                yield from (_part(figure.text, figure.start, int(part)) for part in re.findall(r"\d+", figure.text)[:2])
            elif figure.kind == Kind.NUMBER and len(figure.text) > 2:
                yield from self._other_meanings(figure)
        for match in _SPACED.finditer(self.text):
            yield _part(match[0], match.start(), int(match[0].replace(" ", "")))
        if spelled := sorted(self._words & numbers.SPELLED.keys()):
            for match in re.finditer(rf"\b({'|'.join(spelled)})(?:-[a-z]+)?\b", self.lowered):
                amount = numbers.SPELLED.get(match[0], numbers.SPELLED[match[1]])
                yield _part(self.text[match.start() : match.end()], match.start(), amount)

    def _other_meanings(self, figure: Figure) -> Iterator[Figure]:
        text, start = figure.text, figure.start
        if len(text) in (10, 13) and text.isdecimal() and int(text[:10]) in _TIMESTAMPS:
            moment = datetime.fromtimestamp(int(text[:10]), UTC)
            yield Figure(text, start, Kind.DATE, days=(Day(moment.year, moment.month, moment.day),))
        elif "," in text and "," in (self.text[start - 1 : start], self.text[figure.end : figure.end + 1]):
            yield from _separated(text, start, is_implied=True)  # cells of a CSV file
        elif figure.key.count(".") > 1:  # 2.3 for the version 2.3.1
            yield Figure(text, start, Kind.NUMBER, numbers.values(".".join(text.split(".")[:2])), is_implied=True)


@lru_cache(maxsize=1024)
def _margin(value: Value) -> float:
    margin = value.step / 2
    steps = round(value.amount / value.step)
    if steps and value.step >= 1 and not steps % 10:
        zeros = len(str(steps)) - len(str(steps).rstrip("0"))
        margin = max(margin, min(margin * 10**zeros, value.amount * _ROUNDED_BY_AT_MOST))
    return margin * 1.000001  # so that a half may have been rounded either way


def _part(text: str, start: int, amount: int) -> Figure:
    return Figure(text, start, Kind.NUMBER, (Value(amount, 1),), is_implied=True)


def wording(quotation: str) -> str:
    """A pattern for the same words, whatever the punctuation, and with anything where some were left out."""
    parts = (re.findall(r"[^\W_]+", part) for part in re.split(r"\[[^\]]*\]|…|\.\.\.", quotation))
    return r"(?s:.{1,300}?)".join([r"[\W_]{1,10}".join(words) for words in parts if words][:3]) or "(?!)"


def lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that would change the positions


def _read(text: str, words: set[str]) -> list[Figure]:
    """All but quotations, in no order. Each form is blanked once it is read, so that a date is not three numbers."""
    found: list[Figure] = []
    rest = text

    def take(matches: Iterable[re.Match[str]], read: Callable[[re.Match[str]], Figure | None]) -> None:
        nonlocal rest
        taken = [figure for match in matches if (figure := read(match))]
        found.extend(taken)
        rest = blanked(rest, ((figure.start, figure.end) for figure in taken))

    take(_URL.finditer(rest), _address)
    if "@" in rest:
        take(_MAIL.finditer(rest), _address)
    if not re.search(r"\d", rest):
        return found
    stretches = dates.stretches(lowered(text), words)
    for form in dates.FORMS:
        take((match for stretch in stretches for match in form.finditer(rest, *stretch)), _date)
    take(dates.TIME.finditer(rest), _time)
    numbering = set(_numbering(rest))
    end = 0
    for match in numbers.NUMBER.finditer(rest):
        found += _numbers(match, after=end, is_numbering=match.start() in numbering)
        end = match.end()
    return found


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], BLANK * (end - start)]
        at = end
    return "".join([*pieces, text[at:]])


def _address(match: re.Match[str]) -> Figure | None:
    text = match[0].rstrip(".,;:!?_~")
    key = re.sub(r"^(?:https?://)?(?:www\.)?|#.*|[?&]utm_\w+=[^&#]*", "", unquote(text).lower()).rstrip("/")
    return Figure(text, match.start(), Kind.ADDRESS, key=key) if key else None


def _date(match: re.Match[str]) -> Figure | None:
    days = dates.days(match)
    return Figure(match[0], match.start(), Kind.DATE, days=days) if days else None


def _time(match: re.Match[str]) -> Figure:
    return Figure(match[0], match.start(), Kind.TIME, key=f"minute {dates.minutes(match)}")


def _numbers(match: re.Match[str], *, after: int, is_numbering: bool) -> list[Figure]:
    """One number, as a rule. The text up to `after` belongs to the number before."""
    text, (start, end) = match.string, match.span()
    digits, scale, percent, currency = match.groups("")
    if before := numbers.currency_before(text, after, start):
        start, currency = before.start(), before[1]
        if match["currency"] and not numbers.CURRENCIES[currency.lower()] >= _currency(match["currency"]):
            end = match.end("scale" if scale else "digits")
    if scale == "m" and not currency:  # metres, or minutes
        scale, end = "", match.end("digits")
    values = numbers.values(digits, scale)
    if not values and "," in digits:
        return list(_separated(digits, match.start(), is_implied=False))
    if not values:
        return [Figure(digits, match.start(), Kind.NUMBER, key=digits, is_implied=_ends_a_name(text, start))]
    if percent:
        return [Figure(text[start:end], start, Kind.PERCENTAGE, values, numbers.PERCENT)]
    if currency:
        return [Figure(text[start:end], start, Kind.AMOUNT, values, _currency(currency))]
    if len(scale.strip()) == 1:  # 4K may be a name
        values += numbers.values(digits)
    return [Figure(text[start:end], start, Kind.NUMBER, values, is_implied=is_numbering or _ends_a_name(text, start))]


def _currency(name: str) -> frozenset[str]:
    return numbers.CURRENCIES.get(name.lower(), frozenset())


def _separated(digits: str, start: int, *, is_implied: bool) -> Iterator[Figure]:
    for part in re.finditer(r"[^,]+", digits):
        if values := numbers.values(part[0]):
            yield Figure(part[0], start + part.start(), Kind.NUMBER, values, is_implied=is_implied)


def _ends_a_name(text: str, start: int) -> bool:
    """As in IP68, but not in 1080x2400 or v2.3."""
    return text[start - 1 : start].isalpha() and not re.fullmatch(r"\d[xX]|\W?[vx]", text[max(start - 2, 0) : start])


def _numbering(text: str) -> Iterator[int]:
    """Where the numbers of list items, headings and footnotes start."""
    for match in _NUMBERING.finditer(text):
        yield match.start(match.lastindex or 0)
    for pattern in _COUNTING:
        count: list[int] = []
        for match in pattern.finditer(text):
            if int(match[1]) == 1:
                count = [match.start(1)]
            elif count and int(match[1]) == len(count) + 1:
                count.append(match.start(1))
                yield from count[-2:]


def _quotations(text: str) -> Iterator[Figure]:
    """Fewer than three words in quotation marks are a name. In code and JSON, the marks are syntax."""
    prose = blanked(text, (match.span() for match in _CODE_BLOCK.finditer(text)))
    for match in _QUOTATION.finditer(prose):
        group = match.lastindex or 0
        if len(match[group].split()) >= 3:
            yield Figure(match[group], match.start(group), Kind.QUOTATION, key=match[group].lower())
