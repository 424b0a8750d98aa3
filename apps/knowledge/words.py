"""What counts as a word, in documents and in queries alike, and the terms under which the index holds it.

Every word is indexed by its English stem. Unless its passage is plainly English, it is also indexed by its German stem
and, since it may be a compound, by each of its tails. A search for the beginning of a tail then finds any part.
A change to the terms needs a migration that indexes the stored passages again.
"""

import re
import unicodedata
from dataclasses import dataclass

from Stemmer import Stemmer

MAX_QUERY_WORDS = 64

# These keep the kinds of term apart, so that the German stem of "offer" does not find the English "off".
_GERMAN_STEM = "de0"
_GERMAN_TAIL = "de1"
_SHORTEST_HEAD = 3  # "End" in "Endpreis"
_SHORTEST_PART = 4

_ACCENT_OR_SOFT_HYPHEN = re.compile("[\u0300-\u036f\xad]")
_UNSPACED_SCRIPT = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese are matched character by character
_WORD = re.compile(rf"[{_UNSPACED_SCRIPT}]|[^\W_{_UNSPACED_SCRIPT}]{{1,100}}")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]{1,50}) ?[-\u2010\xad]\n *([^\W\d_]{1,50})")
_MAYBE_GERMAN = re.compile("[a-z]{1,40}")
_ENGLISH_FILLER = re.compile(
    "a|about|am|an|and|any|are|as|at|be|been|but|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|is|it|its"
    "|me|my|no|not|of|on|or|our|s|should|so|t|that|the|their|there|they|this|to|was|we|were|what|when|where|which|who"
    "|why|will|with|would|you|your"
)
_GERMAN_FILLER = re.compile(
    "auf|aus|bei|das|dass|dem|den|der|des|die|ein|eine[mnrs]?|es|fuer|fur|gibt|ich|ihre?|im|ist|kann|meine?[mnrs]?|mit"
    "|nicht|oder|sich|sie|sind|und|vom|von|wann|warum|welche[mnrs]?|wer|werden|wie|wir|wird|wo|zu|zum|zur"
)
_SIGN_OF_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|are|with|you|we)\b", re.IGNORECASE)
_SIGN_OF_GERMAN = re.compile(rf"[äöüß]|\b(?:{_GERMAN_FILLER.pattern})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Term:
    text: str  # only letters and digits
    is_prefix: bool = False


def words(text: str) -> list[str]:
    """Runs of letters and digits, without case or accents."""
    return _WORD.findall(_ACCENT_OR_SOFT_HYPHEN.sub("", unicodedata.normalize("NFKD", text).casefold()))


def is_filler(word: str) -> bool:
    return bool(_ENGLISH_FILLER.fullmatch(word) or _GERMAN_FILLER.fullmatch(word))


def is_german(text: str) -> bool:
    return len(_SIGN_OF_GERMAN.findall(text)) > len(_SIGN_OF_ENGLISH.findall(text))


def indexed(heading: str, content: str) -> tuple[str, str]:
    """The terms of a passage's heading, and those of its content."""
    passage = f"{heading}\n{content}"
    is_english = bool(_SIGN_OF_ENGLISH.search(passage)) and not _SIGN_OF_GERMAN.search(passage)
    return _terms(heading, is_english=is_english), _terms(content, is_english=is_english)


def _terms(text: str, *, is_english: bool) -> str:
    # The halves stay too, since the hyphen may be the word's own: "well-known".
    joined = [start + end for start, end in _BROKEN_WORD.findall(text)]
    found = words(" ".join([text, *joined]))
    terms = Stemmer("english").stemWords(found)  # one for each call, since threads cannot share it
    if not is_english:
        german = Stemmer("german")
        for word in filter(_MAYBE_GERMAN.fullmatch, found):
            starts = [0, *range(_SHORTEST_HEAD, len(word) - _SHORTEST_PART + 1)]
            terms.append(_GERMAN_STEM + german.stemWord(word))
            terms.extend(_GERMAN_TAIL + german.stemWord(word[start:]) for start in starts)
    return " ".join(terms)


def readings(query: str) -> list[list[Term]]:
    """The query's terms if it is English, and its terms if it is German."""
    wanted = _query_words(query)
    english = [Term(stem) for stem in Stemmer("english").stemWords(wanted)]
    german = []
    for word, stem in zip(wanted, Stemmer("german").stemWords(wanted), strict=True):
        if _MAYBE_GERMAN.fullmatch(word):
            german += [Term(_GERMAN_STEM + stem), Term(_GERMAN_TAIL + stem, is_prefix=len(stem) >= _SHORTEST_PART)]
        else:
            german.append(Term(word))
    return [list(dict.fromkeys(terms)) for terms in (english, german) if terms]


def _query_words(query: str) -> list[str]:
    """The words that say what a question is about."""
    found = [word for word in dict.fromkeys(words(query)) if not _ENGLISH_FILLER.fullmatch(word)]
    telling = [word for word in found if not _GERMAN_FILLER.fullmatch(word)]
    return (telling or found)[:MAX_QUERY_WORDS]  # on its own, "MIT" or "die" is no filler
