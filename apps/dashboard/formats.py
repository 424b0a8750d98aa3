"""Numbers, times and text as the pages show them."""

import json
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core import clock

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

NOTHING = "–"
_MARKDOWN_TAGS = "a blockquote br code em h3 h4 h5 h6 hr li ol p pre s strong table tbody td th thead tr ul"


def relative(moment: datetime) -> str:
    """Never finer than a minute, so that a live region that shows it seldom changes. `moment` is in the page's zone."""
    now = clock.now()
    seconds = (now - moment).total_seconds()
    minutes = int(abs(seconds) // 60)
    if minutes < 1:
        return _("just now") if seconds > -1 else _("in under a minute")
    if minutes >= 14 * 24 * 60:
        return f"{moment.day} {moment:%b}" + (f" {moment.year}" if moment.year != now.year else "")
    if minutes >= 24 * 60:
        days = max(1, abs((now.astimezone(moment.tzinfo).date() - moment.date()).days))
        length = ngettext("{count:,} day", "{count:,} days", days).format(count=days)
    else:
        length = f"{minutes} min" if minutes < 60 else f"{minutes // 60} h"
    return (_("{length} ago") if seconds > 0 else _("in {length}")).format(length=length)


def exact(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M:%S %Z}"


def duration(length: timedelta | float | None) -> str:
    """A timedelta, or seconds."""
    if not isinstance(length, timedelta | int | float):
        return NOTHING
    seconds = max(0, length.total_seconds() if isinstance(length, timedelta) else length)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    whole = round(seconds)
    for size, unit, small_size, small_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // small_size
            return f"{whole // size} {unit}" + (f" {rest} {small_unit}" if rest else "")
    return f"{whole} s"


def tokens(count: float | Decimal | None) -> str:
    if not isinstance(count, int | float | Decimal):
        return NOTHING
    for size, unit in ((10**9, "B"), (10**6, "M")):
        if count >= size * 0.99995:
            return f"{count / size:,.1f}{unit}"
    return f"{count / 1000:.1f}k" if count >= 10_000 else f"{count:,.0f}"


def percent(share: float | Decimal | None) -> str:
    """Of a share from 0 to 1. Only none is 0%, and only all is 100%."""
    if not isinstance(share, int | float | Decimal):
        return NOTHING
    if 0 < share < 0.01:
        return "<1%"
    return "99%" if 0.99 < share < 1 else f"{share:,.0%}"


def payload(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str)


def markdown(text: str) -> str:
    """Safe HTML. HTML in the text stays text, and an image becomes a link, so that reading a page fetches nothing."""
    import nh3

    parser = _parser()
    parsed = parser.parse(text)
    for token in parsed:
        if token.type in ("heading_open", "heading_close"):  # below the page's own h1 and h2
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
    return nh3.clean(
        parser.renderer.render(parsed, parser.options, {}),
        tags=set(_MARKDOWN_TAGS.split()),
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
