"""`${NAME}` in a fleet file: putting the value in, and taking it out again."""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from apps.core.errors import Refused

PREFIX = "FLEETDASH_SECRET_"
REFERENCE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")
SHORTEST_MASKED = 4  # masking "1" or "on" would shred ordinary text

_SHORTEST_KEY = 12  # real keys are long; a short one is a stand-in such as "local"
_KEYS = frozenset(
    {
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_AWS_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "DJANGO_SECRET_KEY",
        "SLACK_APP_TOKEN",
        "SLACK_BOT_TOKEN",
        "SLACK_SIGNING_SECRET",
    }
)


class MissingSecret(Refused):
    def __init__(self, name: str) -> None:
        self.variable = PREFIX + name
        super().__init__(f"${{{name}}} has no value: the environment variable {self.variable} is not set.")


def is_set(name: str) -> bool:
    return bool(os.environ.get(PREFIX + name, "").strip())


def value_of(name: str) -> str:
    if not is_set(name):
        raise MissingSecret(name)
    return os.environ[PREFIX + name].strip()  # read from a file, it often ends in a newline, which no header may hold


def expand(text: str) -> str:
    return REFERENCE.sub(lambda match: value_of(match[1]), text)


def mask(value: Any) -> Any:
    """Text or JSON, with `${NAME}` wherever a secret's value stood."""
    names = [name for name in os.environ if name.startswith(PREFIX) or name in _KEYS]
    masker = _masker(tuple((name, os.environ.get(name, "").strip()) for name in names))
    return _mask(value, masker) if masker else value


def _mask(value: Any, masker: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return masker(value)
    if isinstance(value, dict):
        return {_mask(key, masker): _mask(item, masker) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mask(item, masker) for item in value]
    if type(value) is int and REFERENCE.fullmatch(masked := masker(str(value))):
        return masked
    return value


@lru_cache(maxsize=1)
def _masker(variables: tuple[tuple[str, str], ...]) -> Callable[[str], str] | None:
    labels = {
        spelling: f"${{{name.removeprefix(PREFIX)}}}"
        for name, secret in variables
        if len(secret) >= (_SHORTEST_KEY if name in _KEYS else SHORTEST_MASKED)
        for spelling in _spellings(secret)
    }
    if not labels:
        return None
    # Longest first, as one secret may hold another. Labels match too, so that masking twice changes nothing.
    replacements = {label: label for label in labels.values()} | labels
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))

    def masker(text: str) -> str:
        if any(spelling in text for spelling in labels):  # far quicker than the pattern, and nearly always false
            return pattern.sub(lambda match: replacements[match[0]], text)
        return text

    return masker


def _spellings(secret: str) -> set[str]:
    in_json = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {text.replace("/", r"\/") for text in in_json}
    raw = os.fsencode(secret)
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    in_urls |= {re.sub("%..", lambda match: match[0].lower(), text) for text in in_urls}
    return {secret, *in_json, *in_urls}
