"""HTML as the text that a visitor reads: one line for each block, and one for each table row."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from apps.web import consent, icons, outline
from apps.web.content import PageUnreadable
from apps.web.icons import Attributes
from apps.web.outline import Block
from apps.web.tables import Cell, Grid, Row

# The parser's time grows with the square of the depth.
MAX_DEPTH = 10_000
# A longer row is a page laid out with a table, not a row of data.
MAX_ROW_CHARACTERS = 2000
STRUCK_ATTRIBUTE = "data-fleetdash-struck"

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_UNREAD = re.compile("script|style|noscript|template|iframe|object|canvas|audio|video|datalist|title|-comment")
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|center|dd|details|dialog|div|dl|dt|fieldset|figcaption|figure|footer"
    "|form|h[1-6]|header|hr|legend|li|main|menu|nav|ol|option|p|pre|section|summary|table|td|th|tr|ul"
)
# "<div/>" opens an element, as HTML has no self-closing ones. Inside SVG, "<path/>" does not.
_NESTING_TAG = re.compile(
    r"<(/?)(?:(?:div|span)/|(?!(?:area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|source|t[dhr]|wbr)\b)"
    r"[a-z][^<>]*(?<!/))>",
    re.I,
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_MENU_NAME = re.compile(r"(?<![\w-])(nav|navigation|navbar|navheader|navfooter|breadcrumbs?)(?![\w-])", re.I)
_STRUCK_CLASS = re.compile(
    r"(?<!\S)[\w-]*(line-?through|strike-?(through|out)|(old|was|compare-at)[-_]*price|price[-_]+(old|was))(?!\S)"
    r"|(?<!\S)(strike|struck)(?!\S)",
    re.I,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\ufeff"))


@dataclass(frozen=True)
class Readable:
    title: str
    blocks: list[Block]
    is_consent_wall: bool

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)


def parse(html: str) -> LexborHTMLParser:
    if max(accumulate(-1 if closes else 1 for closes in _NESTING_TAG.findall(html)), default=0) > MAX_DEPTH:
        raise PageUnreadable("too deeply nested to read")
    try:
        tree = LexborHTMLParser(html)
    except SelectolaxError:  # every text is HTML, so it can only have run out of memory
        raise MemoryError from None
    _mark_struck(tree)
    return tree


def read(tree: LexborHTMLParser, parts: Iterable[LexborNode] | None = None, *, legacy: bool = False) -> Readable:
    """The whole page, or these parts of it. `legacy` leaves out icons, styles and merged cells, as format 1 did."""
    title_element = tree.css_first("title:not(svg title)")
    title = tidy(title_element.text()) if title_element else ""
    reader = _Reader(legacy)
    reader.read(parts or filter(None, [tree.body]))
    content = [block for block in reader.blocks if not block.is_menu]
    lines = [block.text for block in content]
    wall = consent.is_wall(title, lines, banner=" ".join(reader.banners), accept_button=reader.saw_accept_button)
    blocks = content or reader.blocks  # a page of nothing but links is an index, and they are its content
    return Readable(title or next((block.text for block in blocks if block.heading_level), ""), blocks, wall)


def lines_with_levels(html: str) -> list[tuple[str, int]]:
    """Each line's text, with its level if it is a heading."""
    return [(block.text, block.heading_level) for block in read(parse(html)).blocks]


def tidy(text: str) -> str:
    return " ".join(text.translate(_INVISIBLE).split())


def is_hidden(tag: str, attributes: Attributes) -> bool:
    if attributes.get("hidden", "until-found") != "until-found" or (tag == "dialog" and "open" not in attributes):
        return True
    return "style" in attributes and bool(_HIDING_STYLE.search(attributes["style"] or ""))


def _mark_struck(tree: LexborHTMLParser) -> None:
    """Applies the page's own stylesheets as far as they strike text out."""
    for style in tree.css("style"):
        rules = [rule for rule in style.text().split("}") if "line-through" in rule and "{" in rule]
        for rule in rules:
            with suppress(SelectolaxError):
                for element in tree.css(rule.split("{")[-2]):
                    element.attrs[STRUCK_ATTRIBUTE] = ""


def _is_struck(attributes: Attributes) -> bool:
    if STRUCK_ATTRIBUTE in attributes or "line-through" in (attributes.get("style") or ""):
        return True
    return _is_named(_STRUCK_CLASS, attributes.get("class") or "")


@lru_cache(maxsize=4096)  # a page repeats a few classes many times
def _is_named(pattern: re.Pattern[str], names: str) -> bool:
    return bool(pattern.search(names))


class _Context(NamedTuple):
    """What the enclosing elements say about the text inside them."""

    element: str = ""
    heading_level: int = 0
    in_menu: bool = False
    in_main: bool = False
    in_chrome: bool = False
    in_link: bool = False
    in_label: bool = False
    in_item: bool = False
    preformatted: bool = False
    struck: bool = False


class _Reader:
    """Walks the tree with a stack of its own, since pages nest deeper than Python recurses."""

    def __init__(self, legacy: bool) -> None:
        self.legacy = legacy
        self.blocks: list[Block] = []
        self.banners: list[str] = []
        self.saw_accept_button = False
        self._line: list[str] = []
        self._words_outside_links = 0
        self._rows: list[Row] = []
        self._grids = [Grid()]
        self._pictures: dict[object, str] = {}  # a page repeats a few icons many times
        self._steps: list[Callable[[], object]] = []

    def read(self, parts: Iterable[LexborNode]) -> None:
        for part in parts:
            if part.tag in ("html", "body"):
                self._queue_children(part, _Context())
            else:
                self._enter(part, _Context())
            while self._steps:
                self._steps.pop()()
            self._end_line(_Context())
        self._arrange(0, "body")

    def _queue_children(self, element: LexborNode, context: _Context) -> None:
        child = element.last_child
        while child is not None:
            self._steps.append(partial(self._add_text if child.is_text_node else self._enter, child, context))
            child = child.prev

    def _add_text(self, node: LexborNode, context: _Context) -> None:
        text = node.text_content or ""
        if not (context.in_link or context.in_label or text.isspace()):
            self._words_outside_links += len(re.findall(r"\w+", text))
        *whole_lines, rest = text.split("\n") if context.preformatted else [text]
        for line in whole_lines:
            self._line.append(line)
            self._end_line(context)
        self._line.append(rest)

    def _enter(self, element: LexborNode, outer: _Context) -> None:
        tag = element.tag or ""
        if not element.is_element_node or _UNREAD.fullmatch(tag) or is_hidden(tag, attributes := element.attributes):
            return
        names = " ".join(filter(None, map(attributes.get, ("id", "class", "role", "aria-label"))))
        is_block = bool(_BLOCK.fullmatch(tag))
        if (names or tag == "dialog") and is_block and consent.is_banner(element, names):
            self.banners.append(tidy(element.text(separator=" ")))
            return
        if tag in ("img", "svg"):
            self._add_picture(element, attributes, outer)
            return
        if tag in ("a", "button", "input") and not self.saw_accept_button:
            self.saw_accept_button = consent.is_accept_control(element)
        is_struck = not (self.legacy or outer.struck) and _is_struck(attributes)
        inner = self._context(tag, names, outer, is_block=is_block, is_struck=is_struck)
        if is_block:
            self._open_block(tag, attributes, outer, inner)
        else:
            self._open_inline(tag, is_struck=is_struck)
        if not (self.legacy or inner.in_link):
            self._add_drawn_mark(element, tag, attributes)
        self._queue_children(element, inner)

    def _context(self, tag: str, names: str, outer: _Context, *, is_block: bool, is_struck: bool) -> _Context:
        is_main = tag in ("main", "article")
        is_menu = tag == "nav" or _is_named(_MENU_NAME, names)
        is_chrome = tag in ("header", "footer") and not outer.in_main
        return _Context(
            element=f"{tag}.{names}" if is_block else outer.element,
            heading_level=_HEADINGS.get(tag, outer.heading_level),
            in_menu=(outer.in_menu or is_menu) and not is_main,
            in_main=outer.in_main or is_main or tag == "section",
            in_chrome=(outer.in_chrome or is_chrome) and not is_main,
            in_link=outer.in_link or tag in ("a", "button"),
            in_label=outer.in_label or (tag == "label" and not outer.in_menu),
            in_item=outer.in_item or tag in ("li", "dd"),
            preformatted=outer.preformatted or tag == "pre",
            struck=outer.struck or (is_struck and is_block),
        )

    def _add_picture(self, element: LexborNode, attributes: Attributes, context: _Context) -> None:
        in_cell = bool(self._rows)
        if self.legacy or context.in_link:  # in a link, an icon is a control such as "close"
            if in_cell:
                self._line.append(f" {attributes.get('alt') or attributes.get('aria-label') or ''} ")
            return
        key = (element.html, in_cell, context.in_item)
        if key not in self._pictures:
            self._pictures[key] = icons.of_picture(element, attributes, in_cell=in_cell, in_item=context.in_item)
        if said := self._pictures[key]:
            self._line.append(f" {said} ")

    def _add_drawn_mark(self, element: LexborNode, tag: str, attributes: Attributes) -> None:
        mark = ""
        if tag == "input" and attributes.get("type") == "checkbox" and "disabled" in attributes:
            mark = icons.TICK if "checked" in attributes else icons.CROSS
        elif tag in ("li", "td") or (tag in ("i", "span", "div") and element.first_child is None):
            mark = icons.of_class(tag, attributes.get("class") or "")
            if not mark and self._rows and element.first_child is None:
                mark = attributes.get("aria-label") or attributes.get("title") or ""
        if mark:
            self._line.append(f" {mark} ")

    def _open_block(self, tag: str, attributes: Attributes, outer: _Context, inner: _Context) -> None:
        self._end_line(outer)
        if tag == "tr":
            if self._rows:
                self._rows[-1].holds_table = True
            self._rows.append(Row())
            self._steps.append(self._end_row)
        else:
            self._steps.append(partial(self._arrange, len(self.blocks), tag))
        if tag == "table":
            self._grids.append(Grid())
            self._steps.append(self._grids.pop)
        elif tag in ("td", "th") and self._rows:
            self._rows[-1].cells.append(Cell.of(len(self.blocks), {} if self.legacy else attributes))
        self._steps.append(partial(self._end_line, inner))

    def _open_inline(self, tag: str, *, is_struck: bool) -> None:
        if is_struck or tag in ("del", "s", "strike"):  # an old price must not read as the current one
            self._line.append(" ~~")
            self._steps.append(partial(self._line.append, "~~ "))
        elif tag == "sup" and self._line and self._line[-1][-1:].isdigit():  # 49<sup>99</sup> is not 4999
            self._line.append("^")
        elif tag == "button":
            self._line.append(" ")
            self._steps.append(partial(self._line.append, " "))

    def _end_line(self, context: _Context) -> None:
        if self._line and (text := tidy("".join(self._line))):
            # Sentences, headlines and prices are content, even where a site puts them inside its menu.
            is_content = self._words_outside_links >= 4 or context.heading_level == 1 or consent.PRICE.search(text)
            block = Block(
                f"~~{text}~~" if context.struck else text,
                context.heading_level,
                context.element,
                is_menu=context.in_menu and not is_content,
                is_marks=bool(icons.ONLY_MARKS.fullmatch(text)),
                is_chrome=context.in_chrome,
                prose_words=self._words_outside_links,
            )
            self.blocks.append(block)
        self._line.clear()
        self._words_outside_links = 0

    def _arrange(self, first_block: int, tag: str) -> None:
        if self.legacy or len(self.blocks) - first_block < 2:
            return
        blocks = outline.with_marks_joined(self.blocks[first_block:])
        self.blocks[first_block:] = blocks
        if len(blocks) > 1:
            outline.arrange(blocks, tag)

    def _end_row(self) -> None:
        row = self._rows.pop()
        starts = [cell.first_block for cell in row.cells]
        if row.holds_table or not starts:
            return
        inside = self.blocks[starts[0] :]
        if sum(len(block.text) for block in inside) > MAX_ROW_CHARACTERS:
            return
        bounds = pairwise([*starts, len(self.blocks)])
        texts = [" ".join(block.text for block in self.blocks[start:end]) for start, end in bounds]
        columns = self._grids[-1].lay_out(row.cells, texts)
        if inside and len(columns) > 1:
            line = Block(
                tidy(" | ".join(columns)),
                element="tr",
                is_menu=all(block.is_menu for block in inside),
                is_chrome=inside[0].is_chrome,
                prose_words=sum(block.prose_words for block in inside),
            )
            self.blocks[starts[0] :] = [line]
