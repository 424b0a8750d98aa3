"""Rules for `{field}` in a tool's URL."""

import re
from collections.abc import Iterator
from typing import Any

from apps.core.text import did_you_mean
from apps.fleets.checks.select import sections, texts
from apps.fleets.problems import Problem
from apps.web import url_fields

# Other text in braces, such as JSON or a GUID, is a part of the address as it stands.
_LIKE_A_FIELD = re.compile(r"(?![0-9A-Fa-f]{8}-)[^\W\d][\w .-]*")


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    for path, tool in sections(data, "tools.*"):
        for place, url in texts(tool, "http.url"):
            yield from (Problem((*path, *place), complaint) for complaint in _complaints(url, input_fields(tool)))


def input_fields(tool: dict[str, Any]) -> list[str]:
    """The fields at the top of a tool's input, from the tool as the file has it."""
    shorthand = [name.removesuffix("?").strip() for _, fields in sections(tool, "input") for name in fields]
    return shorthand + [name for _, fields in sections(tool, "json_schema.properties") for name in fields]


def _complaints(url: str, fields: list[str]) -> Iterator[str]:
    parts = url_fields.split(url)
    for name in url_fields.named_in(parts.origin):
        if name in fields:
            yield f"{{{name}}} stands in the host, and a field can fill only a part of the path."
    for name in url_fields.named_in(parts.path):
        if name not in fields and _LIKE_A_FIELD.fullmatch(name):
            hint = did_you_mean(name, fields) or " Add it to the input, or write %7B and %7D for the braces themselves."
            yield f"{{{name}}} is not a field of the tool's input.{hint}"
