"""Rules for `each`, `when` and `join`."""

from collections.abc import Iterator
from typing import Any

from apps.core.text import did_you_mean
from apps.fleets.checks.select import sections, texts
from apps.fleets.problems import InvalidDefinition, Problem
from apps.fleets.shorthand import compile_shorthand
from apps.validation import expressions
from apps.validation.schemas import show


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    for path, handoff in sections(data, "handoffs.*"):
        for key, rule in (("each", _each), ("when", _when)):
            text = handoff.get(key)
            if isinstance(text, str) and (complaint := rule(text, handoff)):
                yield Problem((*path, key), f"{show(text)} {complaint}")
    consumers = {name for _, name in texts(data, "handoffs.*.consumer.*")}
    for path, _ in texts(data, "roles.*.join"):
        if path[1] not in consumers:
            yield Problem(path, f"has nothing to wait for: no hand-off has {show(path[1])} as its consumer.")


def _each(name: str, handoff: dict[str, Any]) -> str | None:
    fields = _fields(handoff)
    if fields is None:
        return None
    lists = [field for field, schema in fields.items() if _may_be_a_list(schema)]
    if name in lists:
        return None
    if not lists:
        return "must name a list at the top of the schema, which has none."
    hint = did_you_mean(name, lists) or f" Its lists are {', '.join(map(str, lists[:20]))}."
    return f"is not a list at the top of the schema.{hint}"


def _fields(handoff: dict[str, Any]) -> dict[str, Any] | None:
    """None where another rule reports the schema."""
    schema = handoff.get("json_schema")
    if isinstance(shorthand := handoff.get("schema"), dict):
        try:
            schema = compile_shorthand(shorthand)
        except InvalidDefinition:
            return None
    if schema is None and shorthand is None:
        return {}
    fields = schema.get("properties", {}) if isinstance(schema, dict) else None
    return fields if isinstance(fields, dict) else None


def _may_be_a_list(schema: Any) -> bool:
    """Where only a `$ref` or a union would tell, each payload is checked instead."""
    if not isinstance(schema, dict):
        return False
    kind = schema.get("type", "array")
    return "array" in kind if isinstance(kind, list) else kind == "array"


def _when(source: str, handoff: dict[str, Any]) -> str | None:
    try:
        expressions.check(source, ("payload", "item") if handoff.get("each") else ("payload",))
    except expressions.ExpressionError as error:
        return f"is not a valid expression: {error}" + ("" if str(error).endswith("?") else ".")
    return None
