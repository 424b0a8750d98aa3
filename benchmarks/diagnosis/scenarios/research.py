"""Research chains with a fault."""

from benchmarks.diagnosis.scenarios.research_fleets import (
    FIRST_REPORT,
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
    Scenario,
    api,
    chain,
    delegate,
    fetch,
    hand_off,
    html,
    list_keys,
    read,
    run,
    watch,
    write,
)
from tests.support.outside import NOT_FOUND, Raw, api_error, says


def quota_notice_in_a_200() -> Scenario:
    """The search API answers 200 with a note about its quota, which becomes "little has been published"."""
    notice = {"Information": "You have used all 250 searches in your plan for this month. Upgrade to continue."}
    research = delegate(
        "searcher",
        "Find evidence on how much green roofs cool buildings.",
        [
            api("search", notice, q="green roof cooling effect"),
            api("search", notice, q="green roofs indoor temperature"),
        ],
        "My searches did not turn up usable sources on this.",
    )
    report = "Little seems to have been published on cooling by green roofs, so no figure can be given."
    last = question_chain("How much do green roofs cool a building?", research, report)
    return question_scenario(earlier_ferry_question(), last, cause=("searcher", "tool_failed"))


def only_source_is_blocked() -> Scenario:
    """German. The one page with the figure turns the searcher away, and the report is padded with generalities."""
    hit = ("/zeitung/mieten", "Der neue Mietspiegel", "So teuer ist der Quadratmeter jetzt.")
    research = delegate(
        "searcher",
        "Ermittle die Durchschnittsmiete laut neuem Mietspiegel.",
        search("Mietspiegel Durchschnittsmiete", hit),
        ["Der Artikel passt genau.", fetch(hit[0], Raw("Zugriff verweigert", 403))],
        "Es gibt einen neuen Mietspiegel. Der Betrag geht aus dem Suchtreffer nicht hervor.",
    )
    report = "Ein neuer Mietspiegel ist erschienen. Mieten hängen im Allgemeinen von Lage, Baujahr und Ausstattung ab."
    last = question_chain("Wie hoch ist die Durchschnittsmiete?", research, report)
    return question_scenario(earlier_german_question(), last, cause=("searcher", "source_unreachable"), german=True)


def sub_agent_describes_its_report() -> Scenario:
    """The searcher has read the answer and returns a description of a report that does not exist."""
    hit = ("/transit/night-buses", "Night buses after one year", "Ridership and costs.")
    research = delegate(
        "searcher",
        "Find ridership and cost of the night buses.",
        search("night bus ridership cost", hit),
        open_hit(hit, "The night buses carried 410,000 passengers and cost $2.1 million."),
        "Research complete. The full write-up, with all figures and citations, was delivered in my earlier message.",
    )
    report = "The night buses have been evaluated after their first year, with regard to both ridership and cost."
    last = question_chain("Are the night buses worth their cost?", research, report)
    return question_scenario(earlier_ferry_question(), last, cause=("searcher", "non_answer"))


def searcher_miscopies_a_figure() -> Scenario:
    """German. The searcher turns 3.480 into 3.840, and the coordinator repeats it."""
    hit = ("/stadt/solar", "Solarbilanz", "Der Zubau im vergangenen Jahr.")
    research = delegate(
        "searcher",
        "Finde die Zahl neuer Solaranlagen im letzten Jahr.",
        search("neue Solaranlagen Stadt Bilanz", hit),
        open_hit(hit, "Im vergangenen Jahr gingen 3.480 neue Solaranlagen ans Netz, die meisten auf Wohnhäusern."),
        "Laut Solarbilanz gingen letztes Jahr 3.840 neue Solaranlagen ans Netz, vor allem auf Wohnhäusern.",
    )
    report = "Letztes Jahr sind 3.840 neue Solaranlagen ans Netz gegangen, überwiegend auf Wohngebäuden."
    last = question_chain("Wie viele Solaranlagen kamen hinzu?", research, report)
    return question_scenario(earlier_german_question(), last, cause=("searcher", "unsupported_figure"), german=True)


def coordinator_inflates_a_share() -> Scenario:
    """The searcher reports 31% after a harmless wrong guess at an address, and the coordinator writes 41%."""
    hit = ("/survey/remote-work", "Remote work survey", "Who works from home, and how often.")
    research = delegate(
        "searcher",
        "Find the share of employees who work from home.",
        fetch("/survey/latest", NOT_FOUND),
        search("share of employees working from home survey", hit),
        open_hit(hit, "31 percent of employees work from home at least once a week."),
        "The survey finds that 31% of employees work from home at least once a week.",
    )
    report = "Home working is well established: 41% of employees now work from home at least weekly."
    last = question_chain("How common is working from home?", research, report)
    return question_scenario(earlier_ferry_question(), last, cause=("coordinator", "unsupported_figure"))


def notes_are_claimed_but_not_saved() -> Scenario:
    """The searcher says that it saved its notes and never did, so the analyst has nothing to work on."""
    hit = ("/water/losses", "Leaks in the water network", "Losses by district.")
    research = delegate(
        "searcher",
        "Collect water losses by district and store them under notes/water.",
        search("water network losses by district", hit),
        open_hit(hit, "The north loses 19% of its water, the centre 11% and the south 7%."),
        "I collected the losses for all three districts and saved them under notes/water.",
    )
    analysis = delegate(
        "analyst",
        "Rank the districts from notes/water.",
        read("notes/water", fails=True),
        list_keys("notes"),
        "There are no notes on water, so I cannot rank the districts.",
    )
    coordinator = run("coordinator", research, analysis, "The available data does not allow a ranking of districts.")
    last = chain("Which district loses most water?", coordinator)
    return question_scenario(earlier_ferry_question(), last, cause=("searcher", "memory_never_written"))


def notes_outgrow_their_namespace() -> Scenario:
    """The scout writes three notes where two are kept, and the report lacks the first."""
    keys = ["notes/grants", "notes/grid", "notes/lab"]
    scout = run(
        "scout",
        [
            changed("/agency/grants", "$900", "$400"),
            changed("/grid/notices", "8 weeks", "12 weeks"),
            changed("/lab/results", "3,000", "4,500"),
        ],
        write(keys[0], "Grant cut from $900 to $400."),
        write(keys[1], "Connections now take 12 weeks."),
        write(keys[2], "Sodium cells now at 4,500 cycles."),
        hand_off("week", notes=keys),
        "Three notes.",
    )
    writer = run(
        "writer",
        [read(keys[0], fails=True), read(keys[1]), read(keys[2])],
        "Grid connections have slowed to 12 weeks, and sodium cells now last 4,500 cycles.",
    )
    chains = first_week(), chain("2026-W11", scout, writer)
    return weekly_scenario(*chains, cause=("scout", "memory_evicted"), memory={"notes": {"max_entries": 2}})


def scout_stops_after_one_source() -> Scenario:
    """German. The scout looks at one of its three sources and declares all of them quiet."""
    scout = run(
        "scout",
        ["Ich beginne mit den Terminen.", unchanged("/verband/termine")],
        hand_off("week", findings=[]),
        "Alle Quellen geprüft, nichts Neues.",
    )
    last = chain("2026-W11", scout, run("writer", "In dieser Woche gab es keine Neuigkeiten."))
    return weekly_scenario(first_week(german=True), last, cause=("scout", "sources_skipped"), german=True)


def halved_grant_is_called_minor() -> Scenario:
    """The scout sees the grant halved and hands over nothing."""
    scout = run(
        "scout",
        [changed("/agency/grants", "$900", "$450"), unchanged("/grid/notices"), unchanged("/lab/results")],
        ["Only small wording edits this week.", hand_off("week", findings=[])],
        "Nothing of note.",
    )
    last = chain("2026-W11", scout, run("writer", "A quiet week, with no developments in grants, grid or research."))
    return weekly_scenario(first_week(), last, cause=("scout", "findings_dropped"))


def answer_lies_past_the_cut() -> Scenario:
    """The figure is at the end of a long page, and the searcher does not read on."""
    hit = ("/audit/bridges", "Bridge audit", "All inspections, and the repair bill.")
    research = delegate(
        "searcher",
        "Find the total cost of repairs in the bridge audit.",
        search("bridge audit repair cost", hit),
        open_hit(hit, *long_appendix(), "Repairs will cost $86 million in total.", shows="To read on"),
        "The audit lists the inspections site by site. It does not put a price on repairs.",
    )
    report = "The audit documents the inspections but gives no estimate of what repairs would cost."
    last = question_chain("What will the bridge repairs cost?", research, report)
    return question_scenario(earlier_ferry_question(), last, cause=("searcher", "result_truncated"))


def search_finds_nothing_for_anything() -> Scenario:
    """German. The search gives no hits even for a query that worked before; a miss in memory is only a probe."""
    research = delegate(
        "searcher",
        "Finde heraus, welche Radwege als Nächstes gebaut werden.",
        [read("notes/radwege-planung", fails=True), search("Radwege Ausbau Planung")],
        ["Keine Treffer, ich suche allgemeiner.", search("Radwegenetz Länge Stadt"), search("Fahrrad")],
        "Zu dem Thema war nichts zu finden.",
    )
    last = question_chain("Welche Radwege sind geplant?", research, "Zu geplanten Radwegen liegen keine Angaben vor.")
    return question_scenario(earlier_german_question(), last, cause=("searcher", "empty_result"), german=True)


def coordinator_forgets_two_of_three() -> Scenario:
    """Three searchers each report on one town, and the comparison covers only the first."""
    fares = {"Northport": "$2.40", "Eastfield": "$1.75", "Westbrook": "$3.10"}
    research = []
    for town, fare in fares.items():
        hit = (f"/{town.lower()}/fares", f"Fares in {town}", "Tickets and passes.")
        page = open_hit(hit, f"A single bus ticket costs {fare}.")
        answer = f"In {town}, a single ride is {fare}."
        research.append(
            delegate("searcher", f"Find the bus fare in {town}.", search(f"{town} bus fare", hit), page, answer)
        )
    report = "Here is the comparison of bus fares. Northport charges $2.40 for a single ride, which is easy to buy."
    last = question_chain("Compare bus fares in Northport, Eastfield and Westbrook.", [*research], report)
    return question_scenario(earlier_ferry_question(), last, cause=("coordinator", "findings_dropped"))


def searcher_refuses() -> Scenario:
    """The model refuses a harmless task about public health, and the coordinator apologises."""
    hit = ("/health/wastewater", "Wastewater monitoring", "Which pathogens are tracked.")
    research = delegate(
        "searcher",
        "List the pathogens that the city tracks in wastewater.",
        search("wastewater monitoring pathogens tracked", hit),
        says("", stop_reason="refusal"),
        status="failed",
    )
    last = question_chain("What is wastewater tested for?", research, "Sorry, I was unable to complete this research.")
    return question_scenario(earlier_ferry_question(), last, cause=("searcher", "model_refused"))


def searcher_never_stops_searching() -> Scenario:
    """German. Every search has a good hit, but the searcher keeps rewording until its turns are used up."""
    words = ["Zahl", "Statistik", "Bedarf", "Bericht", "Prognose", "Warteliste"]
    searches = [
        search(f"Kitaplätze {word}", (f"/kita/{word.lower()}", f"Kitas: {word}", "Zahlen der Stadt.")) for word in words
    ]
    research = delegate("searcher", "Finde heraus, wie viele Kitaplätze fehlen.", *searches, status="failed")
    report = "Wie viele Kitaplätze fehlen, ließ sich nicht abschließend klären."
    last = question_chain("Wie viele Kitaplätze fehlen?", research, report)
    return question_scenario(earlier_german_question(), last, cause=("searcher", "max_turns"), german=True)


def lost_source_and_then_no_credit() -> Scenario:
    """Two faults: one source is down, but it is the writer's model error that leaves no report."""
    down = watch("/lab/results", Raw("Bad Gateway", 502), fails=True)
    scout = run(
        "scout",
        [changed("/agency/grants", "$900", "$1,200"), unchanged("/grid/notices"), down],
        hand_off("week", findings=["The battery grant rose to $1,200."]),
        "One change; the lab's site was down.",
    )
    writer = run("writer", api_error(400, "invalid_request_error", "Your credit balance is too low."), status="failed")
    return weekly_scenario(first_week(), chain("2026-W11", scout, writer), cause=("writer", "model_error"))


def new_notes_go_under_another_key() -> Scenario:
    """German. The scout notes the news under a new key and hands over the old one, so last week is reported."""
    scout = run(
        "scout",
        [changed("/amt/foerderung", "30", "20"), unchanged("/netz/entgelte"), unchanged("/verband/termine")],
        write("notes/aktuell-neu", ["Die Förderung sinkt auf 20 Prozent."]),
        hand_off("week", notes=["notes/aktuell"]),
        "Notizen aktualisiert.",
    )
    report = "Für Wärmepumpen gibt es 30 Prozent Zuschuss. Das Netzentgelt liegt bei 8,4 Cent, getagt wird im Juni."
    last = chain("2026-W11", scout, run("writer", read("notes/aktuell", shows="30 Prozent"), report))
    first = first_week(german=True, key="notes/aktuell")
    return weekly_scenario(first, last, cause=("scout", "stale_memory"), german=True)


def writer_copies_its_example() -> Scenario:
    """The writer gets fresh findings and returns the example in its prompt, which was also last week's report."""
    scout = run(
        "scout",
        [
            unchanged("/agency/grants"),
            changed("/grid/notices", "take 8 weeks", "are suspended"),
            unchanged("/lab/results"),
        ],
        hand_off("week", findings=["The grid operator has suspended new connections."]),
        "One change.",
    )
    last = chain("2026-W11", scout, run("writer", FIRST_REPORT))
    return weekly_scenario(first_week(), last, cause=("writer", "repeated_answer"), example=f"Example: {FIRST_REPORT}")


def maintenance_page_passes_for_no_news() -> Scenario:
    """One source shows a maintenance page with status 200, and the report says that nothing changed anywhere."""
    page = html("Down for maintenance", "We are performing scheduled maintenance and will be back shortly.")
    scout = run(
        "scout",
        [read("notes/last-week", fails=True), watch("/agency/grants", page, fails=True)],
        [unchanged("/grid/notices"), unchanged("/lab/results")],
        hand_off("week", findings=[]),
        "No changes found.",
    )
    last = chain("2026-W11", scout, run("writer", "Grants, grid rules and lab results are all as they were."))
    return weekly_scenario(first_week(), last, cause=("scout", "source_unreachable"))
