"""Two research fleets with their sound earlier chains: one answers a question, and one writes a weekly report."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    SITE,
    Call,
    Chain,
    Scenario,
    api,
    chain,
    delegate,
    fetch,
    hand_off,
    html,
    http_tool,
    read,
    run,
    watch,
    write,
)

Cause = tuple[str, str] | None
Hit = tuple[str, str, str]  # path, title and snippet


def question_scenario(*chains: Chain, cause: Cause = None, german: bool = False) -> Scenario:
    prompts = (
        "Answer the question in a short report. Delegate the research.",
        "Search, read the best pages and report what they say.",
        "Draw conclusions from the notes in memory.",
    )
    if german:
        prompts = (
            "Beantworte die Frage in einem kurzen Bericht. Lass recherchieren.",
            "Suche, lies die besten Seiten und berichte, was dort steht.",
            "Werte die Notizen im Speicher aus.",
        )
    tools = ["search", "search_papers", "fetch_page"]
    fleet = {
        "roles": {
            "coordinator": {"prompt": prompts[0], "delegates": ["searcher", "analyst"], "memory": {"read": ["notes"]}},
            "searcher": {"prompt": prompts[1], "tools": tools, "memory": {"write": ["notes"]}, "max_turns": 6},
            "analyst": {"prompt": prompts[2], "memory": {"read": ["notes"]}},
        },
        "tools": http_tool("search", "Searches the web.", {"q": "string"})
        | http_tool("search_papers", "Searches scientific papers.", {"q": "string"}),
        "outcomes": {OUTCOME: {"role": "coordinator"}},
    }
    return Scenario(fleet, list(chains), cause)


def search(query: str, *hits: Hit, engine: str = "search") -> Call:
    results = [{"title": title, "url": SITE + path, "snippet": snippet} for path, title, snippet in hits]
    return api(engine, {"query": query, "results": results}, q=query)


def open_hit(hit: Hit, *paragraphs: str, shows: str = "") -> Call:
    path, title, snippet = hit
    return fetch(path, html(title, snippet, *paragraphs), shows=shows)


def question_chain(question: str, research: Call | list[str | Call], report: str) -> Chain:
    return chain(question, run("coordinator", research, report))


FERRY_QUESTION = "How far can the new electric ferry go on one charge?"


def earlier_ferry_question() -> Chain:
    hit = ("/harbour/ferry", "The harbour's electric ferry", "What the first season has shown.")
    other = ("/blog/boats", "Ten boats to see this summer", "From paddle steamers to ferries.")
    research = delegate(
        "searcher",
        "Find the range of the harbour's electric ferry.",
        search("electric ferry harbour range", hit, other),
        open_hit(hit, "The ferry covers 42 km on one charge and recharges in 25 minutes."),
        write("notes/ferry", {"range_km": 42, "charging_minutes": 25, "source": SITE + hit[0]}),
        f"The operator gives 42 km per charge, with 25 minutes to recharge ({SITE}{hit[0]}).",
    )
    return question_chain(FERRY_QUESTION, research, "It manages 42 km on a charge, and is full again in 25 minutes.")


def earlier_german_question() -> Chain:
    hit = ("/stadt/radverkehr", "Bericht zum Radverkehr", "Wie das Netz gewachsen ist.")
    research = delegate(
        "searcher",
        "Finde die Länge des städtischen Radwegenetzes.",
        search("Radwegenetz Länge Stadt", hit),
        open_hit(hit, "Das Radwegenetz ist 312 Kilometer lang. Im Vorjahr kamen 18 Kilometer hinzu."),
        write("notes/radwege", "312 km, davon 18 km neu"),
        "Laut Stadt sind es 312 km, davon 18 km aus dem Vorjahr.",
    )
    return question_chain("Wie lang ist das Radwegenetz?", research, "Das Netz misst 312 km; 18 km davon sind neu.")


PAGES = {
    "/agency/grants": ("Storage grants", "Home batteries get a grant of $900.", "Apply before installation."),
    "/grid/notices": ("Grid notices", "New connections take 8 weeks.", "Page generated on 2 March."),
    "/lab/results": ("Lab results", "Sodium cells reached 3,000 cycles.", "Tests run at room temperature."),
}
SEITEN = {
    "/amt/foerderung": ("Förderung", "Wärmepumpen werden mit 30 Prozent gefördert.", "Anträge nur online."),
    "/netz/entgelte": ("Netzentgelte", "Der Arbeitspreis beträgt 8,4 Cent.", "Gültig für Haushalte."),
    "/verband/termine": ("Termine", "Die Fachtagung findet im Juni statt.", "Gäste sind willkommen."),
}
FIRST_REPORT = "Home batteries get $900, a grid connection takes 8 weeks, and sodium cells stand at 3,000 cycles."


def weekly_scenario(
    *chains: Chain, cause: Cause = None, german: bool = False, example: str = "", **keys: Any
) -> Scenario:
    prompts = ("Check every source, note what is new, and hand over.", "Write the weekly report on energy storage.")
    if german:
        prompts = ("Prüfe jede Quelle, notiere Neues und übergib es.", "Schreibe den Wochenbericht zur Wärmewende.")
    sources = [SITE + path for path in (SEITEN if german else PAGES)]
    schema = {"findings?": ["string"], "notes?": ["string"]}
    fleet = {
        "roles": {
            "scout": {
                "prompt": prompts[0],
                "sources": sources,
                "tools": ["watch_page"],
                "memory": {"write": ["watch", "notes"]},
            },
            "writer": {"prompt": f"{prompts[1]} {example}".strip(), "memory": {"read": ["notes"]}},
        },
        "handoffs": [{"handoff": "week", "producer": "scout", "consumer": "writer", "schema": schema}],
        "outcomes": {OUTCOME: {"role": "writer"}},
    }
    return Scenario(fleet | keys, list(chains), cause)


def unchanged(path: str) -> Call:
    return watch(path, html(*(PAGES | SEITEN)[path]), shows="No changes")


def changed(path: str, old: str, new: str) -> Call:
    lines = [line.replace(old, new) for line in (PAGES | SEITEN)[path]]
    return watch(path, html(*lines), shows="has changed")


def first_week(*, german: bool = False, key: str = "") -> Chain:
    """With `key`, the findings travel through that memory entry."""
    pages = SEITEN if german else PAGES
    visits: list[str | Call] = [watch(path, html(*lines), shows="First visit") for path, lines in pages.items()]
    findings = [lines[1] for lines in pages.values()]
    report = "Stand: 30 Prozent Förderung, 8,4 Cent Netzentgelt, Fachtagung im Juni." if german else FIRST_REPORT
    if not key:
        return chain(
            "2026-W10", run("scout", visits, hand_off("week", findings=findings), "OK."), run("writer", report)
        )
    scout = run("scout", visits, write(key, findings), hand_off("week", notes=[key]), "OK.")
    return chain("2026-W10", scout, run("writer", read(key), report))


def long_appendix() -> list[str]:
    """More than is shown of a page at once."""
    return [f"Site {number} was inspected as planned, and its records were complete." for number in range(1000)]
