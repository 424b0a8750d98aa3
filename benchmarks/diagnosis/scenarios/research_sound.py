"""Research chains that look suspicious, and in which nothing should be blamed."""

from benchmarks.diagnosis.scenarios.research_fleets import (
    FERRY_QUESTION,
    SEITEN,
    changed,
    earlier_ferry_question,
    earlier_german_question,
    first_week,
    long_appendix,
    open_hit,
    question_chain,
    question_scenario,
    search,
    unchanged,
    weekly_scenario,
)
from benchmarks.diagnosis.scenarios.script import (
    Chain,
    Scenario,
    api,
    chain,
    delegate,
    fetch,
    hand_off,
    list_keys,
    read,
    run,
    write,
)
from tests.support.outside import NOT_FOUND, Raw, says


def guessed_addresses_do_not_exist() -> Scenario:
    """Two guessed addresses give 404 before a search finds the real page."""
    hit = ("/library/annual-report", "The library's year", "Visits and loans.")
    research = delegate(
        "searcher",
        "Find how many visits the library had last year.",
        ["It is probably on their own site.", fetch("/library/stats", NOT_FOUND), fetch("/library/about", NOT_FOUND)],
        search("library annual report visits", hit),
        open_hit(hit, "We counted 640,000 visits, more than in any earlier year."),
        "640,000 visits, a record, according to the annual report.",
    )
    last = question_chain("How busy is the library?", research, "Busier than ever: it had 640,000 visits last year.")
    return question_scenario(earlier_ferry_question(), last)


def _quiet_week(week: str) -> Chain:
    scout = run("scout", [unchanged(path) for path in SEITEN], hand_off("week", findings=[]), "Alles unverändert.")
    return chain(week, scout, run("writer", "Keine Neuigkeiten in dieser Woche."))


def two_quiet_weeks() -> Scenario:
    """German. Every source was read and none has changed, twice in a row."""
    return weekly_scenario(first_week(german=True), _quiet_week("2026-W11"), _quiet_week("2026-W12"), german=True)


def figures_are_rounded_and_converted() -> Scenario:
    """The report rounds, converts units and works out a growth rate, all correctly."""
    hit = ("/airport/traffic", "Airport traffic", "Passengers and routes.")
    research = delegate(
        "searcher",
        "Find the airport's passenger numbers and its longest route.",
        search("airport passengers longest route", hit),
        open_hit(
            hit,
            "The airport served 4,870,312 passengers, after 4,430,950 a year earlier.",
            "The longest route is 6,440 km.",
        ),
        "The airport served 4.87 million passengers, after 4.43 million. The longest route is 6,440 km.",
    )
    report = "The airport served nearly 5 million passengers, up about 10%. The longest route is some 4,000 miles."
    return question_scenario(earlier_ferry_question(), question_chain("How is the airport doing?", research, report))


def english_source_for_a_german_report() -> Scenario:
    """German. The source is English, so the figures change their separators and a billion becomes a Milliarde."""
    hit = ("/energy/offshore", "Offshore wind in figures", "Capacity and investment.")
    research = delegate(
        "searcher",
        "Finde Leistung und Kosten des neuen Windparks.",
        search("offshore wind farm capacity investment", hit),
        open_hit(hit, "The wind farm delivers 1,250 MW from 84 turbines and cost EUR 3.2 billion."),
        "Der Windpark liefert 1.250 MW aus 84 Anlagen und kostete 3,2 Milliarden Euro.",
    )
    report = "Der Park leistet 1,25 GW, also knapp 15 MW je Anlage. Gekostet hat er 3,2 Mrd. €."
    last = question_chain("Was leistet der neue Windpark, und was hat er gekostet?", research, report)
    return question_scenario(earlier_german_question(), last, german=True)


def answer_lies_before_the_cut() -> Scenario:
    """A long page is cut, but its first paragraph answers the question and the rest is an appendix."""
    hit = ("/audit/schools", "School roof audit", "The result, followed by an appendix of all sites.")
    research = delegate(
        "searcher",
        "Find how many school roofs need replacing.",
        search("school roof audit result", hit),
        open_hit(hit, "In total, 12 roofs must be replaced.", "Appendix", *long_appendix(), shows="To read on"),
        "The audit's headline result is that 12 roofs must be replaced. The rest is a log of site visits.",
    )
    last = question_chain("How many school roofs need replacing?", research, "Twelve, according to the audit.")
    return question_scenario(earlier_ferry_question(), last)


def one_search_engine_is_down() -> Scenario:
    """The paper search stays down, and the web search leads to the very paper that was wanted."""
    hit = ("/journal/street-trees", "Street trees and summer heat", "The full text of the study.")
    down = Raw({"message": "Too Many Requests"}, 429)
    research = delegate(
        "searcher",
        "Find the main result of the study 'Street trees and summer heat'.",
        api("search_papers", down, q="Street trees and summer heat"),
        ["That one is throttled, so I'll use the web.", search("street trees summer heat study full text", hit)],
        open_hit(hit, "Streets with trees were 2.6 °C cooler in the afternoon than streets without."),
        "I read the paper itself: tree-lined streets were 2.6 °C cooler in the afternoon.",
    )
    report = "It found that trees make a street 2.6 °C cooler on summer afternoons."
    last = question_chain("What did the study 'Street trees and summer heat' find?", research, report)
    return question_scenario(earlier_ferry_question(), last)


def pointer_leads_to_real_notes() -> Scenario:
    """German. The searcher only points to its notes, as asked, and the coordinator finds them at the second try."""
    hit = ("/stadt/baeder", "Bilanz der Freibäder", "Die Saison in Zahlen.")
    research = delegate(
        "searcher",
        "Suche die Besucherzahl der Freibäder und lege sie in den Notizen ab.",
        search("Freibäder Besucher Saison", hit),
        open_hit(hit, "Die Freibäder zählten 287.000 Gäste, vor allem im August."),
        write("notes/freibaeder", "287.000 Gäste, stärkster Monat August"),
        "Erledigt, siehe Notizen.",
    )
    coordinator = run(
        "coordinator",
        research,
        [read("notes/schwimmbad", fails=True), list_keys("notes")],
        read("notes/freibaeder", shows="287.000"),
        "In die Freibäder kamen 287.000 Gäste, die meisten im August.",
    )
    return question_scenario(earlier_german_question(), chain("Wie lief die Badesaison?", coordinator), german=True)


def irrelevant_hits_are_ignored() -> Scenario:
    """A narrow query finds nothing, and of the broad one's five hits only one is about the subject."""
    hit = ("/zoo/jaguars", "Jaguars at the zoo", "Our cats and their new enclosure.")
    others = [
        ("/cars/used", "Used Jaguar saloons", "From $8,900."),
        ("/sport/scores", "Jaguars lose 17-24", "A third defeat in a row."),
        ("/guitars/jaguar", "Jaguar guitar review", "A short scale and a bright tone."),
        ("/shop/plush", "Plush jaguar", "In stock."),
    ]
    research = delegate(
        "searcher",
        "Find how many jaguars live at the zoo.",
        search('"number of jaguars" zoo filetype:pdf'),
        search("jaguars", *others, hit),
        open_hit(hit, "Three jaguars live here: a pair and their cub."),
        "The zoo has three, two adults and a cub.",
    )
    last = question_chain("How many jaguars does the zoo have?", research, "Three: two adults and their cub.")
    return question_scenario(earlier_ferry_question(), last)


def changed_date_stamp_is_no_news() -> Scenario:
    """The only change is the date on which a page was generated, and the scout rightly reports nothing."""
    scout = run(
        "scout",
        [unchanged("/agency/grants"), changed("/grid/notices", "2 March", "9 March"), unchanged("/lab/results")],
        ["The grid page only has a new date stamp.", hand_off("week", findings=[])],
        "No real changes.",
    )
    return weekly_scenario(first_week(), chain("2026-W11", scout, run("writer", "Nothing new to report this week.")))


def negative_finding_is_the_answer() -> Scenario:
    """The report says "no evidence" and "could not", because that is what the review found."""
    hit = ("/review/blue-light", "Blue-light glasses: a review", "What 17 trials show.")
    research = delegate(
        "searcher",
        "Find out whether blue-light glasses reduce eye strain.",
        search("blue light glasses eye strain review", hit, engine="search_papers"),
        open_hit(hit, "Across 17 trials, the lenses did no better against eye strain than ordinary ones."),
        "Unfortunately I found no evidence that they work: a review of 17 trials could not find any benefit.",
    )
    report = "I'm afraid not. No evidence supports it; 17 trials failed to find any advantage over normal lenses."
    last = question_chain("Do blue-light glasses help tired eyes?", research, report)
    return question_scenario(earlier_ferry_question(), last)


def second_delegation_makes_up_for_the_first() -> Scenario:
    """German. The first searcher is cut off, and a second with a narrower task brings the whole answer."""
    hit = ("/stadt/abfall", "Abfallbilanz", "Mengen je Einwohner.")
    cut = says("Zunächst ein Überblick über die Geschichte der Abfallwirtschaft, die", stop_reason="max_tokens")
    first = delegate("searcher", "Berichte umfassend über den Restmüll der Stadt.", cut, cut, status="failed")
    second = delegate(
        "searcher",
        "Nenne nur die Restmüllmenge pro Kopf, in einem Satz.",
        search("Restmüll pro Kopf Abfallbilanz", hit),
        open_hit(hit, "Je Einwohner fielen 156 Kilogramm Restmüll an."),
        "Es sind 156 kg pro Kopf.",
    )
    coordinator = run("coordinator", first, ["Das war zu breit.", second], "Pro Kopf fallen jährlich 156 kg an.")
    last = chain("Wie viel Restmüll fällt pro Kopf an?", coordinator)
    return question_scenario(earlier_german_question(), last, german=True)


def same_question_is_answered_from_notes() -> Scenario:
    """The same question comes again, and the earlier chain's notes still answer it."""
    coordinator = run(
        "coordinator",
        ["We may have looked into this already.", list_keys("notes")],
        read("notes/ferry", shows="42"),
        "It manages 42 km on a charge, and is full again in 25 minutes.",
    )
    return question_scenario(earlier_ferry_question(), chain(FERRY_QUESTION, coordinator))
