"""Reads a PDF from standard input, and prints the text of its pages, or why there is none, as JSON.

It is a program of its own because a small file can keep pypdf busy for hours, and only a process can be stopped.
Its arguments are the most pages and characters that are of use.
"""

import io
import json
import sys

from pypdf import PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError


def read(data: bytes, max_pages: int, max_characters: int) -> list[str] | str:
    texts: list[str] = []
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        if len(pages) > max_pages:
            return f"The PDF has more than {max_pages:,} pages. Split it into parts."
        for page in pages:
            # With the default of 200, tightly set lines lose their spaces and become one long word.
            texts.append(page.extract_text(space_width=100))
            if sum(map(len, texts)) > max_characters:
                break
    except (FileNotDecryptedError, DependencyError):
        return "The PDF is encrypted. Save a copy without a password."
    except Exception:  # pypdf meets damage with errors of every type
        return "The file is damaged, or is not a PDF."
    return texts


if __name__ == "__main__":
    json.dump(read(sys.stdin.buffer.read(), *map(int, sys.argv[1:])), sys.stdout)
