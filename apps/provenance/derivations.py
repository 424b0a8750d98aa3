"""Figures that a role can work out from what it was given. Each function says how, or gives ""."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import accumulate, combinations, permutations
from typing import Any

from django.utils.translation import gettext as _

from apps.provenance.dates import Day
from apps.provenance.figures import Figure, Kind
from apps.provenance.statements import Statement, stem

_HOURS = {
    stem(word): hours
    for names, hours in {
        "second seconds sekunden": 1 / 3600,
        "minute minutes min minuten": 1 / 60,
        "hour hours stunde stunden": 1,
        "day days tag tage tagen": 24,
        "week weeks woche wochen": 168,
        "month months monat monate monaten": 730,
        "year years jahr jahre jahren": 8760,
    }.items()
    for word in names.split()
}
_WEEK = ("week", "woche", "kalenderwoche", "kw", "cw", "wk", "w")
_HEDGE = re.compile(
    r"(?:[~≈<>]|\b(?:about|around|roughly|approx\w*|nearly|almost|over|under|some|than|ca|circa|etwa|rund|knapp|fast"
    r"|gut|über|unter|als|ungefähr)\b\.?)[ *_]*\Z",
    re.IGNORECASE,
)
_COUNT = re.compile(r"\d+\** [^\W\d]|\d+/\d|(?<=[(/])\d|(?<=[:|*] )\d|(?<=of )\d|(?<=von )\d")  # not 3G, or Android 3.
_LIST_ITEM = re.compile(r"( *)(?:[-*+•]|\d+[.)]) |(#+) |(\|)")


def from_the_calendar(claim: Statement, today: date) -> str:
    figure = claim.figure
    year, week, weekday = today.isocalendar()
    monday = today - timedelta(weekday - 1)
    if _is_one_of(figure, [today]) or (figure.kind == Kind.NUMBER and figure.text in (str(year), str(today.year))):
        return _("The date of the run.")
    if claim.word_before in _WEEK and figure.text.lstrip("0") == str(week):
        return _("The week of the run.")
    bounds = [monday + timedelta(days) for days in (-7, -1, 0, 4, 6)]
    if claim.words & set(map(stem, _WEEK)) and _is_one_of(figure, bounds):
        return _("The week of the run.")
    return ""


def by_arithmetic(claim: Statement, operands: Sequence[Statement], today: date) -> str:
    """`operands` are sourced, and stand near the claim."""
    figure = claim.figure
    if figure.days:
        return _date_after(figure, operands, today)
    if not figure.values:
        return ""
    figures = [operand.figure for operand in operands]
    numbers = [operand for operand in operands if operand.figure.values]
    results = [
        *(_percentages(numbers) if figure.kind == Kind.PERCENTAGE else ()),
        *_sums(claim, numbers),
        *_products(claim, numbers),
        *_durations(claim, figures, today),
    ]
    return next((working for result, working in results if _comes_to(figure, result)), "")


def as_a_total(claim: Statement, column: Sequence[Figure]) -> str:
    """`column` holds the figures before the claim that are of its kind, the nearest first."""
    totals = accumulate(figure.values[0].amount for figure in column)
    for count, total in enumerate(totals, 1):
        if count > 2 and _comes_to(claim.figure, total):
            return " + ".join(figure.text for figure in reversed(column[:count]))
    return ""


def in_other_terms(claim: Statement, source: Statement, lead: str) -> str:
    """The source's figure, in another measure or roughly. `lead` is the text before the claim's figure."""
    figure, given = claim.figure, source.figure
    if not figure.values or not given.values or not figure.fits_units(given):
        return ""
    amount, given_amount = figure.values[0].amount, given.values[0].amount
    hours, given_hours = hours_of(claim), hours_of(source)
    if hours and given_hours and hours != given_hours:
        is_converted = abs(amount * hours - given_amount * given_hours) <= 0.1 * amount * hours
    elif source.field:  # services count money in cents
        is_converted = figure.kind == Kind.AMOUNT and round(amount * 100, 6) == given_amount
    else:
        has_other_measure = claim.words_after and source.words_after and claim.words_after[0] != source.words_after[0]
        factors = (1000, 1024, 100, 0.01, 0.001, 1 / 1024) if has_other_measure else ()
        is_converted = any(abs(given_amount * factor - amount) < 1e-9 for factor in factors)
    if is_converted:
        return _("Converted from %(figure)s.") % {"figure": given.text}
    is_round = amount % 5 == 0 or figure.values[0].step > given.values[0].step
    is_near = is_round and bool(_HEDGE.search(lead)) and abs(amount - given_amount) <= amount / 4
    lost_its_decimals = figure.values[0].step == 1 and amount == int(given_amount) >= 10
    if figure.kind == given.kind and (is_near or lost_its_decimals):
        return _("Rounded from %(figure)s.") % {"figure": given.text}
    return ""


def as_a_count(claim: Statement, counts: set[int], text: str) -> str:
    """`text` is what the claim stands in."""
    figure = claim.figure
    if not _COUNT.match(text, figure.start):
        return ""
    if (
        figure.kind == Kind.NUMBER
        and figure.text.isdecimal()
        and not hours_of(claim)
        and int(figure.text[:9]) in counts
    ):
        return _("A count of what it was given or listed.")
    return ""


def from_a_field(claim: Statement, totals: Iterable[tuple[str, float]]) -> str:
    for field, total in totals:
        if claim.figure.kind != Kind.PERCENTAGE and not hours_of(claim) and _comes_to(claim.figure, total):
            return _("The sum or the mean of “%(field)s” in a list that it was given.") % {"field": field}
    return ""


def counts_and_totals(value: Any) -> tuple[set[int], list[tuple[str, float]]]:
    """Of the lists in JSON: their lengths, how many records share a value, and each field's sum and mean."""
    counts: set[int] = set()
    totals = []
    for items in _lists(value):
        columns = defaultdict(list)
        for record in items:
            for field, cell in record.items() if isinstance(record, dict) else ():
                columns[field].append(cell)
        counts.add(len(items))
        for field, cells in columns.items():
            groups = Counter(cell for cell in cells if isinstance(cell, str | bool))
            counts.update([len(groups), *groups.values()] if len(groups) < len(cells) and groups else [])
            if len(cells) > 1 and all(type(cell) in (int, float) and abs(cell) < 1e15 for cell in cells):
                totals += [(field, sum(cells)), (field, sum(cells) / len(cells))]
    return counts, totals


def listed(text: str) -> set[int]:
    """How many items, headings and rows a text has: in all, and in each list."""
    in_all: Counter[tuple[str | None, ...]] = Counter()
    in_list: Counter[tuple[str | None, ...]] = Counter()
    counts: set[int] = set()
    for line in [*filter(str.strip, text.splitlines()), "."]:
        item = _LIST_ITEM.match(line)
        if not item or item[2]:
            counts.update(count - 2 if level[2] else count for level, count in in_list.items())  # a table's head
            in_list.clear()
        if item:
            in_all[item.groups()] += 1
            in_list[item.groups()] += not item[2]
    return {count for count in (*counts, *in_all.values()) if count > 0}


def _lists(value: Any) -> Iterator[list[Any]]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            yield item
            waiting += item
        elif isinstance(item, dict):
            waiting += item.values()


def _comes_to(figure: Figure, result: float) -> bool:
    return any(abs(value.amount - abs(result)) <= value.step * 0.50001 for value in figure.values[:1])


def hours_of(statement: Statement) -> float:
    """How long the unit of a duration is, or 0 for anything else."""
    if statement.figure.units:
        return 0
    return next((_HOURS[word] for word in statement.words_after if word in _HOURS), 0)


def is_a_unit_of_time(word: str) -> bool:
    return word in _HOURS


def _amount(statement: Statement) -> float:
    return statement.figure.values[0].amount


def _are_alike(one: Statement, other: Statement) -> bool:
    """Whether they can be added."""
    if one.figure.units and other.figure.units:
        return bool(one.figure.units & other.figure.units)
    if one.figure.units or other.figure.units:
        bare = other if one.figure.units else one
        return not hours_of(bare)
    return hours_of(one) == hours_of(other) or not (one.words_after and other.words_after)


def _percentages(operands: Sequence[Statement]) -> Iterator[tuple[float, str]]:
    for old, new in permutations(operands, 2):
        if _amount(old) and _are_alike(old, new):
            one, other = old.figure.text, new.figure.text
            yield 100 * (_amount(new) - _amount(old)) / _amount(old), f"({other} − {one}) ÷ {one}"
            yield 100 * _amount(new) / _amount(old), f"{other} ÷ {one}"
    for operand in operands:
        if operand.figure.kind == Kind.PERCENTAGE:
            yield 100 - _amount(operand), f"100% − {operand.figure.text}"


def _sums(claim: Statement, operands: Sequence[Statement]) -> Iterator[tuple[float, str]]:
    alike = [operand for operand in operands if _are_alike(claim, operand)]
    if claim.figure.kind == Kind.PERCENTAGE:
        alike = [operand for operand in alike if operand.figure.units]
    for pair in combinations(alike, 2):
        low, high = sorted(pair, key=_amount)
        if not _are_alike(low, high) or not (claim.figure.units or _count_the_same(claim, low, high)):
            continue
        yield _amount(high) + _amount(low), f"{high.figure.text} + {low.figure.text}"
        if difference := _amount(high) - _amount(low):
            yield difference, f"{high.figure.text} − {low.figure.text}"
            if claim.figure.kind == Kind.AMOUNT:
                yield 12 * difference, f"12 × ({high.figure.text} − {low.figure.text})"


def _count_the_same(claim: Statement, one: Statement, other: Statement) -> bool:
    """Among a few plain numbers, one is often the sum of two others by chance."""
    measures = [set(each.words_after[:1]) | each.field for each in (one, other)]
    if (all(measures) and not measures[0] & measures[1]) or _amount(one) == _amount(other):
        return False
    if set(claim.words_after) & (measures[0] | measures[1]) or claim.words & one.field & other.field:
        return True
    first, second = sorted((one.figure, other.figure), key=lambda figure: figure.start)
    if first not in other.others and second not in other.others:
        return False
    if second.start - first.end <= 1:  # a score or a season, such as 23/24
        return False
    whole = max(one, other, key=_amount).figure  # 12 of 48 failed, so 36 of 48 passed
    return (first in claim.others and second in claim.others) or any(map(whole.equals, claim.telling))


def _products(claim: Statement, operands: Sequence[Statement]) -> Iterator[tuple[float, str]]:
    """Of money: for a number of things, for a year or a month, and with a percentage."""
    if claim.figure.kind != Kind.AMOUNT:
        return
    for price in operands:
        if price.figure.kind == Kind.PERCENTAGE or not (claim.units & price.units or price.field):
            continue
        amount, text = _amount(price), price.figure.text
        yield amount * 12, f"12 × {text}"
        yield amount / 12, f"{text} ÷ 12"
        for other in operands:
            factor, name = _amount(other), other.figure.text
            if other.figure.kind == Kind.PERCENTAGE:
                yield amount * factor / 100, f"{name} × {text}"
                yield amount * (1 + factor / 100), f"{text} + {name}"
                yield amount * (1 - factor / 100), f"{text} − {name}"
            elif other.figure.kind == Kind.NUMBER and other is not price and factor:
                yield amount * factor, f"{name} × {text}"
                yield amount / factor, f"{text} ÷ {name}"


def _durations(claim: Statement, operands: Sequence[Figure], today: date) -> Iterator[tuple[float, str]]:
    if (hours := hours_of(claim)) >= 24:
        for (one, one_text), (other, other_text) in combinations(_dates(operands, today), 2):
            working = _("The time between %(one)s and %(other)s.") % {"one": one_text, "other": other_text}
            yield (other - one).days * 24 / hours, working


def _date_after(figure: Figure, operands: Sequence[Statement], today: date) -> str:
    for start, text in _dates([operand.figure for operand in operands], today):
        for span in operands:
            if span.figure.values and hours_of(span) in (24, 168) and _amount(span) < 1000:
                days = round(_amount(span) * hours_of(span) / 24)
                if _is_one_of(figure, [start + timedelta(days)]):
                    return _("%(days)d days after %(date)s.") % {"days": days, "date": text}
    return ""


def _dates(figures: Sequence[Figure], today: date) -> list[tuple[date, str]]:
    found = [(today, today.isoformat())]
    for figure in figures:
        for day in figure.days[:1]:
            with suppress(ValueError):  # it has no day, or is 31 February
                found.append((date(min(day.year, 9000) or today.year, day.month, day.day), figure.text))
    return found


def _is_one_of(figure: Figure, dates: Iterable[date]) -> bool:
    return any(day.stands_for(Day(each.year, each.month, each.day)) for each in dates for day in figure.days)
