"""Matches a question to the outcome or role that it names. It knows no language, only the fleet's own names."""

import re
import unicodedata
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from apps.fleets.spec import FleetSpec

MAX_QUESTION_CHARACTERS = 1000
SHORTEST_PART = 4  # a shorter word of a name, such as "for" or "bot", says nothing by itself
SIMILAR = 0.85  # allows an ending or a slip: "briefings", "breifing"


class Choice(NamedTuple):
    kind: Literal["outcome", "role"]
    name: str


def choices(spec: FleetSpec) -> list[Choice]:
    return [*(Choice("outcome", name) for name in spec.outcomes), *(Choice("role", name) for name in spec.roles)]


def match(spec: FleetSpec, question: str) -> list[Choice]:
    """The best matches: one, several that are equally good, or none."""
    words, named = _words(question), choices(spec)
    scores = {choice: _score(choice, words) for choice in named}
    best = max(scores.values(), default=(0, False))
    return [choice for choice in named if scores[choice] == best] if best[0] else []


def is_name(spec: FleetSpec, text: str) -> bool:
    """Whether it says no more than an outcome's or a role's name does."""
    words = _words(text)
    named = [_words(choice.name) for choice in choices(spec)]
    return bool(words) and any(all(any(_similarity(part, word) for part in parts) for word in words) for parts in named)


def _score(choice: Choice, words: list[str]) -> tuple[float, bool]:
    """A whole name beats a part of one, a longer name a shorter, and an outcome a role."""
    parts = _words(choice.name)
    if any(words[start : start + len(parts)] == parts for start in range(len(words))):
        return 100 + len(parts), choice.kind == "outcome"
    similarity = [max((_similarity(part, word) for word in words), default=0) for part in parts]
    if parts and all(similarity):
        return 50 + sum(similarity), choice.kind == "outcome"
    significant = [score for part, score in zip(parts, similarity, strict=True) if len(part) >= SHORTEST_PART]
    return sum(significant), choice.kind == "outcome"


def _similarity(part: str, word: str) -> float:
    if part == word or len(part) < SHORTEST_PART:
        return part == word
    # Languages such as German join words: "Wochenbriefing".
    within = word.startswith(part) or word.endswith(part)
    return SIMILAR if within or SequenceMatcher(None, part, word).ratio() >= SIMILAR else 0


def _words(text: str) -> list[str]:
    """Names are ASCII, so any other script separates words; Japanese and Chinese write no spaces."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    return re.findall(r"[a-z0-9]+", plain)
