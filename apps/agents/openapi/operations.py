"""What a document says of one operation, as far as it takes to offer it and to call it."""

from dataclasses import dataclass, field
from typing import Any

FORM = "application/x-www-form-urlencoded"
BODY = "body"  # the field that holds a body whose own fields cannot stand beside the parameters


class DocumentFailure(Exception):
    """The reason is safe to show."""


@dataclass
class Operation:
    name: str
    method: str
    path: str
    summary: str = ""
    description: str = ""
    problem: str = ""  # why it cannot be called
    server: str = "/"  # may be relative to the document's address
    parameters: list[dict[str, Any]] = field(default_factory=list)  # each: name, place, style and explode
    media_type: str = ""  # of its body, if it has one
    body_is_required: bool = False
    body_fields: list[str] | None = None  # None where the field BODY holds the whole of it
    schema: dict[str, Any] | None = None  # of the input; only for the operations that were asked for

    @property
    def only_reads(self) -> bool:
        return self.method in ("GET", "HEAD")
