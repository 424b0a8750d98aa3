"""What both encodings decode to, and the limits that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from apps.core.errors import TooLarge

MAX_SPANS = 100_000  # in one request
MAX_EVENTS = 1000  # of one span, and as many links
MAX_EVENTS_IN_A_REQUEST = 200_000  # with the links
MAX_ATTRIBUTES = 10_000  # of one span, event or resource
MAX_DEPTH = 24  # of an attribute's value; protobuf itself gives up a little further down
MAX_SOURCE_CHARACTERS = 4096  # of a resource or a scope, which is kept with each of its spans
TOO_DEEP = "[nested too deeply]"


class BadSpan(ValueError):
    """Rejects one span or log record, and not its batch."""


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

    def event(self, name: str) -> dict[str, Any]:
        """The attributes of the last one."""
        for event in reversed(self.events):
            if event["name"] == name:
                return event["attributes"]
        return {}


@dataclass(slots=True)
class WireLog:
    trace_id: str
    span_id: str
    event_name: str
    time_ns: int
    body: Any
    attributes: dict[str, Any]


@dataclass(slots=True)
class Batch:
    spans: list[WireSpan] = field(default_factory=list)
    logs: list[WireLog] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    events_and_links: int = 0

    def make_room(self, count: int) -> None:
        if len(self.spans) + len(self.logs) + len(self.rejections) + count > MAX_SPANS:
            raise TooLarge(f"A request may hold {MAX_SPANS:,} spans or log records. Send smaller batches.")

    def keep(self, kind: str, items: Sequence[Any], attributes: dict[str, Any]) -> Sequence[Any]:
        """A span's events or links, before they are decoded. Of too many the middle goes: an exception comes last."""
        if len(items) > MAX_EVENTS:
            attributes[f"otel.dropped_{kind}_count"] = len(items) - MAX_EVENTS
            items = [*items[: MAX_EVENTS // 2], *items[-MAX_EVENTS // 2 :]]
        self.events_and_links += len(items)
        if self.events_and_links > MAX_EVENTS_IN_A_REQUEST:
            raise TooLarge(f"A request may hold {MAX_EVENTS_IN_A_REQUEST:,} events and links. Send smaller batches.")
        return items


def text_in(attributes: dict[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if (value := attributes.get(name)) and isinstance(value, str):
            return value
    return ""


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
