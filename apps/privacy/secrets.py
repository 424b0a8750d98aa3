"""`${NAME}` in a fleet file: putting the value in, and taking it out again."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from django.utils.translation import gettext as _
from pydantic_core import PydanticSerializationError, to_json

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
        "ANTHROPIC_IDENTITY_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "DJANGO_SECRET_KEY",
        "FLEETDASH_OIDC_CLIENT_SECRET",
        "SLACK_APP_TOKEN",
        "SLACK_BOT_TOKEN",
        "SLACK_SIGNING_SECRET",
    }
)
_STORED_REMEMBERED = 10  # values of one name, so that a call that is under way can still echo an earlier one

_hidden: dict[tuple[str, str], tuple[str, ...]] = {}
_hidden_here: ContextVar[tuple[tuple[str, str], ...] | None] = ContextVar("hidden_here", default=None)


class MissingSecret(Refused):
    pass


class Secrets:
    """What each `${NAME}` stands for in one fleet. Get them with `Fleet.load_secrets`.

    `problems` says why a name has no value, and `own` pairs the fleet's own names with their values, old ones too.
    """

    def __init__(
        self, values: Mapping[str, str], problems: Mapping[str, str] | None = None, own: Iterable[tuple[str, str]] = ()
    ) -> None:
        self._values, self._problems, self._own = values, problems or {}, tuple(own)

    def has(self, name: str) -> bool:
        return not self.problem_of(name)

    def problem_of(self, name: str) -> str:
        if name in self._problems or self._values.get(name):
            return self._problems.get(name, "")
        text = _(
            "${%(name)s} has no value: the fleet has no such secret, and %(variable)s is not set. "
            "Its owner can set one under Fleet settings, Secrets."
        )
        return text % {"name": name, "variable": PREFIX + name}

    def value_of(self, name: str) -> str:
        if problem := self.problem_of(name):
            raise MissingSecret(problem)
        return self._values[name]

    def expand(self, text: str) -> str:
        return REFERENCE.sub(lambda match: self.value_of(match[1]), text)

    def masked(self) -> AbstractContextManager[None]:
        """Around whatever may send these, so that the short ones are masked too, and all under this fleet's names."""
        return masking(self._own)


def in_environment() -> dict[str, str]:
    # Read from a file, a value often ends in a newline, which no header may hold.
    names = [name for name in os.environ if name.startswith(PREFIX)]
    return {name.removeprefix(PREFIX): value for name in names if (value := os.environ.get(name, "").strip())}


class _Masker:
    def __init__(self, labels: dict[str, str]) -> None:
        self._labels = labels
        self._in_json = [json.dumps(each, ensure_ascii=False)[1:-1].encode(errors="replace") for each in labels]
        # Longest first, as one secret may hold another. Labels match too, so that masking twice changes nothing.
        self._replacements = {label: label for label in labels.values()} | labels
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._replacements, key=len, reverse=True))))

    def __call__(self, text: str) -> str:
        if any(spelling in text for spelling in self._labels):  # far quicker than the pattern, and nearly always false
            return self._pattern.sub(lambda match: self._replacements[match[0]], text)
        return text

    def may_be_needed(self, value: Any) -> bool:
        """One look at a whole batch as JSON is far quicker than a walk through it."""
        if isinstance(value, str):
            return True
        try:
            encoded = to_json(value)
        except PydanticSerializationError:
            return True
        return any(spelling in encoded for spelling in self._in_json)


def hide(holder: str, name: str, *values: str) -> None:
    """From now on this process masks these as `${name}`, in place of what the same holder hid under that name."""
    _hidden[holder, name] = values


def hide_stored(holder: str, name: str, values: Iterable[str]) -> None:
    """Adds to what the holder hid. Only long ones, or one owner's "europe" would be cut out of every fleet's texts."""
    long_ones = [value for value in values if len(value) >= _SHORTEST_KEY]
    hide(holder, name, *list(dict.fromkeys([*long_ones, *_hidden.get((holder, name), ())]))[:_STORED_REMEMBERED])


@contextmanager
def masking(named: Iterable[tuple[str, str]]) -> Iterator[None]:
    """Meanwhile this thread, and those that take over its context, also mask each value as its name."""
    token = _hidden_here.set((*_variables(), *named))  # a run masks often, and the environment is slow to list
    try:
        yield
    finally:
        _hidden_here.reset(token)


def mask(value: Any) -> Any:
    """Text or JSON, with `${NAME}` wherever a secret's value stood. It hides those of every fleet."""
    here = _hidden_here.get()
    hidden = [(name, each) for (_holder, name), values in _hidden.copy().items() for each in values]
    # The last name wins, so that a value that is hidden twice keeps the one that the fleet gave it.
    masker = _masker((*hidden, *(_variables() if here is None else here)))
    return _mask(value, masker) if masker and masker.may_be_needed(value) else value


def _variables() -> list[tuple[str, str]]:
    names = [name for name in os.environ if name.startswith(PREFIX) or name in _KEYS]
    return [(name, os.environ.get(name, "").strip()) for name in names]


def _mask(value: Any, masker: _Masker) -> Any:
    if isinstance(value, str):
        return masker(value)
    if isinstance(value, dict):
        return {_mask(key, masker): _mask(item, masker) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mask(item, masker) for item in value]
    if type(value) is int and REFERENCE.fullmatch(masked := masker(str(value))):
        return masked
    return value


@lru_cache(maxsize=32)
def _masker(variables: tuple[tuple[str, str], ...]) -> _Masker | None:
    labels = {
        spelling: f"${{{name.removeprefix(PREFIX)}}}"
        for name, secret in variables
        if len(secret) >= (_SHORTEST_KEY if name in _KEYS else SHORTEST_MASKED)
        for spelling in _spellings(secret)
    }
    return _Masker(labels) if labels else None


def _spellings(secret: str) -> set[str]:
    in_json = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {text.replace("/", r"\/") for text in in_json}
    raw = os.fsencode(secret)
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    in_urls |= {re.sub("%..", lambda match: match[0].lower(), text) for text in in_urls}
    return {secret, *in_json, *in_urls}
