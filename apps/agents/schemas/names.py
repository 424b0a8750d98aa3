"""Other names for the fields whose own the Messages API refuses, and the way from one to the other."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from apps.agents.schemas.structure import Schema, applying, every_part, subschemas, with_subschemas
from apps.validation.schemas import Violation, field_name

Path = tuple[str | int, ...]

_KEY_LENGTH = 64
_ACCEPTED = re.compile(rf"[a-zA-Z0-9_.-]{{1,{_KEY_LENGTH}}}")


class GivenTwice(Exception):
    """A value has a field under both of its names, with different values."""


def refused_keys(schema: Schema) -> list[str]:
    keys = {key for part in every_part(schema) for key in part.get("properties", {})}
    return sorted(key for key in keys if not _ACCEPTED.fullmatch(key))


def choose_aliases(schema: Schema) -> dict[str, str]:
    """No alias is a name that occurs anywhere in the schema, so a model may use either without confusion."""
    taken, aliases = _named_by(list(every_part(schema))), {}
    for name in refused_keys(schema):
        aliases[name] = next(alias for alias in _candidates(name) if alias not in taken)
        taken.add(aliases[name])
    return aliases


@dataclass(frozen=True)
class Renaming:
    """A key is renamed only where the schema names it. The keys of a free-form map are data, and stay."""

    schema: Schema  # with the original names, as `drafts.Upgrade` leaves it
    aliases: dict[str, str]

    def renamed_schema(self) -> Schema:
        return self._rename_part(self.schema)

    def restore(self, value: Any) -> Any:
        return self._rename_value(value, [self.schema], self._originals)

    def retell(self, violations: list[Violation], value: Any) -> Iterator[Violation]:
        """The violations by a value with the original names, as the model is to read them."""
        places = {field_name(path): field_name(alias) for path, alias in self._paths(value, [self.schema], (), ())}
        for violation in violations:
            message = violation.message
            for name, alias in self.aliases.items():
                message = message.replace(f"Did you mean {name!r}?", f"Did you mean {alias!r}?")
            yield Violation(places.get(violation.field, violation.field), message)

    @cached_property
    def _originals(self) -> dict[str, str]:
        return {alias: name for name, alias in self.aliases.items()}

    def _alias(self, name: str) -> str:
        return self.aliases.get(name, name)

    def _rename_part(self, part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        renamed = with_subschemas(part, self._rename_part)
        for keyword, held in list(renamed.items()):
            match keyword:
                case "properties":
                    renamed[keyword] = {self._alias(name): self._titled(name, field) for name, field in held.items()}
                case "dependentSchemas":
                    renamed[keyword] = {self._alias(name): schema for name, schema in held.items()}
                case "dependentRequired":
                    renamed[keyword] = {self._alias(name): [*map(self._alias, names)] for name, names in held.items()}
                case "required":
                    renamed[keyword] = [*map(self._alias, held)]
                case "const" | "default":
                    renamed[keyword] = self._rename_literal(held, part)
                case "enum" | "examples":
                    renamed[keyword] = [self._rename_literal(value, part) for value in held]
                case "propertyNames" if own := sorted(_named_by(applying([part], self.schema)) & self.aliases.keys()):
                    renamed[keyword] = {"anyOf": [held, {"enum": [*map(self._alias, own)]}]}
        return renamed

    def _rename_literal(self, value: Any, part: Schema) -> Any:
        try:
            return self._rename_value(value, [part], self.aliases)
        except GivenTwice:
            return value

    def _titled(self, name: str, field: Any) -> Any:
        """The real name tells what the field means, which an alias such as `field_2` does not."""
        if name not in self.aliases or not isinstance(field, dict):
            return field
        return field | {"title": f"{name}: {field['title']}" if "title" in field else name}

    def _rename_value(self, value: Any, schemas: list[Any], names: dict[str, str]) -> Any:
        if not isinstance(value, dict | list):
            return value
        parts = applying(schemas, self.schema)
        if isinstance(value, list):
            return [self._rename_value(item, _for_item(parts, at), names) for at, item in enumerate(value)]
        named = _named_by(parts)
        renamed: dict[str, Any] = {}
        for key, item in value.items():
            other = str(names.get(key, key))
            original = other if other in self.aliases else key
            item = self._rename_value(item, _for_field(parts, original if original in named else key), names)
            if renamed.setdefault(other if original in named else key, item) != item:
                raise GivenTwice(original)
        return renamed

    def _paths(self, value: Any, schemas: list[Any], path: Path, alias: Path) -> Iterator[tuple[Path, Path]]:
        """Each place that a violation can name, missing fields included, by the original names and by the aliases."""
        yield path, alias
        if isinstance(value, list):
            parts = applying(schemas, self.schema)
            for at, item in enumerate(value):
                yield from self._paths(item, _for_item(parts, at), (*path, at), (*alias, at))
        elif isinstance(value, dict):
            parts = applying(schemas, self.schema)
            named = _named_by(parts)
            for key in sorted(named | value.keys()):
                known = self._alias(key) if key in named else key
                yield from self._paths(value.get(key), _for_field(parts, key), (*path, key), (*alias, known))


def _candidates(name: str) -> Iterator[str]:
    folded = "".join(
        letter if letter.isascii() else letter.casefold() for letter in unicodedata.normalize("NFKD", name)
    )
    plain = "".join(letter for letter in folded if not unicodedata.combining(letter))
    stem = re.sub(r"[^a-zA-Z0-9_.-]+", "_", plain).strip("_") or "field"
    for suffix in itertools.chain([""], (f"_{number}" for number in itertools.count(2))):
        yield stem[: _KEY_LENGTH - len(suffix)] + suffix


def _named_by(parts: list[Schema]) -> set[str]:
    names: set[str] = set()
    for part in parts:
        for keyword in ("properties", "required", "dependentRequired", "dependentSchemas"):
            names.update(part.get(keyword, ()))
        names.update(*part.get("dependentRequired", {}).values())
    return names


def _for_field(parts: list[Schema], name: str) -> list[Any]:
    """The schemas that may apply to a field. Patterns are taken to match, since matching one can take long."""
    schemas: list[Any] = []
    for part in parts:
        schemas += subschemas(part, ["patternProperties"])
        if name in part.get("properties", {}):
            schemas.append(part["properties"][name])
        else:
            schemas += subschemas(part, ["additionalProperties", "unevaluatedProperties"])
    return schemas


def _for_item(parts: list[Schema], position: int) -> list[Any]:
    schemas: list[Any] = []
    for part in parts:
        schemas += subschemas(part, ["contains"])
        if position < len(part.get("prefixItems", [])):
            schemas.append(part["prefixItems"][position])
        else:
            schemas += subschemas(part, ["items", "unevaluatedItems"])
    return schemas
