"""Two support fleets with their sound earlier chains: one replies to a ticket, and one sums up the day."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    Call,
    Chain,
    Json,
    Run,
    Scenario,
    api,
    chain,
    hand_off,
    http_tool,
    look_up,
    read,
    run,
    write,
)

Cause = tuple[str, str] | None
Ticket = tuple[int, str, str]  # id, what the customer wrote, and the model's short form of it

HELP = {
    "returns.md": "# Returns\n\nUnused items can be returned within 30 days of delivery. Return labels are free.\n\n"
    "# Refunds\n\nA refund reaches the original payment method within 5 business days.",
    "shipping.md": "# Shipping\n\nStandard shipping takes 3 to 5 business days and costs $6.90. We ship to the US and "
    "Canada.\n\n# Damaged parcels\n\nWe replace damaged goods free of charge once we have a photo.",
    "warranty.md": "# Warranty\n\nTents and backpacks carry a warranty of 2 years, which covers zips, seams and poles.",
}
HILFE = {
    "widerruf.md": "# Widerruf\n\nSie können Ihre Bestellung innerhalb von 14 Tagen nach Erhalt widerrufen. Bei vollem "
    "Widerruf erstatten wir auch die Versandkosten.",
    "versand.md": "# Versand\n\nDie Lieferzeit beträgt 2 bis 4 Werktage. Der Versand kostet 4,95 €.",
    "pflege.md": "# Entkalken\n\nEntkalken Sie die Kaffeemaschine alle 3 Monate mit Zitronensäure, nie mit Essig.",
}
TOOLS = {
    **http_tool("get_ticket", "Reads one helpdesk ticket.", {"id": "integer"}),
    **http_tool("get_order", "Looks up an order.", {"number": "string"}),
    **http_tool("loyalty_tier", "Gives a customer's loyalty tier.", {"ticket": "integer"}),
    **http_tool("verify_customer", "Checks that the sender owns the account.", {"ticket": "integer"}, "POST"),
    **http_tool("list_tickets", "Lists the new tickets of a day.", {"day": "string", "page?": "integer"}),
    **http_tool("day_stats", "Counts the tickets of a day.", {"day": "string"}),
    **http_tool("tag_ticket", "Adds a tag in the helpdesk.", {"id": "integer", "tag": "string"}, "POST"),
    **http_tool("export_status", "Tells whether the day's export is ready.", {"day": "string"}),
}
VERIFY_FIRST = {
    "name": "verify-first",
    "event": "pre_tool_use",
    "tool": "get_order",
    "when": '!("verify_customer" in succeeded)',
    "decision": "deny",
    "reason": "Verify the customer before looking at an order.",
}
RETURNS_REPLY = "Hello, you have 30 days from delivery to send back anything unused, and the label is on us."


def reply_scenario(*chains: Chain, cause: Cause = None, german: bool = False, **keys: Any) -> Scenario:
    prompts = ("Read the ticket, classify it and hand it over.", "Your answer is sent to the customer as the reply.")
    if german:
        prompts = ("Lies das Ticket, ordne es ein und übergib es.", "Deine Antwort geht so an die Kundschaft.")
    agent_tools = ["get_order", "loyalty_tier", "verify_customer"]
    case = {"ticket": "integer", "topic": "string", "request": "string"}
    fleet = {
        "roles": {
            "triage": {"prompt": prompts[0], "tools": ["get_ticket", "tag_ticket"]},
            "agent": {
                "prompt": prompts[1],
                "tools": agent_tools,
                "knowledge": ["help"],
                "memory": {"write": ["cases"]},
            },
        },
        "handoffs": [{"handoff": "case", "producer": "triage", "consumer": "agent", "schema": case}],
        "tools": TOOLS,
        "outcomes": {OUTCOME: {"role": "agent"}},
    }
    return Scenario(fleet | keys, list(chains), cause, HILFE if german else HELP)


def get_ticket(number: int, text: str) -> Call:
    return api("get_ticket", {"ticket": {"id": number, "status": "new", "via": "email", "body": text}}, id=number)


def ticket_chain(ticket: Ticket, topic: str, agent: Run) -> Chain:
    number, text, request = ticket
    handed_over = hand_off("case", ticket=number, topic=topic, request=request)
    return chain(f"Ticket {number}", run("triage", get_ticket(number, text), handed_over, f"#{number}: {topic}"), agent)


def get_order(number: str, **fields: Any) -> Call:
    return api("get_order", {"data": {"order": {"number": number, **fields}}}, number=number)


def verify(ticket: int) -> Call:
    return api("verify_customer", {"verified": True}, ticket=ticket)


def earlier_order_question() -> Chain:
    ticket = (4101, "Ordered a stove last week (A-7710), any idea where it is?", "Asks where order A-7710 is.")
    agent = run(
        "agent",
        ["I'll confirm who is writing, then check the order.", verify(4101)],
        get_order("A-7710", status="shipped", carrier="UPS", eta="2026-03-05", items=["Trail stove"]),
        "Hello, your stove is on its way with UPS and should reach you on 5 March.",
    )
    return ticket_chain(ticket, "delivery", agent)


def earlier_returns_question() -> Chain:
    ticket = (4107, "How long do I have to send something back?", "Wants to know the return period.")
    return ticket_chain(ticket, "returns", run("agent", look_up("return period", finds="30 days"), RETURNS_REPLY))


def earlier_german_question() -> Chain:
    ticket = (8802, "Habe gestern bestellt (B-3301). Wie lange dauert das?", "Fragt nach der Lieferzeit für B-3301.")
    agent = run(
        "agent",
        [get_order("B-3301", status="packed", items=["Wasserkocher"]), look_up("Lieferzeit", finds="Werktage")],
        "Guten Tag, Ihr Wasserkocher ist schon verpackt und in der Regel nach 2 bis 4 Werktagen bei Ihnen.",
    )
    return ticket_chain(ticket, "Versand", agent)


def summary_scenario(*chains: Chain, cause: Cause = None, german: bool = False, by_key: bool = False) -> Scenario:
    """With `by_key`, the tickets travel through memory and the hand-off only names the entry."""
    prompts = ("Pass on all of the day's tickets, without spam or duplicates.", "Sum up the day for the support lead.")
    if german:
        prompts = ("Gib alle Tickets des Tages weiter, ohne Spam.", "Fasse den Tag für die Teamleitung zusammen.")
    ticket = {"id": "integer", "issue": "string", "priority?": "enum[low, normal, high]"}
    schema = {"key": "string"} if by_key else {"tickets": [ticket], "note?": "string"}
    tools = ["list_tickets", "day_stats", "tag_ticket", "export_status"]
    fleet = {
        "roles": {
            "intake": {"prompt": prompts[0], "tools": tools, "memory": {"write": ["queue"]}},
            "summary": {"prompt": prompts[1], "memory": {"read": ["queue"]}, "max_tokens": 1024},
        },
        "handoffs": [{"handoff": "day", "producer": "intake", "consumer": "summary", "schema": schema}],
        "tools": TOOLS,
        "outcomes": {OUTCOME: {"role": "summary"}},
    }
    return Scenario(fleet, list(chains), cause)


def list_tickets(day: str, tickets: list[Ticket], *, shows: str = "", **fields: Any) -> Call:
    rows = [{"id": number, "status": "new", "description": text} for number, text, _ in tickets]
    return api("list_tickets", {"tickets": rows, "count": len(rows), "next_page": None} | fields, day=day, shows=shows)


def in_short(tickets: list[Ticket]) -> list[Json]:
    return [{"id": number, "issue": issue} for number, _, issue in tickets]


def earlier_day(day: str, tickets: list[Ticket], summary: str, *, key: str = "") -> Chain:
    listed = list_tickets(day, tickets)
    if not key:
        return chain(
            day, run("intake", listed, hand_off("day", tickets=in_short(tickets)), "OK."), run("summary", summary)
        )
    intake = run("intake", listed, write(key, in_short(tickets)), hand_off("day", key=key), "OK.")
    return chain(day, intake, run("summary", read(key), summary))


def monday(key: str = "") -> Chain:
    tickets = [
        (5001, "My discount code SPRING is refused at checkout", "Discount code not accepted"),
        (5002, "Boots came in size 9, I ordered 10", "Wrong boot size delivered"),
        (5003, "Could you send an invoice with our company name?", "Needs a company invoice"),
    ]
    summary = (
        "Three tickets: a refused discount code (5001), boots in the wrong size (5002), an invoice request (5003)."
    )
    return earlier_day("2026-03-02", tickets, summary, key=key)


def tuesday() -> Chain:
    tickets = [
        (5011, "The reset mail for my password never arrives", "No password reset email"),
        (5012, "Is the green rain jacket coming back in stock?", "Restock question, rain jacket"),
    ]
    return earlier_day("2026-03-03", tickets, "A calm day: one missing reset email (5011), one restock query (5012).")


def montag(key: str = "") -> Chain:
    tickets = [
        (9001, "Der Toaster löst die Sicherung aus", "Toaster mit Kurzschluss"),
        (9002, "Bitte ändern Sie meine Lieferadresse", "Adressänderung gewünscht"),
        (9003, "Wo finde ich die Anleitung für den Mixer?", "Sucht Mixer-Anleitung"),
    ]
    summary = "Drei Tickets: ein defekter Toaster (9001), eine neue Adresse (9002) und eine Frage zum Mixer (9003)."
    return earlier_day("2026-03-30", tickets, summary, key=key)


WEDNESDAY = "2026-03-04"
WEDNESDAY_TICKETS: list[Ticket] = [
    (5021, "Tracking has said 'label created' for a week", "Parcel not moving"),
    (5022, "Do the gloves run small?", "Sizing question, gloves"),
    (5023, "Please take me off the newsletter", "Wants to unsubscribe"),
    (5024, "You charged my card twice for one order!", "Double charge"),
    (5025, "The gas canister was leaking when I opened the box", "Leaking gas canister"),
    (5026, "Somebody else placed an order from my account", "Account possibly taken over"),
]
DIENSTAG = "2026-03-31"
DIENSTAG_TICKETS: list[Ticket] = [
    (9011, "Die Glaskanne kam zerbrochen an", "Transportschaden an der Kanne"),
    (9012, "Ich habe eine Mahnung bekommen, obwohl ich bezahlt habe", "Mahnung trotz Zahlung"),
    (9013, "Der Föhn hat beim Einschalten geraucht", "Föhn raucht"),
    (9014, "Gibt es Ersatzbeutel für den Staubsauger?", "Frage nach Ersatzbeuteln"),
]
