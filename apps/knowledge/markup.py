"""HTML and Word documents as paragraphs. Call it through `subprocesses`."""

import io

from apps.core.text import storable
from apps.knowledge.passages import Paragraph
from apps.web import readable
from apps.web.content import PageUnreadable
from apps.web.outline import Block


def read_html(html: str) -> list[Paragraph]:
    paragraphs = []
    header = None
    for block in readable.read(readable.parse(html)).blocks:
        if header and block.element == "tr" and _is_under(header, block):
            paragraphs.append(Paragraph(block.text, table_header=header.text))
            continue
        if block.element == "tr":
            header = block
        paragraphs.append(Paragraph(block.text, block.heading_level))
    return paragraphs


def _is_under(header: Block, row: Block) -> bool:
    """A table's first line is the parent of the others. That is its header, or a caption above the header."""
    if header.has_children or row.has_children:
        return row.parent is header and not row.has_children
    return row.parent is not None and row.parent is header.parent


def read_docx(data: bytes) -> list[Paragraph]:
    import mammoth

    try:
        html = mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda image: []).value
    except MemoryError:
        raise
    except Exception:  # damage is met with errors of every type
        raise PageUnreadable("damaged, protected by a password, or not a Word document") from None
    return read_html(storable(html))
