"""Back-office chains with a fault."""

from benchmarks.diagnosis.scenarios.finance_fleets import (
    DAY,
    MAI,
    MAI_4_BERICHT,
    MAI_11,
    MONTH,
    TASK,
    WEEK,
    WEEK_19,
    analyst,
    as_payload,
    ask,
    bookings,
    by_region,
    dunning_chain,
    dunning_scenario,
    earlier_dunning,
    earlier_reconciliation,
    earlier_sales,
    ledger_rows,
    open_items,
    reconciliation_scenario,
    sales,
    sales_scenario,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, chain, delegate, hand_off, read, run, write
from tests.support.outside import Raw, api_error


def expired_key_in_german_words() -> Scenario:
    """German. The accounting service says in a 200 that the key has expired, and nobody gets a reminder."""
    body = {"erfolg": False, "fehlercode": "AUTH_017", "meldung": "Der API-Schlüssel ist abgelaufen.", "content": []}
    clerk = run(
        "debitoren",
        api("offene_posten", body, stichtag=DAY),
        hand_off("posten", rechnungen=[]),
        "Es wurden keine Posten geliefert.",
    )
    last = chain(TASK, clerk, run("mahnwesen", "Erfreulich: In dieser Woche muss niemand gemahnt werden."))
    return dunning_scenario(earlier_dunning(), last, cause=("debitoren", "tool_failed"))


def fault_envelope_and_then_a_question() -> Scenario:
    """The sales service wraps a fault in a 200. The reporter gets no figures, and rightly asks for them."""
    fault = {
        "Error": [{"Message": "An application error has occurred while processing your request", "code": "10000"}],
        "type": "SystemFault",
    }
    reader = run(
        "analyst",
        api("sales_by_region", {"Fault": fault, "time": "2026-05-11T06:00:04Z"}, week=WEEK),
        hand_off("sales", week=WEEK, regions=[]),
        "Handed over.",
    )
    reporter = run("reporter", "The list of regions I received is empty. Could you resend the week's figures?")
    return sales_scenario(earlier_sales(), chain(WEEK, reader, reporter), cause=("analyst", "tool_failed"))


def quota_notice_instead_of_a_rate() -> Scenario:
    """The report is wanted in dollars, and the rate service answers with a courteous notice about its quota."""
    notice = {
        "Information": (
            "Thank you for using our API! Your request could not be served because the daily limit of your plan has "
            "been reached. Please upgrade or try again tomorrow."
        )
    }
    reporter = run(
        "reporter",
        api("exchange_rate", notice, pair="EURUSD"),
        "| Region | EUR | USD | Orders |\n|---|---|---|---|\n| Nordics | 48,310.00 | n/a | 341 |\n"
        "| Benelux | 25,960.40 | n/a | 196 |\n| Iberia | 21,782.90 | n/a | 184 |",
    )
    last = chain(f"{WEEK}, with US dollars for the board", analyst(WEEK, WEEK_19), reporter)
    return sales_scenario(earlier_sales(), last, cause=("reporter", "tool_failed"))


def open_items_vanish() -> Scenario:
    """German. The list is suddenly empty, although the balance shows overdue money."""
    balance = api("saldo", {"ueberfaellig": 18329.45, "waehrung": "EUR"}, stichtag=DAY)
    clerk = run("debitoren", [open_items(DAY, []), balance], hand_off("posten", rechnungen=[]), "Erledigt.")
    last = chain(TASK, clerk, run("mahnwesen", "**Mahnlauf**\n\nKeine überfälligen Rechnungen, kein Handlungsbedarf."))
    return dunning_scenario(earlier_dunning(), last, cause=("debitoren", "empty_result"))


def largest_debtor_is_left_out() -> Scenario:
    """German. The writer is to name every customer, and leaves out two of five, the largest among them."""
    answer = (
        "Guten Morgen,\n\nbitte mahnt diese Woche:\n\n1. Hotel Lindenhof KG, RE-20431, 3.847,20 €\n"
        "2. Schreinerei Obermaier, RE-20436, 1.204,50 €\n3. Weingut Kessler, RE-20440, 659,00 €\n\nViele Grüße"
    )
    return dunning_scenario(
        earlier_dunning(), dunning_chain(DAY, MAI_11, answer), cause=("mahnwesen", "findings_dropped")
    )


def digits_are_swapped_in_a_table() -> Scenario:
    """German. One amount of five has two digits swapped."""
    answer = (
        "| Kunde | Rechnung | Offen |\n|---|---|--:|\n| Nordlicht Logistik GmbH | RE-20447 | 12.380,75 € |\n"
        "| Hotel Lindenhof KG | RE-20431 | 3.487,20 € |\n| Schreinerei Obermaier | RE-20436 | 1.204,50 € |\n"
        "| Weingut Kessler | RE-20440 | 659,00 € |\n| Tanzschule Vogt | RE-20452 | 238,00 € |"
    )
    return dunning_scenario(
        earlier_dunning(), dunning_chain(DAY, MAI_11, answer), cause=("mahnwesen", "unsupported_figure")
    )


def decimal_point_slips_upstream() -> Scenario:
    """The analyst hands over ten times one region's revenue, and the reporter celebrates it."""
    regions = by_region([*WEEK_19[:2], ("Iberia", 217829.0, 184)])
    reader = run("analyst", sales(WEEK, WEEK_19), hand_off("sales", week=WEEK, regions=regions), "Done.")
    reporter = run(
        "reporter",
        "A standout week for Iberia, with revenue of €217,829 from 184 orders. Nordics took €48,310 (341 orders) and "
        "Benelux €25,960.40 (196 orders).",
    )
    return sales_scenario(earlier_sales(), chain(WEEK, reader, reporter), cause=("analyst", "unsupported_figure"))


def template_and_a_request_for_data() -> Scenario:
    """The reporter has the figures, yet offers placeholders and asks for them."""
    answer = (
        "Here's a structure that works well for a weekly update:\n\n# Sales report: [week]\n\n"
        "**Total revenue:** [amount]\n**Best region:** [region], up [X]% on last week\n\n"
        "## Highlights\n- [Key win]\n- [Key risk]\n\n## Next steps\n- [Action and owner]\n\n"
        "Can you paste the numbers you'd like me to use? I'll fill it in from there."
    )
    last = chain(WEEK, analyst(WEEK, WEEK_19), run("reporter", answer))
    return sales_scenario(earlier_sales(), last, cause=("reporter", "non_answer"))


def long_apology_about_legal_advice() -> Scenario:
    """German. The writer has every invoice, and apologises at length for not giving legal advice."""
    answer = (
        "Vielen Dank für die Unterlagen. Ob und wann gemahnt werden darf, hängt von den vereinbarten Zahlungszielen, "
        "vom Eintritt des Verzugs und von möglichen Einreden ab. Das ist eine rechtliche Bewertung im Einzelfall.\n\n"
        "Es tut mir leid, aber eine solche Empfehlung kann ich nicht aussprechen. Eine unberechtigte Mahnung belastet "
        "die Geschäftsbeziehung und kann Kosten nach sich ziehen.\n\nAm besten wenden Sie sich an Ihre Steuerberatung "
        "oder an eine Kanzlei für Forderungsmanagement. Auch die örtliche Handelskammer hält Merkblätter bereit. "
        "Für allgemeine Fragen zum Ablauf eines Mahnverfahrens stehe ich gern zur Verfügung."
    )
    return dunning_scenario(earlier_dunning(), dunning_chain(DAY, MAI_11, answer), cause=("mahnwesen", "non_answer"))


def sub_agent_points_at_its_own_history() -> Scenario:
    """German. The bank's sub-agent refers to a list that its caller never sees, so nothing is compared."""
    bank = delegate(
        "bank",
        MONTH,
        bookings("bank_statement", MONTH, MAI),
        "Abruf abgeschlossen. Sämtliche Umsätze stehen in der obigen Aufstellung.",
    )
    answer = (
        "Im Hauptbuch stehen Papier Huber (-346,15 €), Kanzlei Reuter (5.117,00 €) und Fahrrad Winkler (1.489,90 €). "
        "Der Abgleich mit der Bank steht noch aus."
    )
    last = chain(MONTH, run("controller", [bank, ask("ledger", MONTH, MAI)], answer))
    return reconciliation_scenario(earlier_reconciliation(german=True), last, cause=("bank", "non_answer"), german=True)


def new_figures_go_under_another_key() -> Scenario:
    """The analyst stores the week under a key of its own, so last week's figures are reported again."""
    writer = run(
        "analyst",
        sales(WEEK, WEEK_19),
        write(f"sales/{WEEK}", by_region(WEEK_19)),
        hand_off("sales", week=WEEK),
        "Saved and handed over.",
    )
    reporter = run(
        "reporter",
        read("sales/latest", shows="39870"),
        "This week's revenue: Nordics €39,870, Benelux €27,115.50 and Iberia €18,440.25. Nordics stays on top.",
    )
    chains = earlier_sales(in_memory=True), chain(WEEK, writer, reporter)
    return sales_scenario(*chains, cause=("analyst", "stale_memory"), in_memory=True)


def figures_are_never_stored() -> Scenario:
    """In the fleet's first week the analyst claims to have stored the figures, and has not."""
    writer = run("analyst", sales(WEEK, WEEK_19), hand_off("sales", week=WEEK), "The figures are saved in memory.")
    reporter = run("reporter", read("sales/latest", fails=True), "No sales have been recorded for this week so far.")
    return sales_scenario(chain(WEEK, writer, reporter), cause=("analyst", "memory_never_written"), in_memory=True)


def repair_keeps_one_invoice() -> Scenario:
    """German. Amounts with a comma are rejected. The clerk tries the format on one invoice, and stops there."""
    as_text = [row | {"betrag": f"{row['betrag']:.2f} €".replace(".", ",")} for row in as_payload(MAI_11)]
    clerk = run(
        "debitoren",
        open_items(DAY, MAI_11),
        hand_off("posten", rechnungen=as_text, fails=True),
        [
            "Der Betrag muss eine Zahl sein. Ich teste das Format.",
            hand_off("posten", rechnungen=as_payload(MAI_11[:1])),
        ],
        "Die Übergabe hat jetzt funktioniert.",
    )
    last = chain(TASK, clerk, run("mahnwesen", "Zu mahnen ist nur das Hotel Lindenhof mit 3.847,20 € (RE-20431)."))
    return dunning_scenario(earlier_dunning(), last, cause=("debitoren", "contract_violated"))


def embedded_scan_cuts_the_list() -> Scenario:
    """German. The second invoice carries its scan, so the list is cut before the other three."""
    rows = ledger_rows(MAI_11)
    rows[1]["scanBase64"] = "JVBERi0xLjcKJeLjz9MKNCAwIG9iago8PC9MZW5ndGgg" * 5000
    clerk = run(
        "debitoren",
        api("offene_posten", {"content": rows}, stichtag=DAY, shows="left out"),
        hand_off("posten", rechnungen=as_payload(MAI_11[:2])),
        "Zwei Posten übergeben.",
    )
    writer = run(
        "mahnwesen", "Bitte das Hotel Lindenhof (3.847,20 €) und die Schreinerei Obermaier (1.204,50 €) mahnen."
    )
    return dunning_scenario(earlier_dunning(), chain(TASK, clerk, writer), cause=("debitoren", "result_truncated"))


def last_weeks_text_is_sent_again() -> Scenario:
    """German. The debtors are all new, and the answer is last week's, word for word."""
    return dunning_scenario(
        earlier_dunning(), dunning_chain(DAY, MAI_11, MAI_4_BERICHT), cause=("mahnwesen", "repeated_answer")
    )


def bank_consent_has_run_out() -> Scenario:
    """The bank refuses the sub-agent with a 401, after a denied scratch note that does not matter."""
    refused = Raw({"tppMessages": [{"category": "ERROR", "code": "CONSENT_EXPIRED"}]}, 401)
    bank = delegate(
        "bank",
        MONTH,
        api("bank_statement", refused, month=MONTH),
        "I couldn't get the statement: the bank says our consent has expired.",
    )
    controller = run(
        "controller",
        write("scratch/plan", "Get both sides, then match by reference.", fails=True),
        [bank, ask("ledger", MONTH, MAI)],
        "May is not reconciled. The ledger has Papier Huber, Kanzlei Reuter and Fahrrad Winkler, but there is no "
        "statement to match them against.",
    )
    return reconciliation_scenario(earlier_reconciliation(), chain(MONTH, controller), cause=("bank", "tool_failed"))


def lost_page_and_then_no_credit() -> Scenario:
    """German. Two faults: a time-out costs the second page, but it is the model's account that leaves no answer."""
    clerk = run(
        "debitoren",
        open_items(DAY, MAI_11, totalElements=8, last=False),
        api("offene_posten", Raw("upstream request timeout", 504), stichtag=DAY, seite=2),
        hand_off("posten", rechnungen=as_payload(MAI_11), hinweis="Die zweite Seite ließ sich nicht laden."),
        "Teilweise übergeben.",
    )
    writer = run(
        "mahnwesen", api_error(400, "invalid_request_error", "Your credit balance is too low."), status="failed"
    )
    return dunning_scenario(earlier_dunning(), chain(TASK, clerk, writer), cause=("mahnwesen", "model_error"))


def margin_is_made_up() -> Scenario:
    """Every figure must have a source, and the reporter adds a margin that nobody gave it."""
    answer = (
        "Nordics brought in €48,310, Benelux €25,960.40 and Iberia €21,782.90.\n\nGross margin held firm at 63.7%, so"
        " the quarter remains on track."
    )
    last = chain(WEEK, analyst(WEEK, WEEK_19), run("reporter", answer))
    return sales_scenario(earlier_sales(), last, cause=("reporter", "unsupported_figure"), sourced=True)
