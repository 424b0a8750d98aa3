"""The short way to write a schema, compiled to JSON Schema."""

import re
from typing import Any

from apps.core.text import did_you_mean
from apps.fleets.problems import InvalidDefinition, Path, Problem
from apps.validation.schemas import show

_SIMPLE = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "url": {"type": "string", "format": "uri"},
    "storage-key": {"type": "string", "format": "storage-key", "description": "The key of an entry in shared memory."},
}
_ELSEWHERE_CALLED = {"text": "string", "float": "number", "double": "number", "link": "url"}
_BOUNDED = re.compile(r"string\s*\(\s*max\s+([1-9][0-9]{0,8})\s*(?:chars?|characters?)?\s*\)")
_ENUM = re.compile(r"enum\s*\[(.*)\]", re.DOTALL)
_CHOICE = re.compile(r"""\s*(?:"([^"]*)"\s*|'([^']*)'\s*|([^,]*))(?:,|$)""")


def compile_shorthand(shorthand: dict[str, Any]) -> dict[str, Any]:
    """Raises InvalidDefinition, with paths that start inside the shorthand."""
    problems: list[Problem] = []
    schema = _object(shorthand, (), problems)
    if problems:
        raise InvalidDefinition(problems)
    return schema


def _compile(shorthand: Any, path: Path, problems: list[Problem]) -> dict[str, Any]:
    if isinstance(shorthand, dict):
        return _object(shorthand, path, problems)
    if isinstance(shorthand, list) and len(shorthand) == 1:
        return {"type": "array", "items": _compile(shorthand[0], (*path, 0), problems)}
    try:
        return _scalar(shorthand)
    except ValueError as error:
        problems.append(Problem(path, str(error)))
        return {}


def _object(fields: dict[str, Any], path: Path, problems: list[Problem]) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    required = []
    for key, shorthand in fields.items():
        name = key.removesuffix("?").strip()
        if not name or name in properties:
            problems.append(Problem((*path, key), f"{show(key)} {'is there twice' if name else 'has no name'}."))
        properties[name] = _compile(shorthand, (*path, key), problems)
        if not key.endswith("?"):
            required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _scalar(shorthand: Any) -> dict[str, Any]:
    if isinstance(shorthand, list):
        raise ValueError(
            f"{show(shorthand)} has {len(shorthand)} items. A list holds one, the type of its items; "
            "for a choice, write enum[a, b]."
        )
    text = shorthand.strip() if isinstance(shorthand, str) else ""
    if text in _SIMPLE:
        return dict(_SIMPLE[text])
    if bounded := _BOUNDED.fullmatch(text):
        return {"type": "string", "maxLength": int(bounded[1])}
    if enum := _ENUM.fullmatch(text):
        choices = [choice for groups in _CHOICE.findall(enum[1]) if (choice := "".join(groups).strip())]
        if not choices:
            raise ValueError(f"{show(text)} has no choices.")
        return {"type": "string", "enum": list(dict.fromkeys(choices))}
    if text.endswith("?"):
        raise ValueError(f"{show(text)} is not a type. For an optional field, the ? goes at the end of its name.")
    if text.lower().startswith(("list", "array")):
        raise ValueError(f"{show(shorthand)} is not a type. A list is its item in brackets, such as [string].")
    types = [*_SIMPLE, "string (max N chars)", "enum[a, b]"]
    hint = did_you_mean(_ELSEWHERE_CALLED.get(text, text.lower()), types)
    raise ValueError(f"{show(shorthand)} is not a type.{hint} The types are {', '.join(types)}, a mapping and a list.")
