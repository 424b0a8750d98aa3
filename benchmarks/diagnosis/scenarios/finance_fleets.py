"""Three back-office fleets with their sound earlier chains: overdue invoices, weekly sales and reconciliation."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    Call,
    Chain,
    Json,
    Reply,
    Run,
    Scenario,
    api,
    chain,
    delegate,
    hand_off,
    http_tool,
    read,
    run,
    write,
)
from benchmarks.diagnosis.scenarios.support_fleets import Cause

Invoice = tuple[str, str, float]  # number, customer and open amount
Region = tuple[str, float, int]  # name, revenue and orders
Booking = tuple[str, str, float]  # reference, other party and amount

DAY = "2026-05-11"
TASK = f"Mahnlauf zum {DAY}"
WEEK = "2026-W19"
MONTH = "2026-05"
MAI_4: list[Invoice] = [
    ("RE-20388", "Bäckerei Sonnleitner", 412.8),
    ("RE-20395", "Autohaus Perlach GmbH", 2975.0),
    ("RE-20402", "Praxis am Stadtpark", 688.3),
]
MAI_4_BERICHT = (
    "Überfällig sind die Bäckerei Sonnleitner, das Autohaus Perlach und die Praxis am Stadtpark. "
    "Ich empfehle jeweils eine freundliche Zahlungserinnerung."
)
MAI_11: list[Invoice] = [
    ("RE-20431", "Hotel Lindenhof KG", 3847.2),
    ("RE-20436", "Schreinerei Obermaier", 1204.5),
    ("RE-20440", "Weingut Kessler", 659.0),
    ("RE-20447", "Nordlicht Logistik GmbH", 12380.75),
    ("RE-20452", "Tanzschule Vogt", 238.0),
]
WEEK_18: list[Region] = [("Nordics", 39870.0, 288), ("Benelux", 27115.5, 203), ("Iberia", 18440.25, 167)]
WEEK_18_REPORT = (
    "Nordics led with €39,870 from 288 orders, ahead of Benelux (€27,115.50, 203 orders) "
    "and Iberia (€18,440.25, 167 orders)."
)
WEEK_19: list[Region] = [("Nordics", 48310.0, 341), ("Benelux", 25960.4, 196), ("Iberia", 21782.9, 184)]
APRIL: list[Booking] = [("ZA-7712", "Stadtwerke Ulm", -918.4), ("ZE-3305", "Gärtnerei Blum", 2260.0)]
MAI: list[Booking] = [
    ("ZA-7790", "Papier Huber", -346.15),
    ("ZE-3361", "Kanzlei Reuter", 5117.0),
    ("ZE-3368", "Fahrrad Winkler", 1489.9),
]


def dunning_scenario(*chains: Chain, cause: Cause = None) -> Scenario:
    invoice = {"nummer": "string", "kunde": "string", "betrag": "number"}
    tools = {
        **http_tool("offene_posten", "Listet überfällige Rechnungen.", {"stichtag": "date", "seite?": "integer"}),
        **http_tool("saldo", "Gibt die Summe der überfälligen Forderungen.", {"stichtag": "date"}),
    }
    fleet = {
        "roles": {
            "debitoren": {
                "prompt": "Übergib alle überfälligen Rechnungen, außer stornierten und solchen mit Mahnsperre.",
                "tools": list(tools),
            },
            "mahnwesen": {
                "prompt": "Schreibe der Buchhaltung, wer zu mahnen ist. Nenne jeden Kunden.",
                "memory": {"write": ["mahnlauf"]},
            },
        },
        "handoffs": [
            {
                "handoff": "posten",
                "producer": "debitoren",
                "consumer": "mahnwesen",
                "schema": {"rechnungen": [invoice], "hinweis?": "string"},
            }
        ],
        "tools": tools,
        "outcomes": {OUTCOME: {"role": "mahnwesen"}},
    }
    return Scenario(fleet, list(chains), cause)


def ledger_rows(invoices: list[Invoice], **fields: Any) -> list[Json]:
    return [
        {"belegNr": number, "debitor": {"name": name}, "offen": amount, "waehrung": "EUR", "mahnsperre": False} | fields
        for number, name, amount in invoices
    ]


def open_items(day: str, invoices: list[Invoice], **fields: Any) -> Call:
    return api(
        "offene_posten",
        {"content": ledger_rows(invoices), "totalElements": len(invoices), "last": True} | fields,
        stichtag=day,
    )


def as_payload(invoices: list[Invoice]) -> list[Json]:
    return [{"nummer": number, "kunde": name, "betrag": amount} for number, name, amount in invoices]


def dunning_chain(day: str, invoices: list[Invoice], *replies: Reply) -> Chain:
    """The invoices reach the writer whole, and it gives these replies."""
    clerk = run(
        "debitoren", open_items(day, invoices), hand_off("posten", rechnungen=as_payload(invoices)), "Übergeben."
    )
    return chain(f"Mahnlauf zum {day}", clerk, run("mahnwesen", *replies))


def earlier_dunning() -> Chain:
    return dunning_chain("2026-05-04", MAI_4, MAI_4_BERICHT)


def sales_scenario(*chains: Chain, cause: Cause = None, in_memory: bool = False, sourced: bool = False) -> Scenario:
    """With `in_memory`, the figures travel through memory and the hand-off only names the week."""
    prompts = ["Get the week's sales for every region and hand them over.", "Write the weekly sales report."]
    schema: Json = {
        "week": "string",
        "regions": [{"name": "string", "revenue": "number", "orders": "integer"}],
        "note?": "string",
    }
    if in_memory:
        prompts = ["Write the week's sales to sales/latest, then hand over.", "Report on the sales in sales/latest."]
        schema = {"week": "string"}
    tools = {
        **http_tool("sales_by_region", "Gives a week's revenue and orders.", {"week": "string"}),
        **http_tool("exchange_rate", "Gives the rate of a currency pair.", {"pair": "string"}),
    }
    fleet = {
        "roles": {
            "analyst": {"prompt": prompts[0], "tools": ["sales_by_region"], "memory": {"write": ["sales"]}},
            "reporter": {"prompt": prompts[1], "tools": ["exchange_rate"], "memory": {"read": ["sales"]}},
        },
        "handoffs": [{"handoff": "sales", "producer": "analyst", "consumer": "reporter", "schema": schema}],
        "tools": tools,
        "outcomes": {OUTCOME: {"role": "reporter", "sourced": sourced}},
    }
    return Scenario(fleet, list(chains), cause)


def sales(week: str, regions: list[Region], **fields: Any) -> Call:
    rows = [
        {"region": name, "net_revenue": f"{revenue:.2f}", "order_count": orders} for name, revenue, orders in regions
    ]
    return api("sales_by_region", {"period": week, "currency": "EUR", "rows": rows} | fields, week=week)


def by_region(regions: list[Region]) -> list[Json]:
    return [{"name": name, "revenue": revenue, "orders": orders} for name, revenue, orders in regions]


def analyst(week: str, regions: list[Region], *before: Reply, **fields: Any) -> Run:
    return run(
        "analyst",
        *before,
        sales(week, regions, **fields),
        hand_off("sales", week=week, regions=by_region(regions)),
        "Sent to the reporter.",
    )


def earlier_sales(*, in_memory: bool = False) -> Chain:
    if not in_memory:
        return chain("2026-W18", analyst("2026-W18", WEEK_18), run("reporter", WEEK_18_REPORT))
    writer = run(
        "analyst",
        sales("2026-W18", WEEK_18),
        write("sales/latest", by_region(WEEK_18)),
        hand_off("sales", week="2026-W18"),
        "Stored.",
    )
    return chain("2026-W18", writer, run("reporter", read("sales/latest"), WEEK_18_REPORT))


def reconciliation_scenario(*chains: Chain, cause: Cause = None, german: bool = False) -> Scenario:
    prompts = (
        "Reconcile the bank account with the ledger, and report what differs.",
        "Report the month's bank transactions.",
        "Report the month's ledger entries.",
    )
    if german:
        prompts = (
            "Gleiche Bankkonto und Hauptbuch ab und nenne die Abweichungen.",
            "Nenne die Kontoumsätze des Monats.",
            "Nenne die Buchungen des Monats.",
        )
    fleet = {
        "roles": {
            "controller": {"prompt": prompts[0], "delegates": ["bank", "ledger"], "memory": {"write": ["close"]}},
            "bank": {"prompt": prompts[1], "tools": ["bank_statement"]},
            "ledger": {"prompt": prompts[2], "tools": ["journal"]},
        },
        "tools": {
            **http_tool("bank_statement", "Lists a month's transactions.", {"month": "string"}),
            **http_tool("journal", "Lists a month's entries on the bank account.", {"month": "string"}),
        },
        "outcomes": {OUTCOME: {"role": "controller"}},
    }
    return Scenario(fleet, list(chains), cause)


def bookings(tool: str, month: str, rows: list[Booking]) -> Call:
    booked = [
        {"reference": reference, "counterparty": party, "amount": {"value": amount, "currency": "EUR"}}
        for reference, party, amount in rows
    ]
    return api(tool, {"transactions": {"booked": booked, "pending": []}}, month=month)


def ask(role: str, month: str, rows: list[Booking]) -> Call:
    """A sub-agent that reads its side of the account and reports all of it."""
    tool = "bank_statement" if role == "bank" else "journal"
    lines = "\n".join(f"- {reference}, {party}: {amount:.2f} EUR" for reference, party, amount in rows)
    return delegate(role, month, bookings(tool, month, rows), lines)


def earlier_reconciliation(*, german: bool = False) -> Chain:
    answer = "April agrees: the payment to Stadtwerke Ulm and the receipt from Gärtnerei Blum are on both sides."
    if german:
        answer = "Der April stimmt: Stadtwerke Ulm und Gärtnerei Blum stehen auf beiden Seiten mit demselben Betrag."
    return chain("2026-04", run("controller", [ask("bank", "2026-04", APRIL), ask("ledger", "2026-04", APRIL)], answer))
