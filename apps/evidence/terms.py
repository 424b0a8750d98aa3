"""What two texts can be seen to share in any language: names, figures, addresses and the beginnings of long words."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from apps.provenance.figures import Figure, Index, Kind, find
from apps.provenance.numbers import CURRENCIES

LONG_WORD = 5  # shorter ones are mostly grammar; longer ones are cut to this, which takes their endings off
LONGEST_NAME = 3  # words
_SMALL_NUMBER = 10  # counts below this occur in any text

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, where two characters stand in for a word
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+)")
_ADDRESS = re.compile(r"(?:https?://|www\.)[^\s<>\"')\]]+")
_CAPITALISED = re.compile(r"(?<=[^\W_][ ,])[ ]?([^\W\d_a-z][^\W_]{2,})")  # inside a sentence
_IDENTIFIER = re.compile(r"\b[^\W\d_]{1,20}[-_#]?\d[\w-]{0,30}")


class Terms:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def prose(self) -> str:
        return _ADDRESS.sub(" ", self.text)

    @cached_property
    def words(self) -> list[str]:
        return words(self.prose)

    @cached_property
    def stems(self) -> set[str]:
        return {word[:LONG_WORD] for word in self.words if len(word) >= LONG_WORD or _is_unspaced(word)}

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        """Long words that stand next to each other. Even a long text holds few of them by chance."""
        return set(pairwise(word[:LONG_WORD] for word in self.words if word[:LONG_WORD] in self.stems))

    @cached_property
    def names(self) -> set[str]:
        """In German that is every noun, which serves as well."""
        capitalised = (word for word in _CAPITALISED.findall(self.prose) if word[0].isupper())
        capitalised = (word for word in capitalised if word.lower() not in CURRENCIES)
        return {phrase(name) for name in (*capitalised, *_IDENTIFIER.findall(self.prose))}

    @cached_property
    def phrases(self) -> set[str]:
        """Every run of words that could be a name, also inside addresses."""
        all_words = words(self.text)
        lengths = range(1, LONGEST_NAME + 1)
        return {" ".join(all_words[at : at + length]) for at in range(len(all_words)) for length in lengths}

    @cached_property
    def figures(self) -> list[Figure]:
        """Those that another text would not hold by chance."""
        return [figure for figure in find(self.text) if _is_telling(figure)]

    @cached_property
    def index(self) -> Index:
        return Index(self.text)

    def holds(self, figure: Figure) -> bool:
        return figure in self.index


def words(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return [pair or word for pair, word in _WORD.findall(plain)]


def phrase(text: str) -> str:
    return " ".join(words(text))


def leaves(value: Any) -> Iterator[Any]:
    """The values inside JSON, without the names of its fields."""
    stack = [value]
    while stack:
        if isinstance(top := stack.pop(), dict):
            stack.extend(reversed(top.values()))
        elif isinstance(top, list):
            stack.extend(reversed(top))
        elif top is not None:
            yield top


def text_of(value: Any) -> str:
    return "\n".join(str(leaf) for leaf in leaves(value) if not isinstance(leaf, bool))


def mentions(text: str, path: str) -> bool:
    """Whether the text holds this key or address whole, and not as the start of a longer one."""
    return bool(path) and re.search(rf"(?<![\w-]){re.escape(path)}/?(?![\w/-])", text, re.IGNORECASE) is not None


def bare(url: str) -> str:
    """An address without the parts that models and people leave out."""
    return re.sub(r"^https?://(www\.)?|#.*", "", url.strip().lower()).rstrip("/")


def _is_unspaced(word: str) -> bool:
    return word[0] >= _UNSPACED[0]


def _is_telling(figure: Figure) -> bool:
    if figure.kind == Kind.NUMBER and figure.values:
        return any(value.amount >= _SMALL_NUMBER or value.amount % 1 for value in figure.values)
    return figure.kind != Kind.QUOTATION
