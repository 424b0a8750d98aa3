"""A time limit for the patterns of a JSON Schema.

jsonschema matches them with `re`, in which one unlucky pattern can hold up every thread of the process for hours. It
has no setting for that, and keywords of our own would miss `unevaluatedProperties` and any part with its own
`$schema`. So importing this module gives it another `search`. RE2 would not do: schemas use look-ahead.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from types import SimpleNamespace

import regex

MAX_SECONDS = 1

# `regex` would read the braces of /users/{id} as a request for a fuzzy match.
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"\\[NpP]\{[^}]*\}|\\.|\{(?![0-9]+\}|[0-9]*,[0-9]*\})", re.DOTALL)

_seconds_used: ContextVar[float | None] = ContextVar("seconds_used", default=None)


class Unmatchable(Exception):
    """Not a mismatch, which `not` or `anyOf` could turn into a pass."""

    def __init__(self, pattern: str, reason: str) -> None:
        self.pattern, self.reason = pattern, reason


@contextmanager
def one_limit() -> Iterator[None]:
    """The matches within share their time. Elsewhere, each has its own."""
    token = _seconds_used.set(0)
    try:
        yield
    finally:
        _seconds_used.reset(token)


def search(pattern: str, text: str) -> bool:
    compiled, used, began = _compile(pattern), _seconds_used.get(), time.thread_time()
    try:
        # Were it to let other threads run meanwhile, their work would count against its time.
        found = compiled.search(text, timeout=max(MAX_SECONDS - (used or 0), 0), concurrent=False)
    except TimeoutError:
        raise Unmatchable(pattern, f"took more than {MAX_SECONDS} s to match") from None
    if used is not None:
        _seconds_used.set(used + time.thread_time() - began)
    return found is not None


@lru_cache(maxsize=512)
def _compile(pattern: str) -> "regex.Pattern[str]":
    try:
        return regex.compile(_ESCAPE_OR_PLAIN_BRACE.sub(lambda it: r"\{" if it[0] == "{" else it[0], pattern))
    except regex.error as error:  # an MCP server's schema has not been through `apply`
        raise Unmatchable(pattern, f"is not valid ({error})") from None


for _name in ("_keywords", "_legacy_keywords", "_utils"):
    vars(import_module(f"jsonschema.{_name}"))["re"] = SimpleNamespace(search=search)
