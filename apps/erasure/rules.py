"""How the text leaves a value without breaking it. A rule takes a value, and returns what is to be stored instead."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from apps.core.text import storable
from apps.erasure.needle import Needle
from apps.erasure.vocabulary import FORMAT_WORDS

_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|-?\d[\d.eE+-]*')
_STRING_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_IDENTIFYING_FIELD = re.compile(r"type|kind|role|id|.*_ids?|.*digest")


@dataclass(frozen=True)
class Eraser:
    needle: Needle
    names: frozenset[str] = frozenset()  # of the fleet's roles, tools, contracts, fields and namespaces
    is_in_definition: bool = False


Rule = Callable[[Eraser, Any], Any]


def keep(eraser: Eraser, value: Any) -> Any:
    """It is searched, so that the owner hears of it, and never changed."""
    return value


def text(eraser: Eraser, value: str) -> str:
    """If it is JSON, it stays JSON."""
    needle = eraser.needle
    if not needle.is_in(value):
        return value
    if not _is_json(value):
        return needle.replace(value)
    erased = _JSON_TOKEN.sub(lambda token: _erase_token(eraser, token), value)
    return needle.replace(erased) if '"' in needle.text else erased  # such a text may span several tokens


def name(eraser: Eraser, value: Any) -> Any:
    """Text, unless it is the name of one of the fleet's parts. Also for a list of such."""
    if isinstance(value, list):
        return [name(eraser, item) for item in value]
    if not isinstance(value, str) or value in eraser.names or value in FORMAT_WORDS:
        return value
    return text(eraser, value)


def memory_key(eraser: Eraser, key: str) -> str:
    """It stays in its namespace, which decides who may read it."""
    namespace, _, rest = key.partition("/")
    if namespace not in eraser.names:
        return text(eraser, key)
    erased = f"{namespace}/{text(eraser, rest)}" if rest else key
    reaches_into_it = eraser.needle.is_in(erased) and "/" in eraser.needle.text
    return f"{namespace}/{eraser.needle.mark(key)}" if reaches_into_it else erased


def expression(eraser: Eraser, value: Any) -> Any:
    """CEL, of which only the strings change."""
    if isinstance(value, dict):
        return {key: expression(eraser, item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    return _STRING_LITERAL.sub(lambda literal: eraser.needle.replace(literal[0]), value)


def data(eraser: Eraser, value: Any) -> Any:
    """JSON that a model, a tool or a person wrote. Its keys and numbers may be the text too."""
    match value:
        case dict():
            return {name(eraser, key): data(eraser, item) for key, item in value.items()}
        case list():
            return [data(eraser, item) for item in value]
        case str():
            return value if value in FORMAT_WORDS else text(eraser, value)
        case bool() | None:
            return value
    erased = text(eraser, str(value))
    return value if erased == str(value) else erased


def record(*kept: str, strings: Rule = text, **fields: Rule) -> Rule:
    """JSON whose shape is ours, so its keys, numbers, kinds and ids stay. The rules for `fields` hold at any depth."""

    def erase(eraser: Eraser, value: Any) -> Any:
        match value:
            case dict():
                return {key: rule_for(key)(eraser, item) for key, item in value.items()}
            case list():
                return [erase(eraser, item) for item in value]
            case str():
                return strings(eraser, value)
        return value

    def rule_for(key: str) -> Rule:
        return fields.get(key) or (keep if key in kept or _IDENTIFYING_FIELD.fullmatch(key) else erase)

    return erase


def encoded(rule: Rule) -> Rule:
    """For JSON that is stored as text."""

    def erase(eraser: Eraser, stored: str) -> str:
        value = json.loads(stored)
        erased = rule(eraser, value)
        return stored if erased == value else json.dumps(erased, ensure_ascii=False, separators=(",", ":"))

    return erase


def apply(rule: Rule, eraser: Eraser, value: Any) -> Any:
    """JSON that is nested too deeply to walk through is gone through as text."""
    try:
        return rule(eraser, value)
    except RecursionError:
        return text(eraser, value) if isinstance(value, str) else json.loads(text(eraser, json.dumps(value)))


def _is_json(value: str) -> bool:
    try:
        return value.lstrip().startswith(("{", "[", '"')) and json.loads(value) is not None
    except (ValueError, RecursionError):
        return False


def _erase_token(eraser: Eraser, token: re.Match[str]) -> str:
    """One at a time, so that the rest of the document keeps its layout."""
    written, colon = token[1] or token[0], token[2] or ""
    if not eraser.needle.is_in(written):
        return token[0]
    value = storable(json.loads(written)) if token[1] else written
    erased = name(eraser, value) if colon else data(eraser, value)
    return token[0] if erased == value else json.dumps(erased, ensure_ascii=False) + colon
