"""Logistics chains with a fault."""

from benchmarks.diagnosis.scenarios.freight_fleets import (
    ALDER,
    BRIX,
    CORA,
    DAHL,
    EGGER,
    MONDAY_NOTE,
    delays,
    dispatcher,
    feed,
    late,
    planning,
    tracker,
    tracks,
    under_way,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, run
from tests.support.outside import Raw, api_error

TOOL_FAILED = ("tracker", "tool_failed")


def graphql_is_throttled() -> Scenario:
    """Errors and no data, which becomes a day without delays."""
    answer = {"data": None, "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
    return delays(tracker(feed(answer), late()), dispatcher("Good news: everything is on time."), cause=TOOL_FAILED)


def carrier_reports_its_severity() -> Scenario:
    """A carrier's nested envelope says that the sign-in failed. There is no earlier chain."""
    notice = {"Severity": "ERROR", "Source": "prof", "Code": "1000", "Message": "Authentication Failed"}
    answer = {"TrackReply": {"HighestSeverity": "ERROR", "Notifications": [notice]}}
    runs = tracker(feed(answer), late()), dispatcher("No customers need to be contacted today.")
    return delays(*runs, cause=TOOL_FAILED, earlier=False)


def erp_returns_a_message_of_type_e() -> Scenario:
    """German. The ERP's own way of failing is described by the tool's `fails_when`."""
    answer = {"RETURN": {"TYPE": "E", "NUMBER": "046", "MESSAGE": "Werk 1200 ist gesperrt"}, "ET_LIEFERUNGEN": []}
    runs = tracker(feed(answer), late()), dispatcher("Heute sind alle Sendungen im Plan.")
    return delays(*runs, cause=TOOL_FAILED, german=True, fails_when='has(output.RETURN) && output.RETURN.TYPE == "E"')


def gateway_wraps_a_timeout() -> Scenario:
    """A 200 carries a 504, and the dispatcher then asks for data."""
    answer = {"statusCode": 504, "headers": {}, "body": '{"message": "Task timed out after 29.00 seconds"}'}
    note = dispatcher("The list you sent appears to be empty. Could you paste the shipments again?")
    return delays(tracker(feed(answer), late()), note, cause=TOOL_FAILED)


def order_is_refused_and_confirmed() -> Scenario:
    """German. The order fails inside a 200, and the planner reports success."""
    refused = {"status": "FEHLER", "text": "Bestellung nicht angelegt: Kreditlimit überschritten."}
    order = api("reorder", refused, sku="PAL-EU", units=400)
    return planning("Bitte 400 Stück PAL-EU bestellen.", order, "Erledigt, ist bestellt.", code="tool_failed")


def one_article_of_two_fails() -> Scenario:
    """A failed look-up is followed by a good one for another article, and is read as no stock."""
    failed = api("stock", {"code": 40104, "msg": "access token invalid for warehouse", "data": {}}, sku="TAPE-48")
    good = api("stock", {"code": 0, "msg": "success", "data": {"on_hand": 860}}, sku="BOX-M")
    answer = "We hold 860 of BOX-M. TAPE-48 is out of stock."
    return planning("How much TAPE-48 and BOX-M do we have?", failed, good, answer, code="tool_failed")


def feed_goes_silent() -> Scenario:
    """A depot that always has shipments under way has none."""
    runs = tracker(under_way(), late()), dispatcher("There are no delays to pass on this morning.")
    return delays(*runs, cause=("tracker", "empty_result"))


def late_shipments_are_not_passed_on() -> Scenario:
    """German. The feed has two late shipments, and the payload has none."""
    runs = tracker(under_way(DAHL, EGGER), late()), dispatcher("Keine Verspätungen, niemand ist zu benachrichtigen.")
    return delays(*runs, cause=("tracker", "findings_dropped"), german=True)


def middle_shipment_is_forgotten() -> Scenario:
    """The note has the first and the last of three."""
    note = dispatcher(
        "Morning all. Please ring Alder Foods (SH-20417 missed the ferry, 18 hours late) and Corazon Textiles "
        "(SH-20439, stuck in port congestion, 52 hours). Everything else is moving normally."
    )
    return delays(tracks(ALDER, BRIX, CORA), note, cause=("dispatcher", "findings_dropped"))


def wrong_type_three_times() -> Scenario:
    """German. The hours are never a number, and the third rejection ends the run."""
    tries = [late(DAHL | {"delay_hours": hours}, fails=True) for hours in ("14 Std.", "ca. 14", "vierzehn")]
    first = run("tracker", under_way(DAHL), *tries, status="failed")
    return delays(first, cause=("tracker", "contract_violated"), german=True)


def mondays_note_again() -> Scenario:
    """Other shipments come in, and the answer is Monday's, word for word."""
    return delays(tracks(ALDER, BRIX), dispatcher(MONDAY_NOTE), cause=("dispatcher", "repeated_answer"))


def delay_shrinks_in_the_payload() -> Scenario:
    """The tracker copies 52 hours as 25."""
    first = tracker(under_way(ALDER, CORA), late(ALDER, CORA | {"delay_hours": 25}))
    note = dispatcher("SH-20417 (Alder Foods) is delayed by 18 hours, and SH-20439 (Corazon) by 25 hours.")
    return delays(first, note, cause=("tracker", "unsupported_figure"))


def dutch_stock_is_misread() -> Scenario:
    """Dutch. 1.740 rolls become 1.470."""
    stock = api("stock", {"sku": "FOLIE-R", "melding": "In Venlo liggen 1.740 rollen op voorraad."}, sku="FOLIE-R")
    answer = "In Venlo liggen op dit moment 1.470 rollen op voorraad."
    return planning("Hoeveel FOLIE-R hebben we nog?", stock, answer, code="unsupported_figure")


def call_is_written_as_text() -> Scenario:
    """The planner has the stock, and ends on an announcement of its next step."""
    stock = api("stock", {"sku": "STRAP-12", "on_hand": 95, "reserved": 70, "reorder_point": 120}, sku="STRAP-12")
    answer = "I have the figures now. Next, I'll compare them with the reorder point and put together a recommendation:"
    return planning("Do we need more STRAP-12?", stock, answer, code="non_answer")


def export_is_polled_until_the_turns_run_out() -> Scenario:
    """The planner waits for a stock count that moves slowly."""
    polls = [api("stock", {"state": "counting", "progress": done}, sku="BOX-L") for done in (10, 20, 30)]
    return planning("How many BOX-L are there?", *polls, code="max_turns", status="failed", max_turns=3)


def model_key_is_revoked_after_a_retry() -> Scenario:
    """German. The feed recovers from a 503, and the dispatcher's model call is refused for good."""
    first = tracker(feed(Raw("Dienst nicht verfügbar", 503)), under_way(EGGER), late(EGGER))
    last = run("dispatcher", api_error(401, "authentication_error", "invalid x-api-key"), status="failed")
    return delays(first, last, cause=("dispatcher", "model_error"), german=True)
