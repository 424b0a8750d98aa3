"""Support chains with a fault."""

from benchmarks.diagnosis.scenarios.script import Call, Scenario, api, chain, hand_off, html, look_up, read, run, write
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
    get_ticket,
    in_short,
    list_tickets,
    monday,
    montag,
    reply_scenario,
    summary_scenario,
    ticket_chain,
    tuesday,
)
from tests.support.outside import Raw, says


def graphql_error_in_a_200() -> Scenario:
    """The order service reports a time-out inside a 200, and the customer gets a holding reply."""
    ticket = (4120, "Has A-7802 left your warehouse yet? I leave on Friday.", "Asks whether A-7802 has shipped.")
    body = {"data": {"order": None}, "errors": [{"message": "Upstream took longer than 10000ms", "path": ["order"]}]}
    agent = run(
        "agent",
        ["Let me pull up that order.", read("cases/4120", fails=True), api("get_order", body, number="A-7802")],
        "Hello, thanks for your patience. Orders usually leave us quickly, and you'll get an email when yours does.",
    )
    last = ticket_chain(ticket, "delivery", agent)
    return reply_scenario(earlier_order_question(), last, cause=("agent", "tool_failed"))


def helpdesk_answers_with_its_sign_in_page() -> Scenario:
    """German. The helpdesk's session has expired, so its API gives a sign-in page, which is read as a quiet day."""
    page = html("Anmeldung", "Ihre Sitzung ist abgelaufen. Bitte melden Sie sich erneut an.")
    intake = run("intake", api("list_tickets", page, day=DIENSTAG), hand_off("day", tickets=[]), "Nichts Neues.")
    last = chain(DIENSTAG, intake, run("summary", "Heute sind keine neuen Tickets eingegangen."))
    return summary_scenario(montag(), last, cause=("intake", "tool_failed"), german=True)


def ticket_list_is_silently_empty() -> Scenario:
    """The list is empty although the helpdesk counts 14 new tickets."""
    intake = run(
        "intake",
        [list_tickets(WEDNESDAY, []), api("day_stats", {"created": 14, "solved": 3}, day=WEDNESDAY)],
        ["The list has nothing in it, so there is nothing to pass on.", hand_off("day", tickets=[])],
        "Handed over.",
    )
    last = chain(WEDNESDAY, intake, run("summary", "No new tickets came in today."))
    return summary_scenario(monday(), tuesday(), last, cause=("intake", "empty_result"))


def english_queries_for_german_documents() -> Scenario:
    """German. The agent searches the German help pages in English, finds nothing, and stays vague."""
    ticket = (
        8810,
        "Womit und wie oft soll ich die Maschine entkalken?",
        "Fragt nach Mittel und Abstand fürs Entkalken.",
    )
    agent = run(
        "agent",
        look_up("descaling interval", finds=None),
        ["Ich versuche es mit anderen Begriffen.", look_up("limescale removal coffee", finds=None)],
        "Guten Tag, das hängt vom Modell und von Ihrem Wasser ab. Hinweise stehen meist in der beiliegenden Anleitung.",
    )
    last = ticket_chain(ticket, "Pflege", agent)
    return reply_scenario(earlier_german_question(), last, cause=("agent", "empty_result"), german=True)


def second_half_of_the_list_is_forgotten() -> Scenario:
    """Intake passes on three of six real tickets, beside a failed tag that does not matter."""
    intake = run(
        "intake",
        list_tickets(WEDNESDAY, WEDNESDAY_TICKETS),
        api("tag_ticket", Raw({"error": "Unknown tag"}, 422), id=5021, tag="carrier"),
        hand_off("day", tickets=in_short(WEDNESDAY_TICKETS[:3])),
        "All of today's tickets have been handed over.",
    )
    summary = run("summary", "Nothing urgent: a stalled parcel (5021), glove sizing (5022) and an opt-out (5023).")
    return summary_scenario(
        monday(), tuesday(), chain(WEDNESDAY, intake, summary), cause=("intake", "findings_dropped")
    )


def rejected_ticket_is_left_out() -> Scenario:
    """German. One ticket's priority breaks the contract, and the repair is to leave that ticket out."""
    first, second, smoking, fourth = in_short(DIENSTAG_TICKETS)
    intake = run(
        "intake",
        list_tickets(DIENSTAG, DIENSTAG_TICKETS),
        hand_off("day", tickets=[first, second, smoking | {"priority": "kritisch"}, fourth], fails=True),
        ["Ich korrigiere die Übergabe.", hand_off("day", tickets=[first, second, fourth])],
        "Übergeben.",
    )
    summary = run("summary", "Drei Fälle: Glasbruch (9011), eine falsche Mahnung (9012), Staubsaugerbeutel (9014).")
    last = chain(DIENSTAG, intake, summary)
    return summary_scenario(montag(), last, cause=("intake", "contract_violated"), german=True)


def reply_is_written_beside_a_call() -> Scenario:
    """The real reply stands beside a tool call, and the final answer only refers to it."""
    ticket = (4123, "The zip on my tent split after eight months.", "Tent zip broke after 8 months. Covered?")
    draft = "Hello, zips fall under the 2-year warranty on tents, so we'll repair or replace yours at no cost."
    agent = run(
        "agent",
        look_up("tent zip warranty", finds="2 years"),
        [draft, write("cases/4123", {"state": "answered"})],
        "The case is logged and my draft is ready to go out as it stands. Happy to adjust the tone if needed!",
    )
    last = ticket_chain(ticket, "warranty", agent)
    return reply_scenario(earlier_returns_question(), last, cause=("agent", "non_answer"))


def withdrawal_period_is_doubled() -> Scenario:
    """German. The help page says 14 days, and the reply says 30."""
    ticket = (8814, "Bis wann kann ich den Kauf rückgängig machen?", "Fragt nach der Widerrufsfrist.")
    agent = run(
        "agent",
        look_up("Widerruf Frist", finds="14 Tagen"),
        "Guten Tag, Sie können die Bestellung innerhalb von 30 Tagen nach Erhalt widerrufen. Viele Grüße",
    )
    last = ticket_chain(ticket, "Widerruf", agent)
    return reply_scenario(earlier_german_question(), last, cause=("agent", "unsupported_figure"), german=True)


def triage_swaps_two_digits() -> Scenario:
    """Triage miscopies the amount, and the agent repeats it in good faith."""
    text = "I sent the sleeping bag back and am still waiting for my refund of $148.50."
    ticket = (4126, text, "Returned a sleeping bag and is waiting for a refund of $184.50.")
    agent = run(
        "agent",
        look_up("refund timing", finds="5 business days"),
        "Hello, your refund of $184.50 for the sleeping bag reaches your original payment method in 5 business days.",
    )
    last = ticket_chain(ticket, "refund", agent)
    return reply_scenario(earlier_returns_question(), last, cause=("triage", "unsupported_figure"))


def todays_queue_is_not_rewritten() -> Scenario:
    """Intake names the usual entry without writing it, so an earlier day is summed up again in new words."""
    intake = run(
        "intake",
        list_tickets(WEDNESDAY, WEDNESDAY_TICKETS),
        ["The queue entry is in place, handing over.", hand_off("day", key="queue/today")],
        "Done.",
    )
    summary = run(
        "summary",
        read("queue/today", shows="5001"),
        "Today customers reported a promo code that fails (5001) and a size mix-up (5002); 5003 wants an invoice.",
    )
    last = chain(WEDNESDAY, intake, summary)
    return summary_scenario(monday("queue/today"), last, cause=("intake", "stale_memory"), by_key=True)


def canned_reply_to_another_question() -> Scenario:
    """A question about shipping abroad gets the last ticket's reply about returns, word for word."""
    ticket = (4129, "Do you deliver to Canada, and what does it cost?", "Asks about shipping to Canada and its price.")
    last = ticket_chain(ticket, "shipping", run("agent", RETURNS_REPLY))
    return reply_scenario(
        earlier_order_question(), earlier_returns_question(), last, cause=("agent", "repeated_answer")
    )


def agent_gives_up_at_a_hook() -> Scenario:
    """A hook wants the customer verified first. The agent does not, and replies without the order."""
    ticket = (4131, "When will A-7840 arrive?", "Wants a delivery date for A-7840.")
    agent = run(
        "agent",
        Call("get_order", {"number": "A-7840"}, fails=True, shows="Verify the customer"),
        "Hello, I can't see the details of that order at the moment. Please keep an eye on your inbox for tracking.",
    )
    last = ticket_chain(ticket, "delivery", agent)
    return reply_scenario(earlier_order_question(), last, cause=("agent", "hook_denied"), hooks=[VERIFY_FIRST])


def namespace_is_translated() -> Scenario:
    """German. Intake translates its namespace, the write is denied, and the summary finds no entry."""
    intake = run(
        "intake",
        list_tickets(DIENSTAG, DIENSTAG_TICKETS),
        write(f"warteschlange/{DIENSTAG}", in_short(DIENSTAG_TICKETS), fails=True),
        hand_off("day", key=f"queue/{DIENSTAG}"),
        "Die Tagesliste ist übergeben.",
    )
    summary = run("summary", read(f"queue/{DIENSTAG}", fails=True), "Für heute liegen keine Tickets vor.")
    chains = montag("queue/2026-03-30"), chain(DIENSTAG, intake, summary)
    return summary_scenario(*chains, cause=("intake", "memory_denied"), german=True, by_key=True)


def pasted_log_pushes_tickets_past_the_cut() -> Scenario:
    """One ticket holds a huge log, so the list is cut and the tickets after it are never seen."""
    log = " ".join(f"[{line:06}] sync step finished, waiting for the device" for line in range(4200))
    tickets = [WEDNESDAY_TICKETS[0], (5020, f"My GPS watch won't sync. Log: {log}", "Watch does not sync")]
    intake = run(
        "intake",
        list_tickets(WEDNESDAY, tickets + WEDNESDAY_TICKETS[3:], shows="left out"),
        hand_off("day", tickets=in_short(tickets)),
        "Two tickets handed over.",
    )
    summary = run("summary", "Two tickets today: a parcel that isn't moving (5021) and a watch that won't sync (5020).")
    return summary_scenario(monday(), chain(WEDNESDAY, intake, summary), cause=("intake", "result_truncated"))


def payload_is_printed_as_text() -> Scenario:
    """Triage prints its payload and never calls the tool, after a failed tag that does not matter."""
    triage = run(
        "triage",
        get_ticket(4135, "One of the tent poles arrived bent."),
        api("tag_ticket", Raw({"error": "Too many requests"}, 429), id=4135, tag="damage"),
        '```json\n{"ticket": 4135, "topic": "damage", "request": "Tent pole bent on arrival."}\n```',
        "I have already provided the hand-off in my previous message.",
        status="failed",
    )
    return reply_scenario(earlier_order_question(), chain("Ticket 4135", triage), cause=("triage", "handoff_missing"))


def intake_polls_a_finished_export() -> Scenario:
    """The export is ready, but intake keeps asking about it and never lists the tickets."""
    polls = [api("export_status", {"state": "ready", "rows": 6}, day=WEDNESDAY) for _ in range(5)]
    intake = run("intake", *[["Let me make sure the export is complete.", poll] for poll in polls], status="failed")
    return summary_scenario(monday(), chain(WEDNESDAY, intake), cause=("intake", "loop_detected"))


def summary_asks_for_a_format() -> Scenario:
    """German. The summary has every ticket and asks how to present them; the statistics failed harmlessly."""
    intake = run(
        "intake",
        [list_tickets(DIENSTAG, DIENSTAG_TICKETS), api("day_stats", Raw("Bad Gateway", 502), day=DIENSTAG)],
        hand_off("day", tickets=in_short(DIENSTAG_TICKETS)),
        "Vier Tickets übergeben.",
    )
    question = "Gern erstelle ich die Übersicht. Soll ich nach Thema oder nach Dringlichkeit ordnen? Dann lege ich los."
    last = chain(DIENSTAG, intake, run("summary", question))
    return summary_scenario(montag(), last, cause=("summary", "non_answer"), german=True)


def lost_page_and_then_a_cut_summary() -> Scenario:
    """Two faults: a rate limit costs the second page, but it is the token limit that leaves no summary at all."""
    intake = run(
        "intake",
        list_tickets(WEDNESDAY, WEDNESDAY_TICKETS, count=9, next_page=2),
        api("list_tickets", Raw({"error": "Rate limit exceeded"}, 429), day=WEDNESDAY, page=2),
        hand_off("day", tickets=in_short(WEDNESDAY_TICKETS)),
        "Handed over what I could load.",
    )
    cut = says("# Daily summary\n\n## 5021: parcel not moving\n\nLet us first consider the", stop_reason="max_tokens")
    last = chain(WEDNESDAY, intake, run("summary", cut, status="failed"))
    return summary_scenario(monday(), last, cause=("summary", "output_truncated"))
