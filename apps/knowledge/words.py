"""What counts as a word, in documents and in queries alike."""

import re
import unicodedata

MAX_QUERY_WORDS = 64

_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED_SCRIPT = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese are matched character by character
_WORD = re.compile(rf"[{_UNSPACED_SCRIPT}]|[^\W_{_UNSPACED_SCRIPT}]{{1,100}}")
_FILLER = re.compile(
    "a|about|am|an|and|any|are|as|at|be|been|but|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|is|it|its"
    "|me|my|no|not|of|on|or|our|s|should|so|t|that|the|their|there|they|this|to|was|we|were|what|when|where|which|who"
    "|why|will|with|would|you|your"
)


def words(text: str) -> list[str]:
    """Runs of letters and digits, without case or accents."""
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))


def query_words(query: str) -> list[str]:
    """The words that say what a question is about."""
    return [word for word in dict.fromkeys(words(query)) if not _FILLER.fullmatch(word)][:MAX_QUERY_WORDS]
