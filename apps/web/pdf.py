"""The text of a PDF. Call it through `subprocesses`: a small file can keep pypdf busy for hours."""

import io

from apps.core.text import storable
from apps.web.content import PageUnreadable

MAX_PAGES = 1000


def read(data: bytes, max_characters: int) -> list[str]:
    """The text of each page. It stops after the page that passes `max_characters`."""
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError

    texts: list[str] = []
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        if len(pages) > MAX_PAGES:
            raise PageUnreadable(f"a PDF of more than {MAX_PAGES:,} pages")
        for page in pages:
            # With the default of 200, tightly set lines lose their spaces and become one long word.
            texts.append(storable(page.extract_text(space_width=100)))
            if sum(map(len, texts)) > max_characters:
                break
    except (FileNotDecryptedError, DependencyError):
        raise PageUnreadable("an encrypted PDF") from None
    except (PageUnreadable, MemoryError):
        raise
    except Exception:  # pypdf meets damage with errors of every type
        raise PageUnreadable("damaged, or not a PDF") from None
    if not any(text.strip() for text in texts):
        raise PageUnreadable("a PDF without text, such as a scan")
    return texts
