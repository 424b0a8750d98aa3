"""Logistics fleets: a tracker and a dispatcher for delays, and a single planner for stock."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    Call,
    Json,
    Reply,
    Run,
    Scenario,
    api,
    chain,
    hand_off,
    http_tool,
    run,
)

Cause = tuple[str, str] | None


def shipment(ref: str, consignee: str, hours: int, reason: str) -> Json:
    return {"ref": ref, "consignee": consignee, "delay_hours": hours, "reason": reason}


ALDER = shipment("SH-20417", "Alder Foods", 18, "missed ferry")
BRIX = shipment("SH-20422", "Brixworth Tools", 36, "customs inspection")
CORA = shipment("SH-20439", "Corazon Textiles", 52, "port congestion")
DAHL = shipment("LS-77310", "Dahlmann Baustoffe", 14, "Sperrung der Rheinbrücke")
EGGER = shipment("LS-77358", "Eggert Medizintechnik", 27, "Kühlaggregat defekt")
MONDAY = [shipment("SH-20301", "Penrose Paper", 6, "fog"), shipment("SH-20315", "Quill Pharma", 22, "strike")]
MONDAY_NOTE = "Running late: SH-20301 for Penrose Paper (6 hours, fog) and SH-20315 for Quill Pharma (22, strike)."
TOOLS = (
    http_tool("shipments", "Lists a depot's shipments under way.", {"depot": "string"})
    | http_tool("stock", "Gives the stock of an article.", {"sku": "string"})
    | http_tool("reorder", "Orders an article.", {"sku": "string", "units": "integer"}, "POST")
)


def delays(*runs: Run, cause: Cause = None, german: bool = False, earlier: bool = True, **tool_keys: Any) -> Scenario:
    prompts = ("Hand over each shipment that is late.", "Tell customer service of each late shipment.")
    if german:
        prompts = ("Übergib jede verspätete Sendung.", "Melde dem Kundendienst jede verspätete Sendung.")
    schema = {"late": [{"ref": "string", "consignee": "string", "delay_hours": "integer", "reason": "string"}]}
    fleet = {
        "roles": {"tracker": {"prompt": prompts[0], "tools": ["shipments"]}, "dispatcher": {"prompt": prompts[1]}},
        "tools": {"shipments": TOOLS["shipments"] | tool_keys},
        "handoffs": [{"handoff": "delays", "producer": "tracker", "consumer": "dispatcher", "schema": schema}],
        "outcomes": {OUTCOME: {"role": "dispatcher"}},
    }
    before = [chain("Monday, depot north", tracks(*MONDAY), dispatcher(MONDAY_NOTE))] if earlier else []
    return Scenario(fleet, [*before, chain("Tuesday, depot north", *runs)], cause)


def planning(question: str, *replies: Reply, code: str = "", status: str = "succeeded", **keys: Any) -> Scenario:
    planner = {"prompt": "Answer questions on stock, and reorder when asked.", "tools": ["stock", "reorder"]} | keys
    fleet = {"roles": {"planner": planner}, "tools": TOOLS, "outcomes": {OUTCOME: {"role": "planner"}}}
    last = chain(question, run("planner", *replies, status=status))
    return Scenario(fleet, [last], ("planner", code) if code else None)


def feed(answer: Any) -> Call:
    return api("shipments", answer, depot="north")


def under_way(*shipments: Json) -> Call:
    return feed({"data": {"shipments": list(shipments)}})


def late(*shipments: Json, fails: bool = False) -> Call:
    return hand_off("delays", fails=fails, late=list(shipments))


def tracker(*replies: Reply) -> Run:
    return run("tracker", *replies, "Passed on.")


def tracks(*shipments: Json) -> Run:
    return tracker(under_way(*shipments), late(*shipments))


def dispatcher(*replies: Reply) -> Run:
    return run("dispatcher", *replies)
