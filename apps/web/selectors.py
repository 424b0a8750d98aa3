"""Narrowing a page with CSS selectors, and proposing some."""

import json
import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from apps.core.text import clip
from apps.web import consent, readable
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
    """Parts that say something, for someone who does not write selectors."""
    parts: dict[str, Part] = {}
    for element in tree.css(_CANDIDATES)[: _PROPOSED * 4]:
        selector = _selector_for(tree, element)
        read = readable.read(tree, [element])
        if selector and any(block.prose_words for block in read.blocks):
            words = read.text.split()
            start = clip(" ".join(words[:14]), 80)
            has_prices = bool(consent.PRICE.search(read.text.replace("%", "")))
            parts.setdefault(read.text, Part(selector, start, len(words), has_prices))
    return list(parts.values())[:_PROPOSED]


def _selector_for(tree: LexborHTMLParser, element: LexborNode) -> str:
    """One that matches this element alone. Never by its place: after a new banner, that would be another element."""
    tag, name = element.tag or "", element.id or ""
    candidates = [f"#{name}"] if _PLAIN_NAME.fullmatch(name) else []
    candidates.append(tag)
    if heading := element.css_first("h1, h2, h3, caption, th"):
        words = heading.text(deep=False, separator="\n").strip().partition("\n")[0].strip()[:60]
        candidates.append(f"{tag}:has({heading.tag}:lexbor-contains({json.dumps(words, ensure_ascii=False)}))")
    classes = (element.attributes.get("class") or "").split()
    candidates += [f"{tag}.{name}" for name in classes if _PLAIN_NAME.fullmatch(name)]
    return next((each for each in candidates if is_valid(each) and find(tree, each) == [element]), "")
