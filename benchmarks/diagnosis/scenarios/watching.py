"""Chains that watch web pages, with a fault."""

from benchmarks.diagnosis.scenarios.script import SITE, Scenario, fetch, html, run, watch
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
    first_visit,
    news,
    same,
    watcher,
    watching,
)
from tests.support.outside import NOT_FOUND, Raw

ROOF = "Roof repairs at Thornbury Primary School, estimated £182,000."
LIFTS = "Lift maintenance across the Eastfield wards, estimated £74,500."
DREDGING = "Dredging of the Saltmarsh berth, estimated £1,350,000."


def portal_blocks_robots() -> Scenario:
    """One of three portals answers 403, and the brief calls the week quiet."""
    blocked = watch(PORT, Raw("Access denied. Ray ID 8c1f02. Enable cookies to continue.", 403), fails=True)
    runs = watcher([same(COUNTY), same(HOSPITAL), blocked], news()), editor("A quiet week: no new tenders to bid on.")
    return watching("tenders", *runs, cause=("watcher", "source_unreachable"))


def source_moved_in_a_relaunch() -> Scenario:
    """German. A listed source is gone, and the home page that is read in its place says nothing."""
    visits = [same(VERPACKUNG), watch(BATTERIEN, Raw("Diese Seite gibt es nicht mehr.", 410), fails=True), same(ZOLL)]
    home = fetch("/amt", html("Willkommen", "Unser Auftritt erstrahlt in neuem Glanz."))
    report = editor("In dieser Woche besteht kein Handlungsbedarf.")
    return watching("regeln", watcher(visits, home, news()), report, cause=("watcher", "source_unreachable"))


def stops_after_the_first_find() -> Scenario:
    """The watcher is content with one tender and never opens the other two portals."""
    first = watcher(added(COUNTY, ROOF), news((COUNTY, ROOF)), closing="I reviewed all of the portals. One new tender.")
    brief = editor("**One new tender.** The county wants the roof of Thornbury Primary School repaired (£182,000).")
    return watching("tenders", first, brief, cause=("watcher", "sources_skipped"))


def customs_page_is_assumed_unchanged() -> Scenario:
    """German. One source is left out because it rarely changes, beside a harmless guess at a feed."""
    visits = ["Die Zollseite ändert sich erfahrungsgemäß kaum.", same(VERPACKUNG), same(BATTERIEN)]
    first = watcher(visits, fetch("/amt/feed.xml", NOT_FOUND), news())
    return watching("regeln", first, editor("Keine Rechtsänderungen."), cause=("watcher", "sources_skipped"))


def new_tender_is_taken_for_noise() -> Scenario:
    """The diff shows a large new tender, and the watcher hands over nothing."""
    first = watcher([same(COUNTY), same(HOSPITAL), added(PORT, DREDGING)], news(), closing="Only layout changes.")
    brief = editor("Nothing new has been published since last week.")
    return watching("tenders", first, brief, cause=("watcher", "findings_dropped"))


def small_edit_with_large_effect_is_missed() -> Scenario:
    """German. Two rules change, one of them by a single figure, and only the other is handed over."""
    neu = "Händler müssen künftig auch Akkus von Elektrorollern kostenlos zurücknehmen."
    visits = [edited(VERPACKUNG, "80 Tonnen", "35 Tonnen"), added(BATTERIEN, neu), same(ZOLL)]
    report = editor("Eine Änderung: Akkus von Elektrorollern sind vom Handel künftig kostenlos zurückzunehmen.")
    return watching("regeln", watcher(visits, news((BATTERIEN, neu))), report, cause=("watcher", "findings_dropped"))


def brief_leaves_out_the_largest_tender() -> Scenario:
    """Three tenders are handed over, and the brief speaks of two."""
    visits = [added(COUNTY, ROOF), added(HOSPITAL, LIFTS), added(PORT, DREDGING)]
    first = watcher(visits, news((COUNTY, ROOF), (HOSPITAL, LIFTS), (PORT, DREDGING)))
    brief = editor(
        "## This week's opportunities\n\n- **Thornbury Primary School**: roof repairs, about £182,000\n"
        "- **Eastfield wards**: lift maintenance, about £74,500\n\nLet me know if you'd like a bid/no-bid sheet."
    )
    return watching("tenders", first, brief, cause=("editor", "findings_dropped"))


def rejected_items_are_thrown_away() -> Scenario:
    """A finding is too long for the contract, and the second payload is empty."""
    long = (
        "Norvia has raised its Business plan from $80 to $95 per month. No announcement accompanies the change, and "
        "the page does not say whether existing customers keep their rate, so renewals may be an opening for us."
    )
    visits = [same(KETTLEWELL), edited(NORVIA, "$80", "$95"), same(LUMEN)]
    first = watcher(visits, news((NORVIA, long), fails=True), ["Let me try a minimal payload.", news()])
    return watching("prices", first, editor("Competitors' prices held steady."), cause=("watcher", "contract_violated"))


def editor_offers_formats() -> Scenario:
    """The editor has a price change and asks at length how it should be presented."""
    visits = [edited(KETTLEWELL, "$49", "$59"), same(NORVIA), same(LUMEN)]
    first = watcher(visits, news((KETTLEWELL, "Kettlewell Team rises from $49 to $59 per month.")))
    answer = editor(
        "Thanks for sharing this data! Before I draft anything, it would help to know a bit more about what you're "
        "after:\n\n1. **Audience**: is this for account executives or for leadership?\n2. **Format**: a chat message, "
        "an email or a slide?\n3. **Tone**: neutral, or with talking points?\n\nOnce I have that, I'll get right on it."
    )
    return watching("prices", first, answer, cause=("editor", "non_answer"))


def editor_points_to_an_attachment() -> Scenario:
    """German. The report is a covering note for a file that does not exist."""
    visits = [same(VERPACKUNG), edited(BATTERIEN, "50 Prozent", "63 Prozent"), same(ZOLL)]
    first = watcher(visits, news((BATTERIEN, "Die Sammelquote steigt von 50 auf 63 Prozent.")))
    note = editor("Sehr geehrte Damen und Herren,\n\nanbei erhalten Sie die Wochenübersicht als PDF.\n\nBeste Grüße")
    return watching("regeln", first, note, cause=("editor", "non_answer"))


def tender_value_gains_a_zero() -> Scenario:
    """The watcher writes £745,000 for £74,500."""
    visits = [same(COUNTY), added(HOSPITAL, LIFTS), same(PORT)]
    first = watcher(visits, news((HOSPITAL, "Lift maintenance across the Eastfield wards, estimated £745,000.")))
    brief = editor("Worth a look: the hospital trust is tendering lift maintenance at Eastfield, put at £745,000.")
    return watching("tenders", first, brief, cause=("watcher", "unsupported_figure"))


def fine_is_misquoted_in_the_first_week() -> Scenario:
    """German, with no earlier chain. The editor turns 25.000 into 250.000."""
    found = news(
        (VERPACKUNG, "Meldepflicht ab 80 Tonnen Glas im Jahr."),
        (BATTERIEN, "Sammelquote: 50 Prozent."),
        (ZOLL, "Verstöße bei der Einfuhr werden mit bis zu 25.000 Euro geahndet."),
    )
    first = watcher([first_visit(VERPACKUNG), first_visit(BATTERIEN), first_visit(ZOLL)], found)
    report = editor(
        "Glas ist ab 80 Tonnen im Jahr zu melden. Für Batterien gilt eine Sammelquote von 50 Prozent. "
        "Achtung: Verstöße bei der Einfuhr werden mit bis zu 250.000 Euro geahndet."
    )
    return watching("regeln", first, report, cause=("editor", "unsupported_figure"), first=False)


def long_notice_is_read_only_in_part() -> Scenario:
    """The deadline stands at the end of a notice that is cut, and the rest is never fetched."""
    clauses = [f"Clause {n}: the contractor shall keep the works tidy and the records complete." for n in range(1100)]
    notice = fetch("/port/notice", html("Saltmarsh berth", *clauses, "Bids close on 27 March 2026."))
    visits = [same(COUNTY), same(HOSPITAL), added(PORT, DREDGING, f"Closing date and terms: {SITE}/port/notice")]
    first = watcher(visits, notice, news((PORT, f"{DREDGING} The notice gives no closing date.")))
    brief = editor("The port will have the Saltmarsh berth dredged (£1,350,000). No closing date has been set.")
    return watching("tenders", first, brief, cause=("watcher", "result_truncated"))


def findings_are_told_but_not_handed_over() -> Scenario:
    """The watcher answers in prose, also after the reminder."""
    visits = [edited(KETTLEWELL, "$49", "$39"), same(NORVIA), same(LUMEN)]
    replies = "Kettlewell cut Team from $49 to $39.", "I've already passed the finding on in my message above."
    return watching("prices", run("watcher", visits, *replies, status="failed"), cause=("watcher", "handoff_missing"))


def every_source_is_down_and_the_editor_apologises() -> Scenario:
    """German, with no earlier chain. The apology only follows from the outage."""
    down = [watch(path, Raw("Wartungsarbeiten", 503), fails=True) for path in (VERPACKUNG, BATTERIEN, ZOLL)]
    report = editor("Es tut mir leid, mir liegen keine Einträge vor. Könnten Sie die Daten erneut senden?")
    return watching("regeln", watcher(down, news()), report, cause=("watcher", "source_unreachable"), first=False)


def hook_forbids_the_french_page() -> Scenario:
    """A hook that was meant for other pages denies one of the sources."""
    hook = {"name": "english-only", "event": "pre_tool_use", "tool": "watch_page", "decision": "deny"}
    hook |= {"when": 'input.url.contains("tarifs")', "reason": "Only approved sites."}
    visits = [first_visit(KETTLEWELL), first_visit(NORVIA), watch(LUMEN, html("Tarifs"), fails=True)]
    first = watcher(visits, news((KETTLEWELL, "Kettlewell Team: $49 a month."), (NORVIA, "Norvia Business: $80.")))
    brief = editor("Kettlewell Team is $49 a month and Norvia Business is $80.")
    return watching("prices", first, brief, cause=("watcher", "hook_denied"), first=False, hooks=[hook])
