"""Tells news from the counters, dates and corrected typos that change on a page all the time."""

import difflib
import re
from itertools import groupby

from apps.evidence import terms
from apps.provenance import figures
from apps.provenance.figures import Figure, Kind

MAX_LINES = 200  # a diff with more changed lines is news without a closer look
_NOTABLE_STEP = 0.2  # a bare number that moves less is taken for a counter
_LABEL_WORDS = 5  # so is one that has only a label, as in "Online now: 37"
_TYPOS = 10  # more new words than this are no corrections, and would take long to compare
_WITH_A_DIGIT = re.compile(r"\w*\d\w*")


def news(diff: str) -> str:
    """The changed lines that say something new, or nothing if there are none."""
    lines = diff.splitlines()
    runs = [list(group) for changed, group in groupby(lines, lambda line: line.startswith(("+", "-"))) if changed]
    is_long = sum(map(len, runs)) > MAX_LINES
    return "\n".join(line[1:] for run in runs if is_long or _is_news(run) for line in run)


def _is_news(run: list[str]) -> bool:
    gone, come = ("\n".join(line[1:] for line in run if line[0] == sign) for sign in "-+")
    old, new = figures.find(gone), figures.find(come)
    if _amounts(old) != _amounts(new):
        return True
    if not come:  # old notices leave a page as a matter of course
        return False
    before, after = _without_figures(gone, old), _without_figures(come, new)
    if not gone:
        is_a_label = len(after) <= (_LABEL_WORDS if ":" in come else 2)
        return bool(after) and not (new and is_a_label)
    known = set(before)
    unknown = [word for word in after if word not in known]
    if len(unknown) > _TYPOS:
        return True
    changed = [word for word in unknown if not difflib.get_close_matches(word, known, cutoff=0.8)]
    removed = len(before) - len(after)
    weekdays = sum(figure.kind in (Kind.DATE, Kind.TIME) for figure in new)
    units = len(after) <= _LABEL_WORDS and bool(new)  # "3 hours ago" becomes "2 days ago"
    if len(changed) > max(weekdays, units) or removed > 0 or _ticks(gone) != _ticks(come):
        return True
    in_a_statement = "|" in come or any(len(line.split()) > _LABEL_WORDS + 1 for line in come.splitlines())
    return in_a_statement and _a_number_jumped(old, new)


def _amounts(found: list[Figure]) -> list[object]:
    return [(figure.values, figure.units) for figure in found if figure.kind in (Kind.AMOUNT, Kind.PERCENTAGE)]


def _without_figures(text: str, found: list[Figure]) -> list[str]:
    for figure in found:
        if figure.kind != Kind.QUOTATION:
            text = text.replace(figure.text, " ", 1)
    return terms.words(_WITH_A_DIGIT.sub(" ", text))


def _ticks(text: str) -> list[str]:
    return re.findall("[✓✗]|~~", text)


def _a_number_jumped(old: list[Figure], new: list[Figure]) -> bool:
    before, after = (
        [it.values[0].amount for it in side if it.kind == Kind.NUMBER and it.values] for side in (old, new)
    )
    return any(abs(now - then) > _NOTABLE_STEP * then for then, now in zip(before, after, strict=False))
