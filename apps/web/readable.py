"""HTML as the text that a visitor reads: one line for each block, and one for each table row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise

from selectolax.lexbor import LexborHTMLParser, LexborNode

from apps.web import consent

# The parser's time grows with the square of the depth.
MAX_DEPTH = 10_000
# A longer row is a page laid out with a table, not a row of data.
MAX_ROW_CHARACTERS = 2000

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_UNREAD = re.compile("script|style|noscript|template|iframe|object|canvas|audio|video|datalist|title|-comment")
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|center|dd|details|dialog|div|dl|dt|fieldset|figcaption|figure|footer"
    "|form|h[1-6]|header|hr|legend|li|main|menu|nav|ol|option|p|pre|section|summary|table|td|th|tr|ul"
)
_NESTING_TAG = re.compile(
    r"<(/?)(?!(?:area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|source|t[dhr]|wbr)\b)[a-z][^<>]*(?<!/)>", re.I
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_MENU_NAME = re.compile(r"(?<![\w-])(nav|navigation|navbar|navheader|navfooter|breadcrumbs?)(?![\w-])", re.I)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\ufeff"))


class TooDeep(ValueError):
    pass


@dataclass(frozen=True)
class Block:
    text: str
    heading_level: int = 0
    is_menu: bool = False


@dataclass(frozen=True)
class Readable:
    title: str
    blocks: list[Block]
    is_consent_wall: bool

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)


def read_html(html: str) -> Readable:
    if max(accumulate(-1 if closes else 1 for closes in _NESTING_TAG.findall(html)), default=0) > MAX_DEPTH:
        raise TooDeep
    tree = LexborHTMLParser(html)
    title_element = tree.css_first("title:not(svg title)")
    title = _tidy(title_element.text()) if title_element else ""
    reader = _Reader()
    if tree.body:
        reader.read(tree.body)
    content = [block for block in reader.blocks if not block.is_menu]
    lines = [block.text for block in content]
    wall = consent.is_wall(title, lines, banner=" ".join(reader.banners), accept_button=reader.saw_accept_button)
    blocks = content or reader.blocks  # a page of nothing but links is an index, and they are its content
    return Readable(title or next((block.text for block in blocks if block.heading_level), ""), blocks, wall)


def _tidy(text: str) -> str:
    return " ".join(text.translate(_INVISIBLE).split())


def _is_hidden(tag: str, attributes: dict[str, str | None]) -> bool:
    if attributes.get("hidden", "until-found") != "until-found" or (tag == "dialog" and "open" not in attributes):
        return True
    return bool(_HIDING_STYLE.search(attributes.get("style") or ""))


@dataclass
class _Row:
    cell_starts: list[int] = field(default_factory=list)
    holds_table: bool = False


@dataclass(frozen=True)
class _Context:
    """What the enclosing elements say about the text inside them."""

    heading_level: int = 0
    in_menu: bool = False
    in_link: bool = False
    preformatted: bool = False


class _Reader:
    """Walks the tree with a stack of its own, since pages nest deeper than Python recurses."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.banners: list[str] = []
        self.saw_accept_button = False
        self._line: list[str] = []
        self._words_outside_links = 0
        self._rows: list[_Row] = []
        self._steps: list[Callable[[], object]] = []

    def read(self, body: LexborNode) -> None:
        self._queue_children(body, _Context())
        while self._steps:
            self._steps.pop()()
        self._end_line(_Context())

    def _queue_children(self, element: LexborNode, context: _Context) -> None:
        child = element.last_child
        while child is not None:
            self._steps.append(partial(self._add_text if child.is_text_node else self._enter, child, context))
            child = child.prev

    def _add_text(self, node: LexborNode, context: _Context) -> None:
        text = node.text_content or ""
        if context.in_menu and not context.in_link:
            self._words_outside_links += len(re.findall(r"\w+", text))
        *whole_lines, rest = text.split("\n") if context.preformatted else [text]
        for line in whole_lines:
            self._line.append(line)
            self._end_line(context)
        self._line.append(rest)

    def _enter(self, element: LexborNode, outer: _Context) -> None:
        tag = element.tag or ""
        if not element.is_element_node or _UNREAD.fullmatch(tag) or _is_hidden(tag, attributes := element.attributes):
            return
        names = " ".join(filter(None, map(attributes.get, ("id", "class", "role", "aria-label"))))
        if (names or tag == "dialog") and _BLOCK.fullmatch(tag) and consent.is_banner(element, names):
            self.banners.append(_tidy(element.text(separator=" ")))
            return
        if tag in ("img", "svg"):
            if self._rows:  # comparison tables say yes and no with icons
                self._line.append(f" {attributes.get('alt') or attributes.get('aria-label') or ''} ")
            return
        if tag in ("a", "button", "input") and not self.saw_accept_button:
            self.saw_accept_button = consent.is_accept_control(element)
        is_menu = tag == "nav" or bool(_MENU_NAME.search(names))
        inner = _Context(
            heading_level=_HEADINGS.get(tag, outer.heading_level),
            in_menu=(outer.in_menu or is_menu) and tag not in ("main", "article"),
            in_link=outer.in_link or tag in ("a", "button"),
            preformatted=outer.preformatted or tag == "pre",
        )
        if _BLOCK.fullmatch(tag):
            self._open_block(tag, outer, inner)
        else:
            self._open_inline(tag)
        self._queue_children(element, inner)

    def _open_block(self, tag: str, outer: _Context, inner: _Context) -> None:
        self._end_line(outer)
        if tag == "tr":
            if self._rows:
                self._rows[-1].holds_table = True
            self._rows.append(_Row())
            self._steps.append(self._end_row)
        elif tag in ("td", "th") and self._rows:
            self._rows[-1].cell_starts.append(len(self.blocks))
        self._steps.append(partial(self._end_line, inner))

    def _open_inline(self, tag: str) -> None:
        if tag in ("del", "s", "strike"):  # an old price must not read as the current one
            self._line.append(" ~~")
            self._steps.append(partial(self._line.append, "~~ "))
        elif tag == "sup" and self._line and self._line[-1][-1:].isdigit():  # 49<sup>99</sup> is not 4999
            self._line.append("^")
        elif tag == "button":
            self._line.append(" ")
            self._steps.append(partial(self._line.append, " "))

    def _end_line(self, context: _Context) -> None:
        if self._line and (text := _tidy("".join(self._line))):
            # Sentences, headlines and prices are content, even where a site puts them inside its menu.
            is_content = self._words_outside_links >= 4 or context.heading_level == 1 or consent.PRICE.search(text)
            self.blocks.append(Block(text, context.heading_level, is_menu=context.in_menu and not is_content))
        self._line.clear()
        self._words_outside_links = 0

    def _end_row(self) -> None:
        row = self._rows.pop()
        if row.holds_table or len(row.cell_starts) < 2:
            return
        inside = self.blocks[row.cell_starts[0] :]
        if not inside or sum(len(block.text) for block in inside) > MAX_ROW_CHARACTERS:
            return
        bounds = pairwise([*row.cell_starts, len(self.blocks)])
        cells = [" ".join(block.text for block in self.blocks[start:end]) for start, end in bounds]
        is_menu = all(block.is_menu for block in inside)
        self.blocks[row.cell_starts[0] :] = [Block(_tidy(" | ".join(cells)), is_menu=is_menu)]
