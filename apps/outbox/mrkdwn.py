"""Markdown in Slack's own format. Every mention begins with `<`, and the only `<` that is sent opens a web link."""

import html
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from apps.outbox import markdown

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

MAX_POST_LENGTH = 3900  # Slack advises 4,000
MAX_SECTION_LENGTH = 3000  # Slack's limit in a post with buttons; the text goes on in the next section
MAX_LINK_LENGTH = 3000
FENCE = "```"

_MARKS = {"strong": "*", "em": "_", "s": "~"}
_STYLED = [re.compile(rf"(?<![^\W_])[{mark}](?=\S)[^{mark}\n]+(?<=\S)[{mark}](?![^\W_])") for mark in "*_~`"]
_RESERVED = 2 * len(f"{FENCE}\n") + 2 * len(_STYLED)  # for the marks around a piece of a line
_LINK = re.compile(r"<[^<>]*>")
_UNBREAKABLE = re.compile(r"[*_~]{0,3}<[^<>]*>[*_~]{0,3}|(?:&\w+;|[^\s<]){1,200}\s?|.", re.DOTALL)


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def link(url: str, label: str) -> str:
    """`label` is escaped already."""
    if not re.fullmatch(r"(?i)(https?://|mailto:)[^\s|]+", url) or len(escape(url) + label) > MAX_LINK_LENGTH:
        return f"{label} ({escape(url)})" if url else label
    return f"<{escape(url)}|{' '.join(label.split())}>" if label.strip() else f"<{escape(url)}>"


def from_markdown(text: str) -> str:
    from markdown_it.tree import SyntaxTreeNode

    return _blocks(SyntaxTreeNode(markdown.parser().parse(text)))


def split(text: str, limit: int = MAX_POST_LENGTH) -> list[str]:
    """Posts that Slack takes whole: cut between lines where possible, and never inside a link or an entity."""
    posts, post, in_code = [], "", False
    for line in _lines(text, limit - _RESERVED):
        fence = line.strip() == FENCE
        # Room is kept for a closing fence.
        if len(post) + len(line) > limit - len(f"\n{FENCE}") and not (fence and in_code):
            posts.append(f"{post.rstrip()}\n{FENCE}" if in_code else post)
            post = f"{FENCE}\n" if in_code else ""
        post += line
        in_code ^= fence
    whole = (post.removesuffix(f"{FENCE}\n{FENCE}").strip("\n") for post in [*posts, post])
    return [post for post in whole if post.strip()]


def _lines(text: str, room: int) -> Iterator[str]:
    in_code = False
    for line in text.splitlines(keepends=True):
        in_code ^= line.strip() == FENCE
        if len(line) <= room:
            yield line
        else:
            yield from _pieces(line, [] if in_code else _styled_spans(line), room)


def _styled_spans(line: str) -> list[tuple[int, int]]:
    """Where each pair of marks begins and ends, outermost first."""
    without_links = _LINK.sub(lambda link: "." * len(link[0]), line)
    return sorted(match.span() for pattern in _STYLED for match in pattern.finditer(without_links))


def _pieces(line: str, spans: list[tuple[int, int]], room: int) -> Iterator[str]:
    """A style that crosses a cut is closed before it, and opened again after it."""
    piece, marks = "", ""
    for word in _UNBREAKABLE.finditer(line):
        if len(piece) + len(word[0]) > room:
            crossing = "".join(line[start] for start, end in spans if start < word.start() < end)
            yield _between(marks, piece, crossing[::-1])
            piece, marks = "", crossing
        piece += word[0]
    yield _between(marks, piece, "")


def _between(opening: str, text: str, closing: str) -> str:
    """Slack ignores a mark with a space on its inner side."""
    if not text.strip():
        return text
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    return f"{text[:start]}{opening}{text[start:end]}{closing}{text[end:]}"


def _blocks(parent: "Node", between: str = "\n\n") -> str:
    return between.join(map(_block, parent.children))


def _block(node: "Node") -> str:
    match node.type:
        case "heading":
            title = _inline(node, marks=False)
            return f"*{title}*" if title else ""
        case "fence" | "code_block":
            return _code(escape(node.content))
        case "blockquote":
            return "\n".join(f"> {line}" for line in _blocks(node).split("\n"))
        case "bullet_list":
            return "\n".join(_item("•", item) for item in node.children)
        case "ordered_list":
            first = int(node.attrs.get("start", 1))
            return "\n".join(_item(f"{number}.", item) for number, item in enumerate(node.children, first))
        case "table":
            return _table(node)
        case "hr":
            return "———"
    return _inline(node)


def _item(bullet: str, item: "Node") -> str:
    body = _blocks(item, "\n").replace("\n", "\n    ")
    return f"{bullet} {body}".rstrip()


def _table(table: "Node") -> str:
    """Slack has no tables, so the columns are lined up in a block of code."""
    rows = [[_inline(cell, marks=False) for cell in row.children] for part in table.children for row in part.children]
    widths = [min(max(map(_width, column)), 40) for column in zip(*rows, strict=True)]
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return _code("\n".join("  ".join(row).rstrip() for row in padded))


def _width(cell: str) -> int:
    return len(html.unescape(re.sub(r"<[^|>]*\||[<>]", "", cell)))


def _code(text: str) -> str:
    inner = text.rstrip("\n").replace(FENCE, "`\u200b`\u200b`")  # or it would end the block
    return f"{FENCE}\n{inner}\n{FENCE}"


def _inline(node: "Node", *, marks: bool = True, in_link: bool = False) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type == "text":
        return escape(node.content)
    if node.type == "code_inline":
        return f"`{escape(node.content)}`" if marks else escape(node.content)
    is_link = node.type == "link"
    inner = "".join(_inline(child, marks=marks and not is_link, in_link=in_link or is_link) for child in node.children)
    if is_link and not in_link:
        return link(str(node.attrs["href"]), inner)
    mark = _MARKS.get(node.type, "") if marks else ""
    return "\n".join(_between(mark, line, mark) for line in inner.split("\n"))  # in Slack, a style ends with its line
