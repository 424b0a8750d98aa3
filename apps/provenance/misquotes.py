"""Whether a statement repeats a source's statement, but with another figure."""

from collections.abc import Set
from enum import IntEnum

from apps.provenance.derivations import hours_of, is_a_unit_of_time
from apps.provenance.figures import Figure, Kind
from apps.provenance.statements import Statement, Text, stem

_MOST = 0.7  # of a statement's words
_SAME_MAGNITUDE = 4


class Evidence(IntEnum):
    NONE = 0
    LIKELY = 1  # the same matter in other words, and the source's figure was not used
    REPEATED = 2  # nearly the same words


def evidence(claim: Statement, source: Statement, writing: Text) -> Evidence:
    """`writing` is the whole text that the claim stands in."""
    figure, rival = claim.figure, source.figure
    if _has_another_currency(claim, source) and not any(other.equals(rival) for other in claim.others):
        is_round = figure.values[0].amount % 10 == 0
        return Evidence.REPEATED if claim.likeness(source) or not is_round else Evidence.NONE
    if figure.equals(rival) or any(other.equals(rival) for other in claim.others):
        return Evidence.NONE
    if not _has_the_same_place(claim, source) or _is_a_multiple(claim, rival):
        return Evidence.NONE

    measure = set(claim.words_after) & set(source.words_after) if not figure.units else set()
    shared_words, shared_figures = len(claim.words & source.words - measure), claim.shared_figures(source)
    shared = shared_words + shared_figures
    of_claim, of_source = share(claim, source, without=measure), share(source, claim, without=measure)
    if rival in writing:  # so this is more likely a second statement, such as advice about the first
        return Evidence.REPEATED if shared >= 2 and min(of_claim, of_source) > 0.8 else Evidence.NONE

    looks_alike = _looks_alike(figure, rival)
    is_led_up_to_alike = claim.word_before == source.word_before
    # Advice begins with a word of its own, and leaves out what the source says about its subject.
    begins_anew = bool(claim.first_word) and claim.first_word not in source.surroundings
    if shared and min(of_claim, of_source) >= _MOST and (looks_alike or of_source == 1 or not begins_anew):
        return Evidence.REPEATED
    if shared >= 2 and of_claim >= _MOST and (looks_alike or not begins_anew):
        return Evidence.REPEATED
    if shared >= 2 and of_source >= _MOST and (looks_alike or not begins_anew):
        return Evidence.REPEATED
    if shared >= 2 and of_source == 1 and is_led_up_to_alike:
        return Evidence.REPEATED
    if looks_alike and (shared or claim.words & source.surroundings - measure):
        return Evidence.LIKELY
    if not _has_the_same_magnitude(figure, rival):
        return Evidence.NONE
    if shared >= 2 and min(of_claim, of_source) >= 0.5 and (not begins_anew or (is_led_up_to_alike and figure.units)):
        return Evidence.LIKELY
    has_a_unit = bool(claim.units & source.units or figure.days)
    is_terse = source.field or (max(of_claim, of_source) == 1 and min(of_claim, of_source) >= 0.5)
    if has_a_unit and shared_words and is_terse and not begins_anew:
        return Evidence.LIKELY
    # Advice is mostly about time. Any other measure, with what it measures, is known in a long sentence too.
    if measure and not hours_of(claim) and (shared >= 3 or (len(measure) == 2 and shared)):
        return Evidence.LIKELY
    if figure.units and (shared_figures or (shared_words and _shares_a_neighbour(claim, source))):
        return Evidence.LIKELY
    return Evidence.NONE


def share(statement: Statement, other: Statement, *, without: Set[str] = frozenset()) -> float:
    """How much of the statement the other says too."""
    said = statement.words - without - (statement.label - other.words)
    return len(said & other.words) / max(len(said), 1)


def _shares_a_neighbour(claim: Statement, source: Statement) -> bool:
    """As when a diff has the old price on the line before."""
    return any(figure.equals(other) for figure in claim.telling for other in source.neighbours)


def _has_another_currency(claim: Statement, source: Statement) -> bool:
    if claim.figure.kind != Kind.AMOUNT or not source.units or "%" in source.units or claim.units & source.units:
        return False
    return any(value.amount == given.amount for value in claim.figure.values for given in source.figure.values)


def _has_the_same_place(claim: Statement, source: Statement) -> bool:
    """Whether the two figures tell the same kind of thing: a price for a price, and days for days."""
    figure, rival = claim.figure, source.figure
    if not figure.values or not rival.values:
        return figure.kind == rival.kind and bool(figure.values) == bool(rival.values)
    if figure.units and rival.units:
        return bool(figure.units & rival.units)
    if source.field or claim.field:
        named = source.field & claim.words or claim.field & source.words
        if figure.kind == Kind.PERCENTAGE and any(map(is_a_unit_of_time, source.field)):
            return False
        both_priced = bool(claim.units & source.units) and _has_the_same_magnitude(figure, rival)
        return bool(named) or both_priced or _looks_alike(figure, rival)
    if figure.units or rival.units:
        return False
    if claim.words_after and source.words_after:
        return claim.words_after[0] in source.words_after or source.words_after[0] in claim.words_after
    if claim.words_after or source.words_after:
        return claim.word_before == source.word_before and bool(stem(claim.word_before))
    return claim.word_before == source.word_before or _looks_alike(figure, rival)


def _is_a_multiple(claim: Statement, rival: Figure) -> bool:
    """As the price for 10 seats is, also where the 10 has no source."""
    if not claim.figure.values or not rival.values:
        return False
    factors = (other.values[0].amount for other in claim.others if other.values and not other.units)
    return any(abs(rival.values[0].amount * factor - claim.figure.values[0].amount) < 0.01 for factor in factors)


def is_transposed(figure: Figure, rival: Figure) -> bool:
    """As 38 for 83, which is likelier a slip than a sum."""
    both = figure.values and rival.values and _looks_alike(figure, rival)
    return bool(both) and _digits(figure) != _digits(rival) and sorted(_digits(figure)) == sorted(_digits(rival))


def _looks_alike(figure: Figure, rival: Figure) -> bool:
    """Digits changed places, the decimal point moved, or one digit of many is wrong."""
    if figure.days and rival.days:
        day, given = figure.days[0], rival.days[0]
        return (day.month, day.day) == (given.day, given.month) or (
            day.month == given.month and f"{day.day:02}" == f"{given.day:02}"[::-1]
        )
    if not figure.values or not rival.values:
        return False
    digits, given_digits = _digits(figure), _digits(rival)
    if len(digits) < 2 or len(digits) != len(given_digits):
        return False
    wrong = sum(digit != other for digit, other in zip(digits, given_digits, strict=True))
    if wrong == 2:
        return sorted(digits) == sorted(given_digits)
    return not wrong or (wrong == 1 and len(digits) >= 3 and not _is_year(figure))


def _digits(figure: Figure) -> str:
    return f"{figure.values[0].amount:.4f}".replace(".", "").strip("0")


def _is_year(figure: Figure) -> bool:
    return len(figure.text) == 4 and figure.text.startswith(("19", "20"))


def _has_the_same_magnitude(figure: Figure, rival: Figure) -> bool:
    if not figure.values:
        return True
    low, high = sorted((figure.values[0].amount, rival.values[0].amount))
    return high <= low * _SAME_MAGNITUDE
