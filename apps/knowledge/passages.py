"""Cutting a document into passages."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from apps.core.text import clip

PASSAGE_CHARACTERS = 1200
MAX_HEADING_CHARACTERS = 200

_LINE_END_BETWEEN_WORDS = re.compile(r"(?<![-\u2010\xad])\n")


@dataclass(frozen=True)
class Paragraph:
    text: str
    heading_level: int = 0
    page: int | None = None
    table_header: str = ""  # if it is a row of a table


@dataclass(frozen=True)
class Excerpt:
    heading: str  # with the headings above it: "Billing > Refunds"
    page: int | None
    content: str


def split(paragraphs: Iterable[Paragraph]) -> Iterator[Excerpt]:
    """No passage crosses a heading or a page, and a paragraph is cut only when it is too long for one."""
    for heading, page, section in _sections(paragraphs):
        header, content = "", ""
        for paragraph in section:
            for piece in _pieces(paragraph.text):
                if content and len(content) + 1 + len(piece) > PASSAGE_CHARACTERS:
                    yield Excerpt(heading, page, header + content)
                    header, content = _repeated_header(paragraph), ""
                content = f"{content}\n{piece}" if content else piece
        yield Excerpt(heading, page, header + content)


def _repeated_header(paragraph: Paragraph) -> str:
    """What stands above a passage that begins inside a table."""
    return f"{clip(paragraph.table_header, PASSAGE_CHARACTERS)}\n" if paragraph.table_header else ""


def _sections(paragraphs: Iterable[Paragraph]) -> list[tuple[str, int | None, list[Paragraph]]]:
    sections: list[tuple[str, int | None, list[Paragraph]]] = []
    headings: dict[int, str] = {}
    for paragraph in paragraphs:
        if not paragraph.text.strip():
            continue
        level = paragraph.heading_level if len(paragraph.text) <= MAX_HEADING_CHARACTERS else 0
        if level:
            if sections and not sections[-1][2] and level > max(headings):
                sections.pop()  # a heading with no text of its own lives on in the path of the next
            headings = {above: text for above, text in headings.items() if above < level} | {level: paragraph.text}
        if level or not sections or sections[-1][1] != paragraph.page:
            sections.append((clip(" > ".join(headings.values()), 2 * MAX_HEADING_CHARACTERS), paragraph.page, []))
        if not level:
            sections[-1][2].append(paragraph)
    return sections


def _pieces(text: str) -> Iterator[str]:
    if len(text) <= PASSAGE_CHARACTERS:
        yield text
        return
    for line in _LINE_END_BETWEEN_WORDS.split(text):
        if len(line) <= PASSAGE_CHARACTERS:
            yield line
        else:
            yield from textwrap.wrap(line, PASSAGE_CHARACTERS, break_on_hyphens=False, replace_whitespace=False)
