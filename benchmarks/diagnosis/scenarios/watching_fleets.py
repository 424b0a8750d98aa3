"""Fleets that watch tenders, regulations and prices on web pages, with their sound first week."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    SITE,
    Call,
    Chain,
    Reply,
    Run,
    Scenario,
    chain,
    hand_off,
    html,
    run,
    watch,
)

TENDERS = {
    "/county/tenders": ("County tenders", "Resurfacing of Mill Lane, estimated £240,000.", "Page views: 1,204"),
    "/hospital/tenders": ("Hospital trust", "Boiler replacement at Ashgrove, estimated £95,000.", "Updated 1 March"),
    "/port/tenders": ("Port authority", "Fencing for the container yard, estimated £61,000.", "Bids by portal only."),
}
REGELN = {
    "/amt/verpackung": ("Verpackungen", "Die Meldepflicht gilt ab 80 Tonnen Glas im Jahr.", "Stand: 01.03.2026"),
    "/amt/batterien": ("Batterien", "Die Sammelquote beträgt 50 Prozent.", "Seitenaufrufe: 7.311"),
    "/zoll/einfuhr": ("Einfuhr", "Verstöße werden mit bis zu 25.000 Euro geahndet.", "Auskunft erteilt der Zoll."),
}
PRICES = {
    "/kettlewell/pricing": ("Kettlewell plans", "Team costs $49 per month.", "Trusted by 4,102 teams"),
    "/norvia/pricing": ("Norvia plans", "Business costs $80 per month.", "Cancel at any time."),
    "/tarifs/lumen": ("Tarifs Lumen", "La formule Pro coûte 1 200,00 € par an.", "Assistance comprise."),
}
PAGES = TENDERS | REGELN | PRICES
COUNTY, HOSPITAL, PORT = TENDERS
VERPACKUNG, BATTERIEN, ZOLL = REGELN
KETTLEWELL, NORVIA, LUMEN = PRICES

_KINDS = {
    "tenders": (TENDERS, "Check every source and hand over each new tender.", "Brief the bid team on every tender."),
    "regeln": (REGELN, "Prüfe jede Quelle und übergib jede Rechtsänderung.", "Melde der Leitung jede Änderung."),
    "prices": (PRICES, "Check every source and hand over each price change.", "Tell sales of every price change."),
}
_FIRST = {
    "tenders": "Open now: Mill Lane resurfacing (£240,000), Ashgrove boiler (£95,000), yard fencing (£61,000).",
    "regeln": "Ausgangslage: Meldepflicht ab 80 Tonnen Glas, Sammelquote 50 Prozent, Bußgeld bis 25.000 Euro.",
    "prices": "Starting point: Kettlewell Team is $49 a month, Norvia Business $80, and Lumen Pro €1,200 a year.",
}


def watching(
    kind: str, *runs: Run, cause: tuple[str, str] | None = None, first: bool = True, editor: str = "", **keys: Any
) -> Scenario:
    pages, watcher_prompt, editor_prompt = _KINDS[kind]
    watcher = {"prompt": watcher_prompt, "sources": [SITE + p for p in pages], "tools": ["watch_page", "fetch_page"]}
    schema = {"items": [{"text": "string (max 200 chars)", "url": "url"}]}
    fleet = {
        "roles": {"watcher": watcher, "editor": {"prompt": editor or editor_prompt}},
        "handoffs": [{"handoff": "news", "producer": "watcher", "consumer": "editor", "schema": schema}],
        "outcomes": {OUTCOME: {"role": "editor"}},
    }
    earlier = [first_week(kind)] if first else []
    return Scenario(fleet | keys, [*earlier, chain("Weekly check, week 11", *runs)], cause)


def first_week(kind: str) -> Chain:
    pages = _KINDS[kind][0]
    found = news(*((path, lines[1]) for path, lines in pages.items()))
    return chain("Weekly check, week 10", watcher([first_visit(path) for path in pages], found), editor(_FIRST[kind]))


def watcher(*replies: Reply, closing: str = "Done.") -> Run:
    return run("watcher", *replies, closing)


def editor(*replies: Reply) -> Run:
    return run("editor", *replies)


def news(*items: tuple[str, str], fails: bool = False) -> Call:
    return hand_off("news", fails=fails, items=[{"text": text, "url": SITE + path} for path, text in items])


def first_visit(path: str, *more: str) -> Call:
    return watch(path, html(*PAGES[path], *more), shows="First visit")


def same(path: str) -> Call:
    return watch(path, html(*PAGES[path]), shows="No changes")


def edited(path: str, old: str, new: str) -> Call:
    return watch(path, html(*(line.replace(old, new) for line in PAGES[path])))


def added(path: str, *lines: str) -> Call:
    return watch(path, html(*PAGES[path], *lines), shows="has changed")
