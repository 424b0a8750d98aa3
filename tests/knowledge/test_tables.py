from datetime import date

import pytest

from apps.core.errors import TooLarge
from apps.knowledge import formats, markup, passages, sheets
from tests.support.documents import docx, xlsx

HEADER = ["Article", "Net", "Gross"]
ROWS = [[f"Item{number:03}", str(10 + number), str(20 + number)] for number in range(120)]
TABLE = [HEADER, *ROWS]


def lines(rows, between):
    return "".join(between.join(row) + "\n" for row in rows)


def html_table(rows, top=""):
    return f"<table>{top}" + "".join("<tr><td>" + "<td>".join(row) for row in rows) + "</table>"


def word_paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def word_table(rows):
    cells = ("".join(f"<w:tc>{word_paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def passage_with(word, paragraphs):
    [passage] = [passage for passage in passages.split(paragraphs) if word in passage.content]
    return passage


FILES = {
    "a.md": lambda: ("# Prices\nIn euros:\n" + lines([HEADER, ["---"] * 3, *ROWS], " | ")).encode(),
    "a.html": lambda: f"<h1>Prices</h1>{html_table(TABLE)}".encode(),
    "a.docx": lambda: docx(word_paragraph("Prices", "Heading1") + word_table(TABLE)),
    "a.xlsx": lambda: xlsx(Prices=[["Price list"], [], *TABLE]),
    "a.csv": lambda: lines(TABLE, ";").encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_row_far_down_a_table_comes_with_the_header(name):
    paragraphs = formats.read(name, FILES[name]())
    passage = passage_with("Item100 | 110 | 120", paragraphs)
    assert passage.content.startswith("Article | Net | Gross\n")
    assert passage.heading == ("" if name == "a.csv" else "Prices")
    assert passage_with("Item000", paragraphs).content.count("Article") == 1


@pytest.mark.parametrize("top", ["", "<caption>Prices</caption>", "<tr><td colspan=3><p>Prices"])
def test_each_html_table_has_its_own_header(top):
    html = "<h1>Shop</h1>" + html_table([["City", "Days"], ["Bern", "2"]]) + html_table(TABLE, top)
    assert passage_with("Item100", markup.read_html(html)).content.startswith("Article | Net | Gross\n")


def test_text_after_a_table_does_not_get_its_header():
    paragraphs = formats.read("a.md", FILES["a.md"]() + b"\nThanks " + b"a lot " * 190)
    assert passage_with("Thanks", paragraphs).content.startswith("Thanks")


def test_a_second_table_on_a_sheet_has_its_own_header_but_an_empty_row_changes_nothing():
    rows = [["City", "Zone", "Days"], ["Bern", "A", "2"], [], ["Prices"], HEADER, *ROWS[:50], [], *ROWS[50:]]
    assert passage_with("Item100", sheets.read_csv(lines(rows, ","))).content.startswith("Article | Net | Gross\n")


@pytest.mark.parametrize(
    "text",
    [
        'Name,Price\n"Chair, oak","49,90"',
        "Name;Price\nChair, oak;49,90",
        "Name\tPrice\nChair, oak\t49,90",
        "sep=;\nName;Price\nChair, oak;49,90",
        'Price list\n\nName, Price,,\n"Chair,\noak", "49,90",,\n,,,',
    ],
)
def test_csv_as_spreadsheets_save_it(text):
    row = sheets.read_csv(text)[-1]
    assert (row.table_header, row.text) == ("Name | Price", "Chair, oak | 49,90")


def test_a_header_of_two_rows_is_kept_whole_without_the_empty_margin():
    row = sheets.read_csv(",Prices\n,,2026,,2027,\n,Name,Net,Gross,Net,Gross\n,Chair,1,2,3,4")[-1]
    assert row.table_header == " | 2026 |  | 2027\nName | Net | Gross | Net | Gross"
    assert row.text == "Chair | 1 | 2 | 3 | 4"


def test_cells_read_as_they_are_meant_and_hidden_sheets_are_left_out():
    cells = [(0.19, "0%"), (19, '0"%"'), (1067, "00000"), (49.9, "0.00 [$€-407]"), (5, "[$-407]0"), 0.1 + 0.2]
    book = xlsx(Shown=[[*cells, None, date(2027, 1, 4), "a|b"]], Costs=[["secret"]], hidden=["Costs"])
    assert [paragraph.text for paragraph in sheets.read_xlsx(book)] == [
        "Shown",
        r"19% | 19 | 01067 | 49.9 € | 5 | 0.3 |  | 2027-01-04 | a\|b",
    ]


def test_a_small_archive_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_MEMORY_BYTES", 60 * 1024**2)
    with pytest.raises(TooLarge, match="too much memory"):
        formats.read("a.docx", docx("<w:p/>" * 1_000_000))
    with pytest.raises(TooLarge, match="2,000,000 characters"):
        formats.read("a.xlsx", xlsx(Sheet1=[["a" * 30_000]] * 70))
