"""How dates and times of day are written."""

import gettext
import re
from collections.abc import Iterator, Set
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_LANGUAGES = ("cs", "da", "es", "fi", "fr", "it", "nb", "nl", "pl", "pt", "ro", "ru", "sv", "tr", "uk", "de", "en")
_ENGLISH = "January February March April May June July August September October November December"

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_MONTH = r"(?P<month>[^\W\d_]{3,12})"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d|[.,]\d)"
_FIRST_DIGIT = r"(?=\d)(?<![\w.,])"
# In the order in which they are tried. A word is only a month if `_months` knows it.
FORMS = tuple(
    re.compile(form.replace(" ", "[ \xa0\u202f]"))
    for form in (
        r"(?=\d)(?<!\d)(?P<year>\d{4})([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
        rf"{_FIRST_DIGIT}(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?{_YEAR}",
        rf"{_FIRST_DIGIT}(?P<day>\d\d)(?P<mark>[/.])(?P<month>\d\d)(?P=mark)(?P<year>[23]\d)(?![./]?\d)",
        rf"{_FIRST_DIGIT}{_DAY}(?: (?:of |de )?|-){_MONTH}\.?(?:,? (?:de )?|-){_YEAR}",
        rf"\b{_MONTH}\.? {_DAY},? {_YEAR}",
        rf"{_FIRST_DIGIT}{_YEAR}, {_MONTH}(?: (?P<day>\d\d?))?\b",
        rf"{_FIRST_DIGIT}{_DAY} (?:of |de )?{_MONTH}\b",
        rf"\b{_MONTH}\.?,? (?:of |de )?{_YEAR}",
        rf"\b{_MONTH}\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?![.,:]\d| ?%)",
        rf"{_FIRST_DIGIT}(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?= [a-zäöü(–-]|[,)])",
        rf"{_FIRST_DIGIT}(?P<year>20\d\d)-(?P<month>0\d|1[012])(?![\w-])",
    )
)
_IN_DIGITS = re.compile(r"\d(?:[-/.] ?\d\d?[-/.]|-\d\d)")
_LONGEST = 40  # characters
TIME = re.compile(
    r"(?=\d)(?<![\d.,:])(?P<hour>[01]?\d|2[0-3])"
    r"(?:(?::|\.(?=\d\d ?(?:Uhr|[ap]m)))(?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?(?![\d:]\d|\d)"
    r"|(?= ?(?:Uhr|(?i:[ap]m|[ap]\.m))\b))"
    r"(?: ?(?P<half>(?i:[ap]m\b|[ap]\.m\.))| Uhr\b)?"
)


class Day(NamedTuple):
    """A part that was not written is 0."""

    year: int
    month: int
    day: int

    def stands_for(self, other: "Day") -> bool:
        """It may leave out the day, and either may leave out the year."""
        same_year = self.year == other.year or (bool(self.day) and 0 in (self.year, other.year))
        return same_year and self.month == other.month and self.day in (0, other.day)


def stretches(lowered: str, words: Set[str]) -> list[tuple[int, int]]:
    """The parts of a text that may hold a date, so that each form need not search all of it."""
    hints = [match.start() for match in _IN_DIGITS.finditer(lowered)]
    if months := [word for names in _months() for word in words & names.keys()]:
        hints += [match.start() for match in re.finditer(rf"(?:{'|'.join(sorted(months))})\b", lowered)]
    merged: list[tuple[int, int]] = []
    for hint in sorted(hints):
        start = merged.pop()[0] if merged and merged[-1][1] >= hint - _LONGEST else max(hint - _LONGEST, 0)
        merged.append((start, hint + _LONGEST))
    return merged


def days(match: re.Match[str]) -> tuple[Day, ...]:
    """What a match of one of `FORMS` may mean: 03/04/2027 is two days, and "12 apples" is none."""
    parts = match.groupdict()
    year, day = int(parts.get("year") or 0), int(parts.get("day") or 0)
    if parts["month"].isdecimal():
        month = int(parts["month"])
    else:
        month = _month(parts["month"], is_whole_date=bool(year and day))
    if not month or (parts.get("day") and not day):
        return ()
    if 0 < year < 100:
        year += 2000
    meanings = [Day(year, month, day)]
    if parts.get("mark") in ("/", "-"):
        meanings.append(Day(year, day, month))
    return tuple(meaning for meaning in meanings if meaning.month <= 12 and meaning.day <= 31)


def minutes(match: re.Match[str]) -> int:
    """Since midnight, for a match of `TIME`."""
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"][0] in "pP" else 0)
    return hour * 60 + int(match["minute"] or 0)


def _month(word: str, *, is_whole_date: bool) -> int:
    plain, ambiguous = _months()
    if is_whole_date:
        return plain.get(word.lower()) or ambiguous.get(word.lower(), 0)
    return 0 if word in ("may", "march") else plain.get(word.lower(), 0)


@cache
def _months() -> tuple[dict[str, int], dict[str, int]]:
    """From Django's translations. Abbreviations such as "pro" and "out" are words too, so they are kept apart."""
    plain: dict[str, int] = {"sept": 9}
    ambiguous: dict[str, int] = {}
    for language in _LANGUAGES:
        for number, names, abbreviations in _names(language):
            plain |= dict.fromkeys(names, number)
            (plain if language in ("en", "de") else ambiguous).update(dict.fromkeys(abbreviations, number))
    return plain, ambiguous


def _names(language: str) -> Iterator[tuple[int, list[str], list[str]]]:
    catalog = gettext.translation("django", str(files("django.conf") / "locale"), [language])
    for number, english in enumerate(_ENGLISH.split(), 1):
        names = [catalog.gettext(english).lower(), catalog.pgettext("alt. month", english).lower()]
        yield number, names, [catalog.gettext(english[:3].lower()).lower().rstrip(".")]
