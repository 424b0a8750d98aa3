"""An internal help desk: a lead answers, with a librarian for the documents and a clerk for accounts."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    Call,
    Reply,
    Scenario,
    api,
    chain,
    delegate,
    http_tool,
    look_up,
    run,
)

DOCUMENTS = {
    "vpn.md": "# VPN\n\nInstall Tunnelblick and sign in with your badge number. A VPN session lasts 12 hours.",
    "hotels.md": "# Hotels\n\nHotel costs are reimbursed up to $165 per night. Submit receipts within 30 days.",
    "laptops.md": "# Laptops\n\nLaptops are replaced after 36 months. We are unable to repair private devices.",
    "urlaub.md": "# Resturlaub\n\nResturlaub verfällt am 31. März. Übertragen werden höchstens 10 Tage.",
    "jobrad.md": "# Dienstrad\n\nDie Firma bezuschusst das Dienstrad mit 45 Euro im Monat. Anträge gehen an Frau Roth.",
    "teletravail.md": "# Télétravail\n\nLe forfait internet est de 28 € par mois, versé avec le salaire.",
}


def desk(
    question: str,
    *replies: Reply,
    cause: tuple[str, str] | None = None,
    earlier: bool = True,
    status: str = "succeeded",
) -> Scenario:
    lead = {
        "prompt": "Answer colleagues in their language. The librarian knows the rules, and the clerk their accounts.",
        "delegates": ["librarian", "clerk"],
        "memory": {"read": ["desk"]},
    }
    fleet = {
        "roles": {
            "lead": lead,
            "librarian": {"prompt": "Search the documents and report what they say.", "knowledge": ["help"]},
            "clerk": {"prompt": "Look up the account and report.", "tools": ["account", "fetch_page"]},
        },
        "tools": http_tool("account", "Gives a colleague's account.", {"user": "string"}),
        "outcomes": {OUTCOME: {"role": "lead"}},
    }
    found = librarian("Find the length of a VPN session.", VPN, "A VPN session lasts 12 hours.")
    before = [chain("Why does the VPN drop every evening?", run("lead", found, VPN_ANSWER))] if earlier else []
    return Scenario(fleet, [*before, chain(question, run("lead", *replies, status=status))], cause, DOCUMENTS)


VPN = look_up("VPN session", finds="12 hours")
HOTEL = look_up("hotel", finds="$165")
LAPTOP = look_up("laptops", finds="36 months")
URLAUB = look_up("Resturlaub", finds="10 Tage")
DIENSTRAD = look_up("Dienstrad", finds="45 Euro")
FORFAIT = look_up("forfait internet", finds="par mois")
VPN_ANSWER = "A VPN session ends after 12 hours. Just sign in again."


def librarian(task: str, *replies: Reply, status: str = "succeeded") -> Call:
    return delegate("librarian", task, *replies, status=status)


def clerk(task: str, *replies: Reply, status: str = "succeeded") -> Call:
    return delegate("clerk", task, *replies, status=status)


def account(user: str, answer: Any) -> Call:
    return api("account", answer, user=user)
