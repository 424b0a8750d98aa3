"""One role, one source as its input, and one answer: what becomes of the last figure that the case names."""

import json
from datetime import UTC, datetime

import pytest

from apps.provenance.tracing import trace
from tests.support.outside import says

PRICE = "The Pro plan now costs 59 EUR a month."
DIFF = "@@ Plans\n- Pro: 49 EUR per month\n+ Pro: 59 EUR per month"
ORDER = json.dumps({"order": "A-1042", "total": 59.9, "currency": "EUR", "delivery_days": 23, "ships": "2027-03-14"})
ITEMS = json.dumps({"items": [{"name": "a", "price": 120}, {"name": "b", "price": 45}, {"name": "c", "price": 18}]})
OUTAGES = json.dumps([{"name": name, "minutes": n} for name, n in (("Kafka", 26), ("TLS", 83), ("Postgres", 12))])
ELSEWHERE = "Our founders met at a fair. " * 30 + "The canteen seats 32 people. Parking is 95 EUR for visitors. "

MISQUOTED = [
    ('{"refund": {"amount": 42.5, "currency": "EUR"}}', "Your refund of 60 EUR is on its way.", "60 EUR", "42.5 EUR"),
    ("Starter\n$29\n/month\nCompany\n$99\n/month", "Starter is now $39 a month.", "$39", "$29"),
    ("Der Pro-Tarif kostet jetzt 59 € im Monat.", "The Pro plan now costs 95 EUR a month.", "95 EUR", "59 €"),
    ("The phone has a 5000 mAh battery.", "Light and thin, this phone packs a 6200 mAh battery.", "6200", "5000"),
    ("Delivery now takes 23 days.", "birch: delivery takes 32 days from now on.", "32", "23"),
    ("Die Lieferzeit beträgt jetzt 23 Werktage.", "Die Lieferzeit beträgt nun 28 Werktage.", "28", "23"),
    ("Der Preis steigt ab 14. März um 4,5 %.", "Der Preis steigt ab 14. März um 5,4 %.", "5,4 %", "4,5 %"),
    ("The depot closes on 14 March 2027.", "Corvid's depot closes on 24 March 2027.", "24 March 2027", "14 March 2027"),
    (PRICE, "The Pro plan now costs $59 a month.", "$59", "59 EUR"),
    (PRICE, "Acme's Pro tier is up to 95 EUR.", "95 EUR", "59 EUR"),
    (PRICE, "The Pro plan now costs 50 EUR a month.", "50 EUR", "59 EUR"),
    (PRICE, "| Plan | Price |\n|---|---|\n| Pro plan | 69 EUR a month |", "69 EUR", "59 EUR"),
    (DIFF, "Acme raised Pro from 49 EUR to 69 EUR.", "69 EUR", "59 EUR"),
    ("Ein Regal kostet jetzt 1.299,00 € statt 999 €.", "A rack went from €999 to €1,399.", "€1,399", "1.299,00 €"),
    (ORDER, "Your order's total is 95.90 EUR.", "95.90 EUR", "59.9 EUR"),
    (ORDER, "Your order's total is $59.90.", "$59.90", "59.9 EUR"),
    (ORDER, "Delivery takes 32 days.", "32", "23"),
    ("Returns are accepted within 30 days of delivery.", "We accept returns within 60 days.", "60", "30"),
    ("Revenue grew to $4.2M in the quarter.", "In the quarter, revenue grew to $4.2B.", "$4.2B", "$4.2M"),
    (ELSEWHERE + "\nDelivery now takes 23 days.", "Delivery now takes 32 days.", "32", "23"),
    (PRICE + "\n" + ELSEWHERE, "The Pro plan now costs 95 EUR a month.", "95 EUR", "59 EUR"),
    (OUTAGES, "Kafka: 26 minutes. Postgres: 12 minutes. TLS expiré pendant 38 minutes.", "38", "83"),
]
INVENTED = [
    (OUTAGES, "Kafka was down for 26 minutes, or 7% of the night.", "7%"),
    (PRICE, "For 10 seats the Pro plan costs 590 EUR a month.", "590 EUR"),
    ("It has 240 x 320 pixels and a 1.44-inch cover.", "It has 240 x 320 pixels and a 4:3 ratio.", "4"),
    ("Free trial: 14 days.", "Start the free trial within 7 days.", "7"),
    ("The Pro plan's price changes in 6 weeks.", "Review the Pro plan's price in 2 weeks.", "2"),
    ("Season 23/24.", "The 23/24 season's game ended with 1 goal.", "1"),
    (PRICE, PRICE + " Review it within 2 weeks.", "2"),
    (PRICE, PRICE + " Set aside 100 EUR a month for the Pro plan.", "100 EUR"),
    (PRICE, "The Pro plan costs 59 EUR (about $64) a month.", "$64"),
    (PRICE, PRICE + " Ask for a discount of 15% on the Pro plan.", "15%"),
    ("The Pro plan's price changes in 6 weeks.", "Review the Pro plan within 2 weeks.", "2"),
    ("Delivery now takes 23 days.", "Delivery takes 23 days. Order 30 days ahead of delivery.", "30"),
    ("Die Lieferzeit beträgt 23 Tage.", "Die Lieferzeit ist länger. Bitte binnen 10 Tagen prüfen.", "10"),
    ("The depot closes on 14 March 2027.", "The depot is closing. Decide by 1 February 2027.", "1 February 2027"),
    ("We employ 95 people.", "The fee is 95 EUR.", "95 EUR"),
    (PRICE, 'They say "prices will never rise again".', "prices will never rise again"),
    (PRICE, "See https://acme.example/pro for the Pro plan.", "https://acme.example/pro"),
]
DERIVED = [
    ("12 of 48 tests failed.", "36 of 48 tests passed.", "36"),
    ("The Pro plan costs 59.99 EUR a month.", "The Pro plan costs 59 EUR a month.", "59 EUR"),
    ("Stock fell from 150 to 120.", "Stock went from 150 to 120, so 30 fewer.", "30"),
    ("Delivery takes 23 days, and took 14 days before.", "Delivery takes 9 days longer.", "9"),
    (DIFF, "Pro went from 49 EUR to 59 EUR, or 20% more.", "20%"),
    (DIFF, "Pro costs 10 EUR more per month.", "10 EUR"),
    (DIFF, "Pro is up 20.4%.", "20.4%"),
    (PRICE, "The Pro plan now costs 708 EUR a year.", "708 EUR"),
    (PRICE, "The Pro plan now costs more than 50 EUR a month.", "50 EUR"),
    ("We have 12 seats. A seat costs 59 EUR.", "12 seats at 59 EUR are 708 EUR, or 708 EUR in all.", "708 EUR"),
    ("Delivery takes two weeks.", "Delivery takes 14 days.", "14"),
    ("Die Lieferung dauert 14 Tage.", "Die Lieferung dauert 2 Wochen.", "2"),
    ('{"refund": {"amount": 5900, "currency": "usd"}}', "The refund amount is $59.00.", "$59.00"),
    (ITEMS, "You bought 3 things.", "3"),
    (ITEMS, "That comes to 183 EUR.", "183 EUR"),
    ("Rent: 700 €. Power: 85 €. Water: 31 €.", "- Rent 700 €\n- Power 85 €\n- Water 31 €\n\nSum: 816 €", "816 €"),
    ("Nothing.", "# Briefing of 3 March 2027", "3 March 2027"),
    ("Nothing.", "# Bericht für KW 9", "9"),
    ("The depot closes on 14 March 2027.", "The depot closes on 14 March 2027, in 11 days.", "11"),
    ("Delivery takes 23 days.", "Delivery takes 23 days, so it arrives on 26 March.", "26 March"),
]
SOURCED = [
    ("Our rating is 4.37 stars.", "The rating is 4.4 stars.", "4.4"),
    (PRICE, "The Pro plan now costs about 60 EUR a month.", "60 EUR"),
    ("Die Lieferung dauert drei Tage.", "Delivery takes 3 days.", "3"),
    (DIFF, "Pro used to cost 49 EUR per month.", "49 EUR"),
    (ORDER, "It ships on March 14, for €59.90.", "€59.90"),
    ("The Pro plan costs 59 EUR. The Team plan costs 95 EUR.", "The Team plan costs 95 EUR.", "95 EUR"),
    ("Pro plan costs rose. The Basic plan costs 19 EUR a month.\nPro: 59 EUR", "The Pro plan costs 59 EUR.", "59 EUR"),
    ("Der Chef sagte: Wir ziehen nach Leipzig um.", "Er sagt „wir ziehen nach Leipzig“.", "wir ziehen nach Leipzig"),
]


@pytest.fixture
def verdict(crew, outside):
    crew.apply({"a": outside.role("a", says("Done."))})
    run = crew.run("a")
    run.triggered_at = datetime(2027, 3, 3, 12, tzinfo=UTC)

    def verdict(source, answer, text):
        run.input = source
        figure = next(figure for figure in trace(run, answer) if figure.text == text)
        return answer, figure.status, figure.instead_of

    return verdict


def test_a_statement_that_is_repeated_with_another_figure_is_a_misquote(verdict):
    assert [verdict(*case[:3]) for case in MISQUOTED] == [(case[1], "unsourced", case[3]) for case in MISQUOTED]


@pytest.mark.parametrize(("cases", "status"), [(INVENTED, "unsourced"), (DERIVED, "derived"), (SOURCED, "sourced")])
def test_nothing_else_is(verdict, cases, status):
    assert [verdict(*case) for case in cases] == [(case[1], status, None) for case in cases]
