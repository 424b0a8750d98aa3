"""Components of the trace page."""

import re
from typing import Any

from django import template

from apps.core.text import storable
from apps.dashboard import formats
from apps.dashboard.explorer import labels
from apps.privacy import personal_data

MAX_FIELDS = 30
SHORT_FIELD = 80
_MARKS = re.compile(r"^#+ |\*\*|`", re.MULTILINE)

register = template.Library()
register.filter("span_title", labels.title)
register.filter("subject", labels.subject)
register.filter("storable", storable)
register.filter("masked", personal_data.redact)


@register.inclusion_tag("dashboard/trace/value.html")
def value(content: Any, download: str = "", limit: int = 20_000) -> dict[str, Any]:
    """An object shows as its fields, so that text inside it reads with its line breaks and without escapes."""
    if isinstance(content, dict) and 0 < len(content) <= MAX_FIELDS:
        fields = [(storable(name), formats.payload(item)) for name, item in content.items()]
        if sum(len(name) + len(text) for name, text in fields) <= limit:
            return {
                "fields": [(name, storable(text), len(text) > SHORT_FIELD or "\n" in text) for name, text in fields]
            }
    return {"content": content, "download": download, "limit": limit}


@register.inclusion_tag("dashboard/trace/prose.html")
def prose(text: str, download: str, limit: int = 20_000, *, markdown: bool = True) -> dict[str, Any]:
    shown = storable(text[:limit])
    return {"text": shown, "size": len(text), "limit": limit, "download": download, "as_markdown": markdown}


@register.filter
def plain(markdown: str) -> str:
    """The beginning of an answer for one line of a list, without the marks of headings and emphasis."""
    return _MARKS.sub("", markdown)


@register.filter
def seconds(milliseconds: float) -> float:
    return milliseconds / 1000


@register.simple_tag
def download_url(base: str, span_id: str, part: str) -> str:
    return f"{base}spans/{span_id}/download/{part}/"


@register.filter
def split_last(messages: list[Any]) -> tuple[list[Any], list[Any]]:
    """Parts what a model had seen before from what is new in this call: all that follows its last reply."""
    start = max((at + 1 for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    return messages[:start], messages[start:]
