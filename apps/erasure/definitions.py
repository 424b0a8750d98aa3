"""The text in the fleet's definition.

An erasure never edits the definition, since that would change what the fleet does. It says where the text stands.
Once an owner has taken it out, the next erasure also reaches the earlier versions, and every other copy.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from apps.erasure import rules
from apps.erasure.needle import Needle
from apps.erasure.rules import Eraser, Rule
from apps.fleets.spec import FleetSpec, HandoffSpec, RoleSpec
from apps.replay.expectations import Expect

_SETTINGS = ("tools", "model", "fallback_model", "cron", "timezone", "method", "format", "pattern", "$ref", "$schema")
_EXPRESSIONS = dict.fromkeys(("check", "when", "expect", "fails_when", "set"), rules.expression)


def places(needle: Needle, value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Where a definition holds the text, as in `roles.writer.prompt`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if needle.is_in(str(key)):
                yield ".".join([*path, "…"])
            else:
                yield from places(needle, item, (*path, str(key)))
    elif needle.is_in(str(value)):
        yield ".".join(path)


def unless_still_defined(rule: Rule) -> Rule:
    return lambda eraser, value: value if eraser.is_in_definition else rule(eraser, value)


def _if_still_valid(rule: Rule, read: Callable[[Any], object]) -> Rule:
    def erase(eraser: Eraser, value: Any) -> Any:
        erased = rule(eraser, value)
        try:
            read(erased)
        except ValidationError:
            return value
        return erased

    return erase


def _tools(eraser: Eraser, value: Any) -> Any:
    """A role lists names there, and a fleet defines them."""
    return _written(eraser, value) if isinstance(value, dict) else value


def _expectation(eraser: Eraser, value: Any) -> Any:
    return rules.expression(eraser, value) if isinstance(value, str) else _written(eraser, value)


def expectations(eraser: Eraser, by_role: dict[str, Any]) -> dict[str, Any]:
    return {role: _if_still_valid(_expectation, Expect.read)(eraser, it) for role, it in by_role.items()}


_written = rules.record(*_SETTINGS, strings=rules.name, tools=_tools, **_EXPRESSIONS)

evals = _written
schema = unless_still_defined(_written)
of_fleet = unless_still_defined(_if_still_valid(_written, FleetSpec.model_validate))
of_role = unless_still_defined(_if_still_valid(_written, RoleSpec.model_validate))
of_contract = unless_still_defined(_if_still_valid(_written, HandoffSpec.model_validate))
