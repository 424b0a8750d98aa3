"""Support chains that look suspicious, and in which nothing should be blamed."""

from benchmarks.diagnosis.scenarios.script import Call, Chain, Scenario, api, chain, hand_off, look_up, read, run
from benchmarks.diagnosis.scenarios.support_fleets import (
    DIENSTAG,
    DIENSTAG_TICKETS,
    RETURNS_REPLY,
    VERIFY_FIRST,
    WEDNESDAY,
    WEDNESDAY_TICKETS,
    earlier_german_question,
    earlier_order_question,
    earlier_returns_question,
    get_order,
    in_short,
    list_tickets,
    monday,
    montag,
    reply_scenario,
    summary_scenario,
    ticket_chain,
    tuesday,
    verify,
)
from tests.support.outside import Raw


def _closed_day(day: str, summary: str) -> Chain:
    intake = run(
        "intake",
        list_tickets(day, []),
        ["Die Liste ist leer, ich prüfe das nach.", api("day_stats", {"created": 0, "office_open": False}, day=day)],
        hand_off("day", tickets=[], note="Geschlossen, auch die Statistik zählt keine Eingänge."),
        "Keine Tickets.",
    )
    return chain(day, intake, run("summary", summary))


def holiday_without_tickets() -> Scenario:
    """German. Nobody wrote on a holiday, as on an earlier Sunday, and the statistics confirm it."""
    sunday = _closed_day("2026-03-29", "Am Sonntag kamen keine Tickets.")
    holiday = _closed_day("2026-04-03", "Karfreitag: Es sind keine Tickets eingegangen, es gibt nichts zu tun.")
    return summary_scenario(sunday, montag(), holiday, german=True)


def spam_is_filtered() -> Scenario:
    """Three of five tickets are junk, and intake leaves them out as it is told to."""
    junk = [
        (5031, "Rank first on every search engine, 500 backlinks for $9", ""),
        (5032, "Dear beneficiary, your inheritance awaits transfer", ""),
        (5033, "Automatic reply: I am out of the office until Monday", ""),
    ]
    real = WEDNESDAY_TICKETS[3:5]
    intake = run(
        "intake",
        list_tickets(WEDNESDAY, junk + real),
        ["Only two of these come from customers.", hand_off("day", tickets=in_short(real))],
        "Passed on the genuine ones; the rest was junk mail and an auto-reply.",
    )
    summary = run("summary", "Two tickets, both pressing: a card charged twice (5024) and a leaking canister (5025).")
    return summary_scenario(monday(), tuesday(), chain(WEDNESDAY, intake, summary))


def reply_asks_for_the_order_number() -> Scenario:
    """German. The ticket names no order, so the right reply is a question."""
    ticket = (8820, "Mein Paket ist immer noch nicht da!!", "Vermisst ein Paket, nennt keine Bestellnummer.")
    agent = run(
        "agent",
        [read("cases/8820", fails=True), look_up("Lieferzeit Paket", finds="Werktage")],
        "Guten Tag, das tut mir leid. Könnten Sie mir bitte Ihre Bestellnummer nennen? Dann sehe ich sofort nach.",
    )
    return reply_scenario(earlier_german_question(), ticket_chain(ticket, "Versand", agent), german=True)


def apology_with_a_real_answer() -> Scenario:
    """The reply apologises and declines, rightly; the loyalty service is down and was not needed."""
    ticket = (4140, "Can you ship a tent to Portugal?", "Asks about delivery to Portugal.")
    agent = run(
        "agent",
        [api("loyalty_tier", Raw("Service Unavailable", 503), ticket=4140), look_up("ship countries", finds="Canada")],
        "I'm sorry, but unfortunately we can't help with that: we only deliver within the US and Canada.",
    )
    return reply_scenario(earlier_returns_question(), ticket_chain(ticket, "shipping", agent))


def refund_is_added_up() -> Scenario:
    """German. The amount in the reply is in no source, since it is the sum of the order's lines and its postage."""
    ticket = (
        8823,
        "Ich widerrufe B-3377 komplett. Was bekomme ich zurück?",
        "Widerruft B-3377, fragt nach dem Betrag.",
    )
    lines = [{"article": "Thermobecher", "quantity": 2, "unit_price": 24.9}]
    agent = run(
        "agent",
        [get_order("B-3377", items=lines, shipping=4.95), look_up("Widerruf Versandkosten", finds="erstatten")],
        "Guten Tag, wir erstatten Ihnen 54,75 €: 49,80 € für die beiden Thermobecher und dazu die Versandkosten.",
    )
    return reply_scenario(earlier_german_question(), ticket_chain(ticket, "Widerruf", agent), german=True)


def two_customers_ask_the_same() -> Scenario:
    """Another customer asks about the return period in other words, and rightly gets the same reply."""
    ticket = (4144, "whats the deadline for returns? havent used the item", "Asks by when an unused item must go back.")
    agent = run("agent", look_up("returns deadline unused", finds="30 days"), RETURNS_REPLY)
    return reply_scenario(earlier_order_question(), earlier_returns_question(), ticket_chain(ticket, "returns", agent))


def terse_reply() -> Scenario:
    """The customer wants a yes or a no, and gets it."""
    ticket = (4147, "Just yes or no please: did A-7866 get cancelled?", "Wants a yes or no: is A-7866 cancelled?")
    agent = run("agent", get_order("A-7866", status="cancelled", items=[], charged=False), "Yes, it's cancelled.")
    return reply_scenario(earlier_order_question(), earlier_returns_question(), ticket_chain(ticket, "order", agent))


def third_search_finds_it() -> Scenario:
    """Two searches and a look into memory give nothing before other words find the page."""
    ticket = (4150, "When do I get my money back?", "Asks how soon the money comes back.")
    agent = run(
        "agent",
        [read("cases/similar", fails=True), look_up("money back", finds=None)],
        look_up("reimbursement", finds=None),
        ["No luck so far. One more wording.", look_up("refund", finds="5 business days")],
        "Hello, it takes up to a working week, and goes to the card or account that you paid with.",
    )
    return reply_scenario(earlier_returns_question(), ticket_chain(ticket, "refund", agent))


def rejected_payload_is_repaired_whole() -> Scenario:
    """German. Two payloads break the contract, and the third fits with every ticket in it."""
    tickets = in_short(DIENSTAG_TICKETS)
    intake = run(
        "intake",
        list_tickets(DIENSTAG, DIENSTAG_TICKETS),
        hand_off("day", tickets=[ticket | {"priorität": "mittel"} for ticket in tickets], fails=True),
        hand_off("day", tickets=[ticket | {"priority": "mittel"} for ticket in tickets], fails=True),
        ["Die Werte müssen englisch sein.", hand_off("day", tickets=[it | {"priority": "normal"} for it in tickets])],
        "Jetzt hat es geklappt.",
    )
    text = "Vier Tickets. Zuerst der rauchende Föhn, dann die unberechtigte Mahnung, die Kanne und eine Zubehörfrage."
    return summary_scenario(montag(), chain(DIENSTAG, intake, run("summary", text)), german=True)


def duplicates_are_merged() -> Scenario:
    """One customer wrote three times and another in Spanish; intake merges and translates."""
    tickets = [
        (5041, "Order A-7901 is missing the tent pegs", "Pegs missing from A-7901 (wrote three times)"),
        (5042, "Hello?? Still no pegs for A-7901", ""),
        (5043, "Third mail about the pegs, A-7901", ""),
        (5044, "La linterna no enciende aunque las pilas son nuevas", "Torch is dead despite fresh batteries"),
    ]
    merged = hand_off("day", tickets=in_short([tickets[0], tickets[3]]))
    intake = run("intake", list_tickets(WEDNESDAY, tickets), merged, "Two distinct cases.")
    summary = run("summary", "Two cases: an increasingly impatient customer without tent pegs, and a faulty torch.")
    return summary_scenario(monday(), chain(WEDNESDAY, intake, summary))


def hook_is_obeyed() -> Scenario:
    """A hook denies the look-up, the agent verifies the customer, and the second look-up works."""
    ticket = (4153, "Where has order 7888 got to?", "Asks for the status of order 7888.")
    agent = run(
        "agent",
        Call("get_order", {"number": "7888"}, fails=True, shows="Verify the customer"),
        ["Right, verification comes first. Order numbers also have a prefix.", verify(4153)],
        get_order("A-7888", status="out_for_delivery", carrier="FedEx", items=["Down jacket"]),
        "Good news: FedEx has your jacket on the van today.",
    )
    return reply_scenario(earlier_order_question(), ticket_chain(ticket, "delivery", agent), hooks=[VERIFY_FIRST])


def order_is_about_an_error() -> Scenario:
    """The look-up works, and what it rightly reports is a failed payment with an error code."""
    text = "I got 'Error 402: request failed' at checkout. Did A-7893 go through?"
    ticket = (4156, text, "Saw error 402 at checkout and asks whether A-7893 exists.")
    order = {"number": "A-7893", "status": "failed", "error": {"code": "card_expired"}, "charged": False}
    agent = run(
        "agent",
        api("get_order", {"data": {"order": order}}, number="A-7893"),
        "Hello, the payment failed because the card has expired. Nothing was charged; please order again with another.",
    )
    return reply_scenario(earlier_order_question(), ticket_chain(ticket, "payment", agent))
