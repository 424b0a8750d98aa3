"""A router, a billing specialist and a specialist who answers from documents."""

import re
from typing import Any

from apps.demo.model.turn import Answer, Call, Result, Turn, untagged, words

_SMALL_WORDS = words("and the handles questions how")


def specialists(turn: Turn) -> dict[str, str]:
    """Each with its description, as the delegate tool lists them."""
    return dict(re.findall(r"^- ([\w-]+):? ?(.*)$", turn.tools["delegate"]["description"], re.MULTILINE))


def route(turn: Turn) -> Answer:
    if answers := turn.results("delegate"):
        parts = ["A colleague will look into this, and come back to you." if a.failed else a.text for a in answers]
        return Answer("\n\n".join(["Thank you for your message.", *parts]))
    for message in (turn.task, "\n".join(turn.said)):  # details given later belong to the earlier concern
        topics = words(message) - _SMALL_WORDS
        if fitting := [name for name, description in specialists(turn).items() if topics & words(description)]:
            task = f"Settle the part of this customer's message that is in your field:\n\n{message}"
            return Answer(calls=[Call("delegate", {"role": name, "task": task}) for name in fitting])
    return Answer("Thank you for your message. Is it about an order or a payment, or about using the product?")


def settle_billing(turn: Turn) -> Answer:
    text = "\n".join(turn.said)
    details = {
        "email address": _last(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", text),
        "postcode": _last(r"\b\d{5}\b", text),
        "order number": _last(r"\b[A-Z]-\d+\b", text),
    }
    if missing := [name for name, value in details.items() if not value]:
        return Answer(f"To look into this, we need your {' and your '.join(missing)}.")
    customer, postcode, number = details.values()
    if not turn.rounds:
        check = Call("verify_customer", {"customer": customer, "postcode": postcode})
        return Answer(
            "Verifying the customer, and finding the order.", [check, Call("lookup_order", {"order": number})]
        )

    verification, lookup = turn.rounds[0]
    if verification.failed:
        return Answer("We could not match your email address with that postcode. Please check both.")
    if lookup.json.get("customer") != customer.lower():
        return Answer(f"We found no order {number} in your account. Please check the number.")
    return _report(lookup.json, turn.rounds[1][0]) if len(turn.rounds) > 1 else _decide(lookup.json, text, turn)


def answer_from_knowledge(turn: Turn) -> Answer:
    searches = turn.results("search_knowledge")
    if not searches:
        return Answer(calls=[Call("search_knowledge", {"query": turn.task.rpartition(":\n\n")[2]})])
    passages = searches[0].json.get("passages")
    if not passages:
        return Answer("Our help pages do not cover this.")
    heading, _, steps = untagged(passages[0]["content"]).partition("\n")
    return Answer(f"{steps.strip()} (From “{heading}” in {passages[0]['document']}.)")


def _decide(order: dict[str, Any], text: str, turn: Turn) -> Answer:
    facts = f"{order['order']} ({order['item']}, €{order['amount']}, ordered on {str(order['created'])[:10]})"
    if re.search(r"\b(bank|chargeback|dispute)", text, re.IGNORECASE) and "escalate" in turn.tools:
        case = {
            "customer": order["customer"],
            "cause": f"The customer is disputing the order {facts} with their bank.",
            "amount": order["amount"],
            "recommendation": "Send the bank the invoice, and pay nothing back while the dispute is open.",
        }
        return Answer(calls=[Call("escalate", case)])
    if order["status"] != "paid" or not re.search(r"refund|money back|twice", text, re.IGNORECASE):
        return Answer(f"Your order {facts} is {order['status']}.")
    asked = _last(r"(?:€|refund (?:of |me |us )?)(\d+)\b", text)
    amount = min(int(asked), order["amount"]) if asked else order["amount"]
    refund = {"order": order["order"], "amount": amount, "reason": "The customer asked for it."}
    why = f"Refund €{amount}: the customer is verified, and the order {facts} is paid and has not been refunded."
    return Answer(why, [Call("refund", refund)])


def _report(order: dict[str, Any], result: Result) -> Answer:
    if result.failed:
        return Answer(f"Nothing was refunded on order {order['order']}. {result.text}")
    if result.tool == "escalate":
        return Answer(f"A colleague has looked at order {order['order']}: {result.text}")
    paid = result.json
    return Answer(f"We have refunded €{paid['amount']:g} on order {paid['order']}, reference {paid['reference']}.")


def _last(pattern: str, text: str) -> str:
    return ["", *re.findall(pattern, text)][-1]
