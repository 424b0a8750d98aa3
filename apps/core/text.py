"""Small things done to text everywhere."""

import difflib
import hashlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """Text or JSON that every database accepts: NUL and lone surrogates become U+FFFD, NaN becomes null."""
    if isinstance(value, str):
        if not _UNSTORABLE.search(value):
            return value
        # Halves of one character may have arrived in separate pieces of a stream; UTF-16 joins them.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\x00", "\ufffd")
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def as_text(value: Any) -> str:
    """Text as it is, anything else as JSON that people can read."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str) -> str:
    return " ".join(storable(text).split())


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no choice is close."""
    # No name is that long, and the comparison's time grows with the square of the length.
    nearest = difflib.get_close_matches(word[:200], list(choices), n=1, cutoff=0.55)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def digest(*parts: Any) -> str:
    """A short, stable fingerprint of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
