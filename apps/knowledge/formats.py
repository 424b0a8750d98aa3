"""Reading each kind of file into paragraphs. A file that cannot be read raises `Invalid`, with the reason."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import TypeVar

from apps.core.errors import Invalid, TooLarge
from apps.core.text import storable
from apps.knowledge import markup, sheets
from apps.knowledge.passages import Paragraph
from apps.web import pdf, subprocesses
from apps.web.content import PageUnreadable

T = TypeVar("T")

MAX_FILE_BYTES = 20 * 1024 * 1024
MAX_TEXT_CHARACTERS = 2_000_000
MAX_SECONDS = 60
MAX_MEMORY_BYTES = 300 * 1024 * 1024

# What Windows saves around the world. With every encoding to choose from, a short German table passes for Hebrew.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", *(f"cp{page}" for page in range(1250, 1257)), "cp932", "cp949", "gb18030"]


def read(name: str, data: bytes) -> list[Paragraph]:
    reader = READERS.get(PurePosixPath(name).suffix.lower())
    if reader is None:
        raise Invalid(
            "Only Markdown (.md), text (.txt), HTML (.html), PDF (.pdf), Word (.docx), Excel (.xlsx) and CSV (.csv) "
            "files can be read. Save it as one of these."
        )
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"The file is larger than {MAX_FILE_BYTES // 1024**2} MB. Split it into parts.")
    paragraphs = list(reader(data)) if data else []
    _check_length(sum(len(paragraph.text) for paragraph in paragraphs))
    if not any(paragraph.text.strip() for paragraph in paragraphs):
        raise Invalid("The file is empty: it holds no text.")
    return paragraphs


def _check_length(characters: int) -> None:
    if characters > MAX_TEXT_CHARACTERS:
        raise TooLarge(f"The file holds more than {MAX_TEXT_CHARACTERS:,} characters. Split it into parts.")


def _decode(data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data), no_match_encoding=None)[
        "encoding"
    ]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        raise Invalid("The file cannot be read as text. Save it as UTF-8.") from None
    return storable(unicodedata.normalize("NFC", "\n".join(text.replace("\xa0", " ").splitlines())))


def _text(data: bytes) -> Iterator[Paragraph]:
    text = _decode(data)
    _check_length(len(text))
    return _paragraphs(text)


def _paragraphs(text: str, page: int | None = None) -> Iterator[Paragraph]:
    trimmed = "\n".join(line.rstrip() for line in text.splitlines())
    return (Paragraph(part.strip("\n"), page=page) for part in trimmed.split("\n\n"))


def _markdown(data: bytes) -> Iterator[Paragraph]:
    """Only headings and tables are interpreted. The rest stays as written, since a model reads Markdown well."""
    from markdown_it import MarkdownIt

    text = _decode(data)
    _check_length(len(text))
    lines = text.split("\n")
    tokens = MarkdownIt().enable("table").disable("inline").parse(text)
    position = 0
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield from _paragraphs("\n".join(lines[position : token.map[0]]))
            yield Paragraph(tokens[index + 1].content, heading_level=int(token.tag[1]))
            position = token.map[1]
        elif token.type == "table_open" and token.map:
            start, end = token.map
            yield from _paragraphs("\n".join(lines[position:start]))
            header = "\n".join(line.rstrip() for line in lines[start : start + 2])  # with its line of dashes
            yield Paragraph(header)
            yield from (Paragraph(row.rstrip(), table_header=header) for row in lines[start + 2 : end])
            position = end
    yield from _paragraphs("\n".join(lines[position:]))


def _html(data: bytes) -> list[Paragraph]:
    html = _decode(data)
    return _in_a_child(_capped, markup.read_html, html)


def _docx(data: bytes) -> list[Paragraph]:
    return _in_a_child(_capped, markup.read_docx, data)


def _xlsx(data: bytes) -> list[Paragraph]:
    return _in_a_child(_capped, sheets.read_xlsx, data)


def _csv(data: bytes) -> list[Paragraph]:
    text = _decode(data)
    _check_length(len(text))
    return _in_a_child(sheets.read_csv, text)


def _pdf(data: bytes) -> Iterator[Paragraph]:
    for number, text in enumerate(_in_a_child(pdf.read, data, MAX_TEXT_CHARACTERS), start=1):
        yield from _paragraphs(text, page=number)


def _capped(parse: Callable[[T], list[Paragraph]], source: T) -> list[Paragraph]:
    """Runs in the child, so that what a small archive unpacks to never reaches this process."""
    paragraphs = parse(source)
    _check_length(sum(len(paragraph.text) for paragraph in paragraphs))
    return paragraphs


def _in_a_child(parse: Callable[..., T], *arguments: object) -> T:
    try:
        return subprocesses.call_once(parse, *arguments, seconds=MAX_SECONDS, memory=MAX_MEMORY_BYTES)
    except subprocesses.OutOfTime:
        raise TooLarge(f"The file takes more than {MAX_SECONDS} seconds to read. Split it into parts.") from None
    except subprocesses.OutOfMemory:
        raise TooLarge("The file takes too much memory to read. Split it into parts.") from None
    except PageUnreadable as error:
        raise Invalid(f"The file cannot be read: it is {error}.") from None


READERS: dict[str, Callable[[bytes], Iterable[Paragraph]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": _text,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
    ".xlsx": _xlsx,
    ".csv": _csv,
    ".tsv": _csv,
}
