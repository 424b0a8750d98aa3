"""The few instructions of a prompt that the rules can follow. Of two on one matter, the later counts."""

import re

_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_LIMIT = rf"\b(?:at most|no more than|only) (\d{{1,3}}|{'|'.join(_NUMBERS)}) findings?\b"


def wants_less(prompt: str) -> bool:
    return bool(_last_sentence(prompt, r"\b(short(er)?|brief(ly)?|concise|terse|at most|no more than|under \d+)\b"))


def wants_euros(prompt: str) -> bool:
    said = _last_sentence(prompt, r"\b(euros?|dollars?|currency|convert\w*|exactly)\b")
    return "in euros" in said and not re.search(r"\b(not|never|don['’]t)\b", said)


def most_findings(prompt: str) -> int | None:
    limit = re.search(_LIMIT, _last_sentence(prompt, rf"{_LIMIT}|\b(every|all( the)?) (finding|change)s?\b"))
    return (_NUMBERS.get(limit[1]) or int(limit[1])) if limit else None


def _last_sentence(prompt: str, pattern: str) -> str:
    sentences = re.split(r"(?<=[.!?]) ", " ".join(prompt.lower().split()))
    return next((sentence for sentence in reversed(sentences) if re.search(pattern, sentence)), "")
