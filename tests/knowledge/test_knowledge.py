import pytest
from django.core.management import call_command

from apps.accounts.audit import Actor
from apps.accounts.models import AuditEntry
from apps.core.errors import Invalid, NotFound
from apps.fleets.models import Fleet
from apps.knowledge import formats
from apps.knowledge.documents import add_documents, remove_document
from apps.knowledge.formats import MAX_FILE_BYTES, MAX_TEXT_CHARACTERS
from apps.knowledge.models import Passage
from apps.knowledge.passages import PASSAGE_CHARACTERS
from apps.knowledge.search import search
from apps.web.pdf import MAX_PAGES
from tests.support.documents import docx, pdf

OWNER = Actor("owner")
FAQ = """# Help

## Refunds
We refund an order within 14 days. The café’s fee is 5 €.

## Shipping
An order ships on Mondays. Error E-1042 means a wrong address.

```
# not a heading
```
"""


@pytest.fixture
def fleet(db):
    return Fleet.objects.create(slug="support", definition={})


def add(fleet, name, data, collection="faq"):
    [upload] = add_documents(fleet, collection, [(name, data.encode() if isinstance(data, str) else data)], actor=OWNER)
    return upload


def found(fleet, query):
    return [hit.content for hit in search(fleet, ["faq"], query)]


def test_a_question_finds_the_best_passage_first(fleet):
    add(fleet, "help.md", FAQ)
    best, second = search(fleet, ["faq"], "How do I get my orders refunded?")
    assert best.content == "Help > Refunds\nWe refund an order within 14 days. The café’s fee is 5 €."
    assert (best.source, best.document, best.page) == ("faq/help.md", "help.md", None)
    assert best.score > second.score
    assert second.content.startswith("Help > Shipping\n")
    assert "# not a heading" in second.content
    assert search(fleet, ["faq"], "orders refunded", limit=1)[0].content == best.content


@pytest.mark.parametrize("query", ["CAFE", "1042", '"refund', "NOT refund*", "x:refund & !(", "refund\0\ud83d' --"])
def test_a_query_is_words_and_never_syntax(fleet, query):
    add(fleet, "help.md", FAQ)
    assert len(found(fleet, query)) == 1


@pytest.mark.parametrize("query", ["", "?!*", "what is the", "zebra " * 5000], ids=range(4))
def test_a_query_about_nothing_here_finds_nothing(fleet, query):
    add(fleet, "help.md", FAQ)
    assert found(fleet, query) == []


def test_search_stays_within_the_fleet_and_the_named_collections(fleet):
    add(Fleet.objects.create(slug="other", definition={}), "theirs.txt", "refund")
    add(fleet, "internal.txt", "refund", collection="internal")
    add(fleet, "ours.txt", "refund")
    assert [hit.document for hit in search(fleet, ["faq", "missing"], "refund")] == ["ours.txt"]
    assert search(fleet, [], "refund") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# Café\n\nIt’s 5 €."),
        ("a.TXT", "Café\n\nIt’s 5 €."),
        ("a.html", "<meta charset=utf-8><h1>Café</h1>\nIt’s 5 €."),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(fleet, name, text, encoding):
    add(fleet, name, text.replace("\n", "\r\n").encode(encoding))
    assert found(fleet, "café") == ["Café\nIt’s 5 €."]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Счёт оплачивается в течение трёх месяцев.", "cp1251"),
        ("Die Kündigungsfrist beträgt drei Monate.", "cp1252"),
        ("Faktura je splatná do třiceti dnů od doručení zboží.", "cp1250"),
    ],
    ids=range(3),
)
def test_a_file_in_a_windows_encoding_is_read(fleet, name, text, encoding):
    assert add(fleet, name, text.encode(encoding)).document.passages.get().content == text


def test_what_is_no_text_in_any_encoding_is_refused(fleet):
    assert add(fleet, "a.txt", bytes(range(256)) * 9).refusal == "The file cannot be read as text. Save it as UTF-8."


def test_a_text_about_encodings_is_read_as_it_is(fleet):
    add(fleet, "a.txt", "<meta charset=windows-1251> turns é into \ufffd")
    assert found(fleet, "turns") == ["<meta charset=windows-1251> turns é into \ufffd"]


def test_html_in_a_charset_that_it_declares(fleet):
    add(fleet, "a.html", "<meta charset=windows-1251><p>Возврат денег<script>x</script>".encode("cp1251"))
    assert found(fleet, "возврат") == ["Возврат денег"]


def test_pdf_passages_know_their_page(fleet):
    add(fleet, "terms.pdf", pdf("Welcome", "", "The warranty lasts two years", password=""))
    assert [(hit.content, hit.page) for hit in search(fleet, ["faq"], "warranty")] == [
        ("The warranty lasts two years", 3)
    ]


def test_long_text_is_cut_between_words_and_nothing_is_lost(fleet):
    text = " ".join(f"word{number}" for number in range(2000))
    contents = add(fleet, "long.txt", text).document.passages.order_by("id").values_list("content", flat=True)
    assert " ".join(contents) == text
    assert max(map(len, contents)) <= PASSAGE_CHARACTERS


def test_a_heading_without_text_can_be_found(fleet):
    add(fleet, "a.md", "# Closed on Sundays\n# Prices\nLow")
    assert found(fleet, "sunday") == ["Closed on Sundays"]


REFUSED = {
    "empty": ("a.md", lambda: b" \r\n"),
    "Only Markdown": ("a.doc", lambda: b"Text"),
    "not a Word document": ("a.docx", lambda: b"PK"),
    "not an Excel workbook": ("a.xlsx", lambda: docx("")),
    "not valid CSV from line 2": ("a.csv", lambda: b'a,b\n"c,d\ne,f\n'),
    "cannot be read as text": ("a.txt", lambda: bytes(range(256))),
    "damaged": ("a.pdf", lambda: pdf("Text")[:200]),
    "encrypted": ("a.pdf", lambda: pdf("Text", password="secret")),
    "scan": ("a.pdf", lambda: pdf("")),
    "1,000 pages": ("a.pdf", lambda: pdf(*[""] * (MAX_PAGES + 1))),
    "larger than 20 MB": ("a.txt", lambda: b"a" * (MAX_FILE_BYTES + 1)),
    "2,000,000 characters": ("a.txt", lambda: b"a" * (MAX_TEXT_CHARACTERS + 1)),
    "20,000 sections": ("a.md", lambda: b"# a\n" * 20_001),
    "too deeply nested": ("a.html", lambda: b"<div>" * 20_000),
    "too much memory": ("a.html", lambda: "".join(f"<p><font size={n}>x</p>" for n in range(3000)).encode()),
    "name is longer": ("a" * 300 + ".md", lambda: b"Text"),
    "same name": ("folder/first.txt", lambda: b"Text"),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_bad_file_is_refused_and_the_rest_is_kept(fleet, reason):
    name, data = REFUSED[reason]
    files = [("first.txt", b"kept"), (name, data()), ("last.txt", b"kept")]
    uploads = add_documents(fleet, "faq", files, actor=OWNER)
    assert [bool(upload.document) for upload in uploads] == [True, False, True]
    assert reason in uploads[1].refusal
    assert found(fleet, "kept") == ["kept", "kept"]


def test_a_collection_needs_a_name_that_a_fleet_file_can_use(fleet):
    with pytest.raises(Invalid, match="not a collection's name"):
        add(fleet, "a.txt", "Text", collection="my faq")


def test_replacing_and_removing(fleet):
    add(fleet, "a.txt", "old price")
    assert add(fleet, "C:\\docs\\a.txt", "new price").replaced
    assert add(fleet, "a.txt", "").refusal
    assert (found(fleet, "price"), found(fleet, "old")) == (["new price"], [])
    remove_document(fleet, "faq", "a.txt", actor=OWNER)
    assert (found(fleet, "price"), Passage.objects.count(), fleet.collections.count()) == ([], 0, 0)
    assert list(AuditEntry.objects.order_by("id").values_list("actor", "action", "subject")) == [
        ("owner", f"document.{deed}", "faq/a.txt") for deed in ("add", "replace", "remove")
    ]
    with pytest.raises(NotFound):
        remove_document(fleet, "faq", "a.txt", actor=OWNER)


@pytest.mark.django_db(transaction=True)
def test_the_index_survives_a_flush(fleet):
    add(fleet, "a.txt", "stale")
    call_command("flush", interactive=False)
    fleet = Fleet.objects.create(slug="support", definition={})
    add(fleet, "a.txt", "fresh")
    assert (found(fleet, "stale"), found(fleet, "fresh")) == ([], ["fresh"])


def test_no_break_spaces_read_as_spaces(fleet):
    add(fleet, "a.md", "#\xa0Fees\n5\xa0€")
    assert found(fleet, "fee") == ["Fees\n5 €"]


def test_a_pdf_that_takes_too_long_is_stopped_and_refused(fleet, monkeypatch):
    monkeypatch.setattr(formats, "MAX_SECONDS", 0.05)
    upload = add(fleet, "slow.pdf", pdf("word " * 200_000))
    assert "takes more than 0.05 seconds" in upload.refusal
    assert not Passage.objects.exists()


TERMS = "Die Kündigungsfrist auf jeder Rechnung der Kraftfahrzeugsteuer nennt Herr Mueller in der Hauptstraße."


def test_german_forms_and_parts_of_compounds_are_found(fleet):
    add(fleet, "agb.md", TERMS)
    add(fleet, "other.md", "Die Lieferung ist für Sie kostenlos, wie auch der Umtausch.")
    queries = ["Rechnungen", "Kündigung", "Kuendigungsfristen", "Fristen", "Fahrzeuge", "Müller", "Strasse"]
    for query in [*queries, "Wie lang ist die Frist für mich?"]:
        assert found(fleet, query) == [TERMS], query


def test_a_whole_word_counts_more_than_a_part(fleet):
    add(fleet, "a.md", "# A\nDer Preisnachlass\n# B\nDie Preise samt Steuern\n# C\nDie Lieferung\n# D\nDer Umtausch")
    assert found(fleet, "Preisen") == ["B\nDie Preise samt Steuern", "A\nDer Preisnachlass"]


def test_english_is_not_taken_apart_like_german(fleet):
    add(fleet, "a.md", "Turn off the support chat after hours.")
    assert [query for query in ("port", "offer", "supported", "after") if found(fleet, query)] == ["supported", "after"]


def test_a_word_broken_at_the_end_of_a_line_is_found_whole(fleet):
    add(fleet, "terms.pdf", pdf("The war-) Tj 0 -14 Td (ranty is well-) Tj 0 -14 Td (known"))
    assert found(fleet, "warranty") == found(fleet, "known") == ["The war-\nranty is well-\nknown"]


def test_a_passage_does_not_end_inside_a_broken_word(fleet):
    add(fleet, "a.txt", "word " * 230 + "\nthe war-\nranty" + " lasts" * 20)
    assert len(found(fleet, "warranty")) == 1


@pytest.mark.django_db(transaction=True)
def test_documents_that_were_stored_before_stemming_are_indexed_again(fleet):
    add(fleet, "agb.md", TERMS)
    add(fleet, "help.md", FAQ)
    call_command("migrate", "knowledge", "0002", verbosity=0)
    try:
        assert Passage.objects.get(content=TERMS).content_words.startswith("die kundigungsfrist auf jeder rechnung ")
    finally:
        call_command("migrate", "knowledge", verbosity=0)
    assert found(fleet, "Rechnungen") == found(fleet, "Frist") == [TERMS]
    assert len(found(fleet, "refunded")) == 1
    remove_document(fleet, "faq", "agb.md", actor=OWNER)
    assert found(fleet, "Frist") == []
