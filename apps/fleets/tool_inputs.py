"""The tools that a role can call, and a made-up input for each, as far as the fleet's definition tells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from apps.fleets.spec import FleetSpec

SOME_TEXT = "some text"

_BUILT_IN: dict[str, dict[str, Any]] = {
    "fetch_page": {"url": SOME_TEXT, "offset": 1},
    "watch_page": {"url": SOME_TEXT, "offset": 1},
    "escalate": {"customer": SOME_TEXT, "cause": SOME_TEXT, "recommendation": SOME_TEXT, "amount": 1},
    "memory_read": {"key": SOME_TEXT},
    "memory_list": {"prefix": SOME_TEXT},
    "delegate": {"role": SOME_TEXT, "task": SOME_TEXT},
    "search_knowledge": {"query": SOME_TEXT},
}
_SCALARS = {"string": SOME_TEXT, "integer": 1, "number": 1, "boolean": True}
_WITH_MORE_FIELDS = {"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties", "prefixItems"}


class ToolInput(NamedTuple):
    tool: str
    example: dict[str, Any] | None  # with the optional fields too; None where its fields cannot be known


class _Unknown(Exception):
    pass


def of_role(spec: FleetSpec, name: str) -> Iterator[ToolInput]:
    """Inherited tools are left out: they are among those of the role that delegates."""
    role = spec.roles[name]
    for tool in [] if role.tools == "inherit" else role.tools:
        if own := spec.tools.get(tool):
            yield ToolInput(tool, example_or_none(own.compiled_schema) if own.http else None)
        elif tool != "web_search":  # the API runs it, so no hook sees it
            yield ToolInput(tool, _BUILT_IN.get(tool))
    has_memory = role.memory.read or role.memory.write
    granted = {"memory_read": has_memory, "memory_list": has_memory, "memory_write": has_memory}
    granted |= {"delegate": role.delegates, "search_knowledge": role.knowledge}
    yield from (ToolInput(tool, _BUILT_IN.get(tool)) for tool, grant in granted.items() if grant)
    for handoff in spec.handoffs:
        if handoff.producer == name:
            yield ToolInput(handoff.tool_name, example_or_none(handoff.compiled_schema))


def example_or_none(schema: dict[str, Any]) -> Any:
    try:
        return _example(schema)
    except _Unknown:
        return None


def _example(schema: Any) -> Any:
    if not isinstance(schema, dict) or schema.keys() & _WITH_MORE_FIELDS:
        raise _Unknown
    match schema.get("type"):
        case "object" if schema.get("additionalProperties") is False:
            return {name: _example(field) for name, field in schema.get("properties", {}).items()}
        case "array":
            return [_example(schema.get("items"))]
        case str(kind) if kind in _SCALARS:
            return (schema.get("enum") or [_SCALARS[kind]])[0]
    raise _Unknown
