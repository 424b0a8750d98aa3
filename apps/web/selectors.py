"""Narrowing a page with CSS selectors, and proposing some."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from apps.core.text import clip
from apps.web import readable
from apps.web.content import Part

MAX_LENGTH = 500

_PROPOSED = 25
_CANDIDATES = "main, article, table, section, footer, aside, div[id], ul[id]"
_PLAIN_NAME = re.compile(r"[A-Za-z][\w-]{0,40}", re.ASCII)


def is_valid(selector: str) -> bool:
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        return False
    return True


def remove(tree: LexborHTMLParser, selectors: Iterable[str]) -> None:
    for selector in selectors:
        for element in find(tree, selector):
            if element.tag != "html":
                element.decompose()


def find(tree: LexborHTMLParser, selector: str) -> list[LexborNode]:
    """Each match once, and none that lies inside another."""
    matches = {element.mem_id: element for element in tree.css(selector)}
    return [element for element in matches.values() if not _is_inside(element, matches)]


def _is_inside(element: LexborNode, others: dict[int, LexborNode]) -> bool:
    parent = element.parent
    while parent and parent.mem_id not in others:
        parent = parent.parent
    return parent is not None


def propose(tree: LexborHTMLParser) -> list[Part]:
    """Parts that have text, for someone who does not write selectors."""
    parts: dict[str, Part] = {}
    for element in tree.css(_CANDIDATES)[: _PROPOSED * 4]:
        selector = _selector_for(tree, element)
        words = readable.read(tree, [element]).text.split() if selector else []
        if words:
            parts.setdefault(" ".join(words), Part(selector, clip(" ".join(words[:12]), 60), len(words)))
    return list(parts.values())[:_PROPOSED]


def _selector_for(tree: LexborHTMLParser, element: LexborNode) -> str:
    """One that matches this element alone, by a name where it has one."""
    tag, name = element.tag or "", element.id or ""
    classes = filter(_PLAIN_NAME.fullmatch, (element.attributes.get("class") or "").split())
    candidates = [f"#{name}"] if _PLAIN_NAME.fullmatch(name) else []
    candidates += [tag, *(f"{tag}.{name}" for name in classes), f"{tag}:nth-of-type({_place(element)})"]
    return next((selector for selector in candidates if len(tree.css(selector)) == 1), "")


def _place(element: LexborNode) -> int:
    place, sibling = 1, element.prev
    while sibling:
        place += sibling.tag == element.tag
        sibling = sibling.prev
    return place
