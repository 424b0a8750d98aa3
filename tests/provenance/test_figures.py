import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.provenance.figures import Index, find


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Jetzt 1.299,00 € statt 999 €.", [("1.299,00 €", "amount"), ("999 €", "amount")]),
        ("From €999 to EUR 1,299, or 30% more", [("€999", "amount"), ("EUR 1,299", "amount"), ("30%", "percentage")]),
        ("$49 $59 and 5 € 6 €", [("$49", "amount"), ("$59", "amount"), ("5 €", "amount"), ("6 €", "amount")]),
        ("1,2 Mio. Euro für 1'299 Leute", [("1,2 Mio. Euro", "amount"), ("1'299", "number")]),
        ("14. März um 9 Uhr", [("14. März", "date"), ("9 Uhr", "time")]),
        ("2027-03-14T17:30:00Z", [("2027-03-14", "date"), ("17:30:00Z", "time")]),
        ("See [it](https://a.example/p/2).", [("https://a.example/p/2", "address")]),
        ("Write to help2@a.example.", [("help2@a.example", "address")]),
        ("Sie sagt „wir ziehen bald um“.", [("wir ziehen bald um", "quotation")]),
        ('The "Pro" plan, a 6.1" or 6.7" screen', [("6.1", "number"), ("6.7", "number")]),
        ('{"note": "we are moving soon"}', []),
        ("1. One\n2) Two\n## 3. Three\n**4. Four** [5]", []),
        ("Do (1) this and (2) that.\nStep 1: go\nStep 2: stop", []),
        ("5 may fail, at 12 pro Monat", [("5", "number"), ("12", "number")]),
        ("IP68 at 1080x2400 in v2.3.1", [("1080", "number"), ("2400", "number"), ("2.3.1", "number")]),
        ("iPhone 15 128 GB", [("15", "number"), ("128", "number")]),
    ],
)
def test_what_is_a_figure(text, expected):
    assert [(figure.text, figure.kind) for figure in find(text)] == expected


@pytest.mark.parametrize(
    ("written", "source"),
    [
        ("EUR 1,299", "1.299,00 €"),
        ("CHF 1'299.–", "1299 Franken"),
        ("1299 €", "1 299,00 €"),
        ("1,299", "1 299 Stück"),
        ("$59", "59 USD"),
        ("$59", '"price": 59.0'),
        ("4.4", "4.37"),
        ("1,300", "1299"),
        ("1.2M", "1,200,000"),
        ("1,2 Mio.", "1.234.567"),
        ("$3bn", "3 Milliarden Dollar"),
        ("30%", "0.3"),
        ("30 Prozent", "30 %"),
        ("14", "fourteen days"),
        ("23", "dreiundzwanzig"),
        ("59", "Pro,59,12,yes"),
        ("14 March 2027", "2027-03-14"),
        ("March 14th, 2027", "14.03.2027"),
        ("14. März", "3/14/2027"),
        ("March 2027", "14 mars 2027"),
        ("2027-03-14", "14 de marzo de 2027"),
        ("14 Oct", "14 października"),
        ("29 November 2023", "1701275400"),
        ("2027", "2027-03-14"),
        ("5:30 PM", "17:30:00"),
        ("https://www.a.example/p/", "http://a.example/p#top"),
        ("https://a.example", "https://a.example/pricing"),
        ('"We are moving … in May"', "we are\nmoving to Leipzig in May."),
    ],
)
def test_figures_compare_by_value(written, source):
    [figure] = find(written)
    assert figure in Index(source)


@pytest.mark.parametrize(
    ("written", "source"),
    [
        ("$59", "59 €"),
        ("59%", "59 €"),
        ("4.37", "4.4"),
        ("100", "59"),
        ("95", "1959"),
        ("14 March 2027", "2026-03-14"),
        ("14 March 2027", "March 2027"),
        ("https://a.example/p", "https://a.example/pricing"),
        ("https://a.example", "https://data.example"),
        ('"we are not moving"', "we are moving"),
    ],
)
def test_another_value_is_another_figure(written, source):
    [figure] = find(written)
    assert figure not in Index(source)


PIECES = [*"019.,:-/ \n€$%\"'kmM٣²İ", "000", "9" * 400, "EUR", "May", "2027", "http://", "@", "Mio.", "ſek", "[a]", "…"]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_holds_its_own_figures(text):
    index = Index(text)
    for figure in find(text):
        assert text[figure.start : figure.end] == figure.text
        assert figure in index or figure.kind == "quotation"
