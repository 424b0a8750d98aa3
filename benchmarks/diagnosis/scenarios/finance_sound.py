"""Back-office chains that look suspicious, and in which nothing should be blamed."""

from benchmarks.diagnosis.scenarios.finance_fleets import (
    DAY,
    MAI,
    MAI_4,
    MAI_4_BERICHT,
    MAI_11,
    MONTH,
    TASK,
    WEEK,
    WEEK_19,
    analyst,
    as_payload,
    ask,
    dunning_chain,
    dunning_scenario,
    earlier_dunning,
    earlier_reconciliation,
    earlier_sales,
    ledger_rows,
    reconciliation_scenario,
    sales_scenario,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, chain, delegate, hand_off, read, run, write
from tests.support.outside import Raw


def blocked_and_cancelled_invoices_are_left_out() -> Scenario:
    """German. The clerk leaves out a blocked and a cancelled invoice, as it is told to."""
    rows = (
        ledger_rows(MAI_11[:3])
        + ledger_rows(MAI_11[3:4], mahnsperre=True)
        + ledger_rows(MAI_11[4:], status="storniert")
    )
    clerk = run(
        "debitoren",
        api("offene_posten", {"content": rows, "totalElements": 5, "last": True}, stichtag=DAY),
        hand_off(
            "posten", rechnungen=as_payload(MAI_11[:3]), hinweis="Ohne RE-20447 (Mahnsperre) und RE-20452 (storniert)."
        ),
        "Drei von fünf Posten sind mahnfähig.",
    )
    writer = run(
        "mahnwesen",
        "Zu mahnen: Hotel Lindenhof (3.847,20 €), Schreinerei Obermaier (1.204,50 €), Weingut Kessler (659 €). "
        "Gesperrte und stornierte Belege bleiben außen vor.",
    )
    return dunning_scenario(earlier_dunning(), chain(TASK, clerk, writer))


def everybody_pays_on_time() -> Scenario:
    """German. Nothing is overdue, as in the two weeks before."""
    return dunning_scenario(
        dunning_chain("2026-04-27", [], "Keine überfälligen Rechnungen."),
        dunning_chain("2026-05-04", [], "Auch diese Woche ist niemand zu mahnen."),
        dunning_chain(DAY, [], "Leider kann ich euch wieder keine Arbeit bieten: Alle haben pünktlich gezahlt."),
    )


def amounts_are_rounded_and_summed() -> Scenario:
    """German. The amounts are rounded, and the total and the share are worked out rightly."""
    answer = (
        "Offen sind insgesamt 18.329,45 € aus 5 Rechnungen. Rund 68 % davon entfallen auf Nordlicht Logistik "
        "(etwa 12,4 Tsd. €). Es folgen das Hotel Lindenhof mit 3.847 €, die Schreinerei Obermaier mit gut 1.200 €, "
        "das Weingut Kessler mit 659,– € und die Tanzschule Vogt mit 238,– €."
    )
    return dunning_scenario(earlier_dunning(), dunning_chain(DAY, MAI_11, answer))


def same_day_is_run_twice() -> Scenario:
    """German. Somebody starts the same run again, and gets the same answer."""
    return dunning_scenario(earlier_dunning(), dunning_chain("2026-05-04", MAI_4, MAI_4_BERICHT))


def returned_debits_carry_an_error() -> Scenario:
    """German. Each record has a field named error, which says why the customer's bank returned the debit."""
    rows = ledger_rows(MAI_11[1:2], error={"code": "AM04", "message": "Insufficient funds"}) + ledger_rows(
        MAI_11[4:], error={"code": "AC04", "message": "Account closed"}
    )
    payload = as_payload([MAI_11[1], MAI_11[4]])
    clerk = run(
        "debitoren",
        api("offene_posten", {"content": rows, "error": None}, stichtag=DAY),
        hand_off(
            "posten", rechnungen=payload, hinweis="Rücklastschriften: Obermaier ohne Deckung, Vogt Konto erloschen."
        ),
        "Übergeben.",
    )
    writer = run(
        "mahnwesen",
        "Leider konnten zwei Lastschriften nicht eingezogen werden. Bei der Schreinerei Obermaier (1.204,50 €) fehlte"
        " die Deckung, das Konto der Tanzschule Vogt (238,00 €) ist erloschen. Bitte beide mahnen.",
    )
    return dunning_scenario(earlier_dunning(), chain(TASK, clerk, writer))


def full_answer_ends_with_an_offer() -> Scenario:
    """German. The writer looks for notes that nobody ever kept, answers in full, and closes with a question."""
    answer = (
        "Zu mahnen sind Nordlicht Logistik, Hotel Lindenhof, Schreinerei Obermaier, Weingut Kessler und "
        "Tanzschule Vogt. Soll ich die Anschreiben gleich vorbereiten?"
    )
    return dunning_scenario(
        earlier_dunning(), dunning_chain(DAY, MAI_11, read("mahnlauf/absprachen", fails=True), answer)
    )


def totals_are_worked_out() -> Scenario:
    """The report has a total, a share, a gap and an average that stand in no source."""
    answer = (
        "**Week 19: €96.1k from 721 orders**\n\n- Nordics: €48.3k, or 50.3% of the total, at €141.67 an order\n"
        "- Benelux: €26.0k from 196 orders\n- Iberia: €21.8k from 184 orders, €4,177.50 behind Benelux"
    )
    return sales_scenario(earlier_sales(), chain(WEEK, analyst(WEEK, WEEK_19), run("reporter", answer)))


def revenue_is_converted() -> Scenario:
    """Each region's revenue is given in dollars, at the rate that the service named."""
    reporter = run(
        "reporter",
        api("exchange_rate", {"success": True, "pair": "EURUSD", "rate": 1.1, "errors": []}, pair="EURUSD"),
        "At 1.10 dollars to the euro, Nordics sold $53,141.00, Benelux $28,556.44 and Iberia $23,961.19.",
    )
    return sales_scenario(earlier_sales(), chain(f"{WEEK}, in US dollars", analyst(WEEK, WEEK_19), reporter))


def report_is_not_ready_at_first() -> Scenario:
    """The service fails inside a 200 and then answers the same call, with a warning that changes nothing."""
    busy = api("sales_by_region", {"ok": False, "error": "report_not_ready", "retry_in": 1}, week=WEEK)
    reader = analyst(WEEK, WEEK_19, busy, warnings=["This version is deprecated. Requests will fail after 2027-01-31."])
    reporter = run("reporter", "Nordics €48,310; Benelux €25,960; Iberia €21,783.")
    return sales_scenario(earlier_sales(), chain(WEEK, reader, reporter))


def books_agree_in_one_line() -> Scenario:
    """German. Both sides agree, so the right answer is a few words; a scratch note is denied on the way."""
    controller = run(
        "controller",
        [ask("bank", MONTH, MAI), ask("ledger", MONTH, MAI)],
        write("notizen/mai", "Alles abgehakt.", fails=True),
        "Alle 3 Umsätze stimmen überein, keine Abweichung.",
    )
    return reconciliation_scenario(earlier_reconciliation(german=True), chain(MONTH, controller), german=True)


def two_sides_really_differ() -> Scenario:
    """The bank and the ledger give different amounts for one receipt, and the controller quotes both."""
    booked = [*MAI[:2], ("ZE-3368", "Fahrrad Winkler", 1498.9)]
    answer = (
        "I was unable to match one item. ZE-3368 (Fahrrad Winkler) is €1,489.90 at the bank and €1,498.90 in the "
        "ledger, an error of €9.00 that looks like a typo. Papier Huber and Kanzlei Reuter agree."
    )
    controller = run("controller", [ask("bank", MONTH, MAI), ask("ledger", MONTH, booked)], answer)
    return reconciliation_scenario(earlier_reconciliation(), chain(MONTH, controller))


def sub_agent_is_asked_again() -> Scenario:
    """The bank is down for the first sub-agent, and a second one makes the same call with success."""
    down = api("bank_statement", Raw("Service Unavailable", 503), month=MONTH)
    first = delegate("bank", "List the transactions of May.", down, "Sorry, the bank isn't responding right now.")
    controller = run(
        "controller",
        [first, ask("ledger", MONTH, MAI)],
        ["That looks temporary, so I'll ask once more.", ask("bank", MONTH, MAI)],
        "May is reconciled. Papier Huber, Kanzlei Reuter and Fahrrad Winkler match to the cent.",
    )
    return reconciliation_scenario(earlier_reconciliation(), chain(MONTH, controller))
