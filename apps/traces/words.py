"""Text is split into words here, so both databases match alike, and nothing that a user types is query syntax."""

import re
import unicodedata

MAX_WORD_LENGTH = 64  # a longer word is split, in the index and in a search alike

# The kinds of span, for `scope`. The first release did not tell them apart, and its words may still be in the index.
OWN, INGESTED, EITHER = "own", "ingested", ""

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character is a word
_WORD = re.compile(f"[^\\W_{_UNSPACED}]{{1,{MAX_WORD_LENGTH}}}|[{_UNSPACED}]")
_ASCII_WORD = re.compile(f"[a-z0-9]{{1,{MAX_WORD_LENGTH}}}")  # the same words, found three times as fast
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])?")


def words(text: str) -> dict[str, None]:
    """Distinct words, in order. Content is often JSON inside a string, so its escapes are read too."""
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    return dict.fromkeys((_ASCII_WORD if text.isascii() else _WORD).findall(text))


def scope(fleet_id: int, part: str) -> str:
    """A word that no text yields, so that the index itself narrows a search to a trace, or to one kind of span."""
    return f"_{fleet_id}_{part}"
