"""A tool's schema as the Messages API accepts it. It only guides the model: inputs are checked against the original."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from apps.agents.schemas.names import GivenTwice, Renaming, choose_aliases, refused_keys
from apps.agents.schemas.structure import UNIONS, Schema, every_part
from apps.agents.schemas.unions import flattened
from apps.llm.replies import Block
from apps.runs.models import Setup

_CURRENT_DRAFT = "https://json-schema.org/draft/2020-12/schema"


@dataclass(frozen=True)
class Translation:
    sent: Schema
    aliases: dict[str, str]  # by the original name
    upgraded: Schema  # draft 2020-12, with the original names and unions
    checkable: Schema | None  # the original with its draft named, if a value can be checked against it here


def translate(schema: Schema) -> Translation:
    """The result is shared between callers, and must not be changed."""
    return _translate(json.dumps(schema))


def original_input(use: Block, setup: Setup | None) -> Any:
    """The input of a `tool_use` block, with the names that its tool has for the fields."""
    for offer in setup.tools if setup else []:
        if offer["name"] == use["name"] and offer.get("aliases"):
            with suppress(GivenTwice):  # such a call is refused, and shown as the model made it
                return Renaming(translate(offer["original_schema"]).upgraded, offer["aliases"]).restore(use["input"])
    return use["input"]


@lru_cache(maxsize=1024)
def _translate(text: str) -> Translation:
    from apps.agents.schemas.drafts import Upgrade  # jsonschema is slow to import

    original = json.loads(text)
    upgrade = Upgrade(original)
    aliases = choose_aliases(upgrade.schema)
    is_current = upgrade.draft == original.get("$schema", _CURRENT_DRAFT) == _CURRENT_DRAFT
    if upgrade.is_faithful and is_current and _is_plain_object(original) and not aliases:
        sent = original
    else:
        sent = flattened(Renaming(upgrade.schema, aliases).renamed_schema())
    can_check = upgrade.is_faithful and _patterns_compile(upgrade.schema)
    return Translation(sent, aliases, upgrade.schema, original | {"$schema": upgrade.draft} if can_check else None)


def _is_plain_object(schema: Schema) -> bool:
    return schema.get("type") == "object" and not schema.keys() & {"$ref", *UNIONS} and not refused_keys(schema)


def _patterns_compile(schema: Schema) -> bool:
    """An MCP server's may be in another language's dialect."""
    from apps.validation.schema_patterns import Unmatchable, search

    try:
        for part in every_part(schema):
            for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
                search(pattern, "")
    except Unmatchable:
        return False
    return True
