"""What both encodings decode to, and the limits that they share."""

from dataclasses import dataclass, field
from typing import Any

from apps.core.errors import TooLarge

MAX_SPANS = 100_000  # in one request
MAX_DEPTH = 24  # of an attribute's value; protobuf itself gives up a little further down
MAX_SOURCE_CHARACTERS = 4096  # of a resource or a scope, which is kept with each of its spans
TOO_DEEP = "[nested too deeply]"


class BadSpan(ValueError):
    """Rejects one span, and not its batch."""


@dataclass(slots=True)
class WireSpan:
    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    kind: int
    start_ns: int
    end_ns: int
    failed: bool
    message: str
    attributes: dict[str, Any]
    events: list[dict[str, Any]]  # each with name, time_ns and attributes
    links: list[tuple[str, str]]
    source: dict[str, Any]


@dataclass(slots=True)
class Batch:
    spans: list[WireSpan] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)

    def make_room(self, count: int) -> None:
        if len(self.spans) + len(self.rejections) + count > MAX_SPANS:
            raise TooLarge(f"A request may hold {MAX_SPANS:,} spans. Send smaller batches.")


def trim_resource(attributes: dict[str, Any]) -> dict[str, Any]:
    """As many of a resource's attributes as there is room for, the service's first."""
    kept, room = {}, MAX_SOURCE_CHARACTERS
    for key in sorted(attributes, key=lambda key: not key.startswith("service.")):
        if (size := len(key) + len(str(attributes[key]))) <= room:
            kept[key] = attributes[key]
            room -= size
    return kept


def source(resource: dict[str, Any], scope_name: str, scope_version: str) -> dict[str, Any]:
    parts = {"resource": resource, "scope": scope_name[:200], "scope_version": scope_version[:200]}
    return {key: part for key, part in parts.items() if part}
