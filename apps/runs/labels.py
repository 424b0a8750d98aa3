"""What kind of text a run has been given, and where that came from."""

from enum import StrEnum


class Label(StrEnum):
    CONFIDENTIAL = "confidential"
    UNTRUSTED = "untrusted"


class SourceKind(StrEnum):
    PAGE = "page"
    SEARCH = "search"
    WEBHOOK = "webhook"
    TOOL = "tool"
    NAMESPACE = "namespace"
    COLLECTION = "collection"
