"""Tells which of several findings a text passes on, by what each alone has."""

from collections import Counter
from dataclasses import dataclass, field

from apps.evidence.material import Finding
from apps.evidence.terms import LONG_WORD, Terms
from apps.knowledge.words import is_filler, is_german

REWORDED = 2  # so many of a finding's own long words show that it was put in other words


@dataclass
class Recognition:
    """A finding with no name or figure of its own cannot be missed, and is in neither list unless it is seen."""

    used: list[Finding] = field(default_factory=list)
    lost: list[Finding] = field(default_factory=list)
    names: bool = False  # whether the text names any of them
    cites: bool = False  # whether the text gives any name or figure as it stood, or is all in its own words


def recognise(findings: list[Finding], output: Terms, task: Terms) -> Recognition:
    names = Counter(name for finding in findings for name in finding.names | finding.terms.names)
    stems = Counter(stem for finding in findings for stem in finding.terms.stems)
    words = Counter(word for finding in findings for word in set(finding.terms.words))
    figures = Counter(text for finding in findings for text in {figure.text for figure in finding.terms.figures})
    capitalises_nouns = is_german(output.text)
    found = Recognition()
    for finding in findings:
        own_names = {name for name in finding.names | finding.terms.names if names[name] == 1}
        own_figures = [figure for figure in finding.terms.figures if figures[figure.text] == 1]
        own_stems = {stem for stem in finding.terms.stems - task.stems if stems[stem] == 1}
        named, has_a_figure = own_names & output.phrases, any(map(output.holds, own_figures))
        # A name that opens the finding looks like any word there, and shows as a name in the output.
        is_named_there = any(words[word] == 1 for word in output.names.intersection(finding.terms.words) - task.phrases)
        found.names |= bool(named or is_named_there)
        found.cites |= has_a_figure or bool(named & finding.names if capitalises_nouns else named)
        is_reworded = len(own_stems & output.stems) >= max(REWORDED, len(own_stems) // 3)
        if named or is_named_there or has_a_figure or is_reworded:
            found.used.append(finding)
        elif own_names or own_figures:
            found.lost.append(finding)
    if found.lost and not found.cites:
        _look_for_single_words(found, output, task)
    return found


def _look_for_single_words(found: Recognition, output: Terms, task: Terms) -> None:
    """In a text that cites nothing, one word may be all that is left of a finding: "a faulty torch"."""
    keywords = {finding: _keywords(finding.terms) for finding in found.used + found.lost}
    counts = Counter(word for words in keywords.values() for word in words)
    said = _keywords(output) - _keywords(task)
    hinted = [finding for finding in found.lost if any(counts[word] == 1 for word in keywords[finding] & said)]
    if 2 * (len(found.used) + len(hinted)) > len(keywords) > 1:  # or it may be chance
        found.used += hinted
        found.lost = [finding for finding in found.lost if finding not in hinted]


def _keywords(text: Terms) -> set[str]:
    return {word[:LONG_WORD] for word in text.words if len(word) > 3 and word.isalpha() and not is_filler(word)}
