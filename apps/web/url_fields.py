"""`{field}` in the path of a tool's URL. Braces in its query, and those of a `${SECRET}`, are no fields."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

_FIELD = re.compile(r"(?<!\$)\{([^{}/]+)\}")
# A secret may stand for the scheme and the host, as in ${CRM}/companies.
_PARTS = re.compile(r"((?:[^/?#]*//)?[^/?#]*)([^?#]*)(.*)", re.DOTALL)


class BadSegment(Exception):
    """The message names the field, and is safe to show."""


class Parts(NamedTuple):
    origin: str
    path: str
    query: str


def split(url: str) -> Parts:
    parts = _PARTS.fullmatch(url)
    assert parts
    return Parts(*parts.groups())


def named_in(text: str) -> list[str]:
    return list(dict.fromkeys(_FIELD.findall(text)))


def fill(url: str, values: Mapping[str, str]) -> str:
    """Each value stays inside its own segment. Braces around any other name are left as they are."""
    origin, path, query = split(url)
    return origin + "/".join(_filled(segment, values) for segment in path.split("/")) + query


def _filled(segment: str, values: Mapping[str, str]) -> str:
    names = [name for name in named_in(segment) if name in values]
    for name in names:
        if not values[name]:
            raise BadSegment(f"{name} is a part of the address, so it cannot be empty.")
    filled = _FIELD.sub(lambda field: quote(values[field[1]], safe="") if field[1] in values else field[0], segment)
    if names and filled in (".", ".."):
        raise BadSegment(f"{names[0]} is a part of the address, so it cannot be {values[names[0]]!r}.")
    return filled
