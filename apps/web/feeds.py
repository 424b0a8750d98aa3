"""RSS and Atom as text: each entry is a line that names it, with its title, date and body beneath."""

import io
import re
from typing import Any

from apps.web import readable
from apps.web.content import PageUnreadable
from apps.web.outline import Block

_ROOT = re.compile(r"\s*(?:(?:<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*+<(rss|feed|rdf:RDF|atom:feed)[\s>]", re.S)
_HEADERS = {"content-type": "application/xml; charset=utf-8"}


def is_feed(text: str) -> bool:
    return bool(_ROOT.match(text[:4096]))


def read(xml: str) -> tuple[str, list[Block]]:
    """The feed's title, and its lines. Dates of building and updating are left out: many change at each request."""
    import feedparser

    # As a stream, since feedparser takes a string for an address to fetch or a file to open.
    stream = io.BytesIO(xml.strip().encode())
    feed = feedparser.parse(stream, response_headers=_HEADERS, sanitize_html=False, resolve_relative_uris=False)
    if feed.bozo and not re.search(r"</(rss|feed|rdf:RDF|atom:feed)\s*>", xml):
        raise PageUnreadable("the feed is cut short")
    title = " ".join(_lines(feed.feed.get("title_detail")))
    blocks = [Block(f"Feed: {title}".strip(), heading_level=1)]
    for entry in feed.entries:
        blocks += _entry(entry)
    return title, blocks


def _entry(entry: Any) -> list[Block]:
    title = " ".join(_lines(entry.get("title_detail")))
    link, published = entry.get("link", ""), entry.get("published", "")
    body = _lines(entry.content[0] if entry.get("content") else entry.get("summary_detail"))
    name = entry.get("id") or link or title or published
    heading = Block(readable.tidy(f"Entry: {name}"), heading_level=2)
    about = [readable.tidy(line) for line in (title, link, published) if line.strip() and line != name]
    return [heading, *(Block(line, parent=heading) for line in [*about, *body])]


def _lines(detail: Any) -> list[str]:
    if not detail:
        return []
    if "html" in detail.get("type", ""):
        return [text for text, _ in readable.lines_with_levels(detail["value"])]
    return [line for line in map(readable.tidy, detail["value"].splitlines()) if line]
