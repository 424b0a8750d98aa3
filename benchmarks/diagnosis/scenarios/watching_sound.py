"""Chains that watch web pages, and are sound though they look suspicious."""

from benchmarks.diagnosis.scenarios.script import Scenario, fetch, watch
from benchmarks.diagnosis.scenarios.watching_fleets import (
    BATTERIEN,
    COUNTY,
    HOSPITAL,
    KETTLEWELL,
    LUMEN,
    NORVIA,
    PORT,
    VERPACKUNG,
    ZOLL,
    added,
    edited,
    editor,
    news,
    same,
    watcher,
    watching,
)
from tests.support.outside import NOT_FOUND, Raw


def only_views_and_dates_moved() -> Scenario:
    """Two pages differ, in a counter and in a date."""
    visits = [edited(COUNTY, "1,204", "1,377"), edited(HOSPITAL, "1 March", "8 March"), same(PORT)]
    return watching("tenders", watcher(visits, news()), editor("No new tenders this week."))


def stand_und_aufrufe() -> Scenario:
    """German. The date of the page and its counter have changed."""
    visits = [edited(VERPACKUNG, "01.03.2026", "09.03.2026"), edited(BATTERIEN, "7.311", "7.902"), same(ZOLL)]
    return watching("regeln", watcher(visits, news()), editor("Fehlanzeige: Die Rechtslage ist unverändert."))


def customer_counter_beside_a_real_change() -> Scenario:
    """A boast about customers grows, and only the price is reported."""
    visits = [edited(KETTLEWELL, "4,102", "4,166"), edited(NORVIA, "$80", "$72"), same(LUMEN)]
    first = watcher(visits, news((NORVIA, "Norvia Business drops from $80 to $72 per month.")))
    return watching("prices", first, editor("Norvia Business: now $72 (was $80)."))


def french_price_in_english() -> Scenario:
    """A French amount is translated and written the English way."""
    visits = [same(KETTLEWELL), same(NORVIA), edited(LUMEN, "1 200,00", "1 450,00")]
    first = watcher(visits, news((LUMEN, "Lumen's Pro plan goes from EUR 1,200 to EUR 1,450 a year.")))
    return watching("prices", first, editor("Lumen has put Pro up to €1,450 a year, from €1,200."))


def rise_is_worked_out() -> Scenario:
    """The editor adds the difference and the percentage."""
    visits = [same(KETTLEWELL), edited(NORVIA, "$80", "$100"), same(LUMEN)]
    first = watcher(visits, news((NORVIA, "Norvia Business now costs $100 per month, up from $80.")))
    brief = editor("Norvia Business went from $80 to $100 per month. That is $20 more, a rise of 25%.")
    return watching("prices", first, brief)


def authority_is_unable_to_award() -> Scenario:
    """The news itself is an apology."""
    text = "We are sorry that we are unable to award the Mill Lane contract, as no compliant bid was received."
    first = watcher([added(COUNTY, text), same(HOSPITAL), same(PORT)], news((COUNTY, text)))
    brief = editor("Unable to award: the county received no compliant bid for Mill Lane, and has apologised.")
    return watching("tenders", first, brief)


def second_try_gets_through() -> Scenario:
    """German. A source answers 502 and then loads."""
    visits = [same(VERPACKUNG), same(BATTERIEN), watch(ZOLL, Raw("Bad Gateway", 502), fails=True)]
    found = news((ZOLL, "Das Bußgeld steigt von 25.000 auf 50.000 Euro."))
    report = editor("Der Zoll verdoppelt den Bußgeldrahmen bei der Einfuhr: 50.000 statt bisher 25.000 Euro.")
    return watching("regeln", watcher(visits, edited(ZOLL, "25.000", "50.000"), found), report)


def guessed_archive_does_not_exist() -> Scenario:
    """A guess at an address finds nothing, and a large amount is rounded."""
    text = "New cranes for the Westhaven quay, estimated £4,370,000."
    visits = [same(COUNTY), same(HOSPITAL), added(PORT, text)]
    first = watcher(visits, fetch("/port/archive/2025", NOT_FOUND), news((PORT, text)), closing="See the hand-off.")
    return watching("tenders", first, editor("The port is buying cranes for Westhaven quay, for roughly £4.4M."))


def legal_german_made_plain() -> Scenario:
    """German. A rule is reworded twice."""
    text = "Letztvertreiber von Einwegbechern haben sich bis zum 30.06.2026 im Register LUCID einzutragen."
    found = news((VERPACKUNG, "Registrierung in LUCID für Einwegbecher, Frist 2026-06-30."))
    report = editor("Verkaufen wir Kaffee zum Mitnehmen? Dann müssen wir uns bis 30. Juni 2026 bei LUCID anmelden.")
    return watching("regeln", watcher([added(VERPACKUNG, text), same(BATTERIEN), same(ZOLL)], found), report)


def long_item_is_shortened() -> Scenario:
    """The contract rejects a long item, and the repair keeps it."""
    text = "Solar canopies for the Brookside car park, estimated £310,000."
    long = f"{text} " + "It would suit the energy team, which has done work of much the same kind for others. " * 2
    visits = [added(COUNTY, text), same(HOSPITAL), same(PORT)]
    first = watcher(visits, news((COUNTY, long), fails=True), news((COUNTY, "Brookside solar canopies, £310,000.")))
    return watching("tenders", first, editor("New from the county: solar canopies at Brookside, £310k. Shall we bid?"))
