"""CSV files and Excel workbooks as paragraphs, one for each row. Call it through `subprocesses`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import islice, pairwise
from typing import Any

from apps.core.text import storable
from apps.knowledge.passages import Paragraph
from apps.web.content import PageUnreadable

_DELIMITERS = "\t;,|"  # of two that fit equally well, the first wins: beside semicolons, commas are decimal
_SAMPLE_ROWS = 200
_NAMED_DELIMITER = re.compile(r"sep=(.)\n", re.IGNORECASE)
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_CURRENCY = re.compile(r"(?<=\[\$)[^-\]]+|[€£¥₹]|(?<!\[)\$|(?<=\")[A-Z]{3}(?= ?\")")


def read_csv(text: str) -> list[Paragraph]:
    if named := _NAMED_DELIMITER.match(text):
        delimiter, text = named[1], text[named.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _even_rows(text, candidate))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for row in reader:
            rows.append(row)
            line = reader.line_num + 1
    except csv.Error:
        raise PageUnreadable(f"not valid CSV from line {line}, where a quotation mark may be out of place") from None
    return list(_paragraphs(rows))


def _even_rows(text: str, delimiter: str) -> int:
    """How many rows this delimiter cuts into the same number of cells. `csv.Sniffer` trips over titles and prices."""
    rows = csv.reader(text[: csv.field_size_limit()].splitlines(), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)


def read_xlsx(data: bytes) -> list[Paragraph]:
    """Each visible sheet under its name, with the results of its formulas as they were saved."""
    from openpyxl import load_workbook

    paragraphs: list[Paragraph] = []
    try:
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet short
            if rows := list(_paragraphs([_shown(cell) for cell in row] for row in sheet.rows)):
                paragraphs += [Paragraph(storable(sheet.title), heading_level=1), *rows]
    except MemoryError:
        raise
    except Exception:  # damage is met with errors of every type
        raise PageUnreadable("damaged, protected by a password, or not an Excel workbook") from None
    return paragraphs


def _shown(cell: Any) -> str:
    """The value, with what its format adds to its meaning: 0.19 may be 19%, and 1067 the postcode 01067."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return storable(str(value))
    pattern = cell.number_format or ""
    if "%" in re.sub(r'"[^"]*"|\\.', "", pattern):  # a quoted sign is only a label
        return f"{value * 100:.15g}%"
    number = f"{value:.15g}"  # as many digits as Excel keeps
    if currency := _CURRENCY.search(pattern):
        return f"{number} {currency[0]}"
    if re.fullmatch("0+", pattern):
        return number.zfill(len(pattern))
    return number


def _paragraphs(rows: Iterable[list[str]]) -> Iterator[Paragraph]:
    """The header is the first row as wide as most, since a title may stand above it."""
    table = [_tidy(row) for row in rows]
    margin = min((row.index(next(filter(None, row))) for row in table if row), default=0)
    table = [row[margin:] for row in table]
    widths = Counter(len(row) for row in table if len(row) > 1)
    usual_width = max(widths, key=widths.__getitem__, default=1)
    header, after_gap, has_numbers = "", False, False
    for above, row in pairwise([[], *table]):
        if not row:
            after_gap = True
            continue
        line = " | ".join(row)
        is_words = not any(map(_NUMBER.fullmatch, row))
        starts_another_table = after_gap and has_numbers and is_words and len(row) > 1
        if starts_another_table or (not header and len(row) >= usual_width):
            yield Paragraph(line)
            header, has_numbers = line, False
            if "" in above:  # its merged cells name groups of columns, such as years
                header = f"{' | '.join(above)}\n{line}"
        else:
            yield Paragraph(line, table_header=header)
            has_numbers = has_numbers or not is_words
        after_gap = after_gap and len(row) == 1  # the next table's title


def _tidy(row: list[str]) -> list[str]:
    cells = [" ".join(cell.split()).replace("|", r"\|") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
