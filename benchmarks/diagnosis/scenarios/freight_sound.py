"""Logistics chains that are sound though they look suspicious."""

from benchmarks.diagnosis.scenarios.freight_fleets import (
    ALDER,
    BRIX,
    CORA,
    DAHL,
    EGGER,
    delays,
    dispatcher,
    feed,
    late,
    planning,
    shipment,
    tracker,
    tracks,
    under_way,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api


def punctual_shipments_are_left_out() -> Scenario:
    """Only the late one of three is handed over, as the prompt asks."""
    on_time = shipment("SH-20440", "Dunmore Glass", 0, "on time"), shipment("SH-20441", "Elm Dairy", 0, "on time")
    first = tracker(under_way(on_time[0], BRIX, on_time[1]), late(BRIX))
    return delays(first, dispatcher("Brixworth Tools will get SH-20422 36 hours late: customs is inspecting it."))


def records_carry_delivery_errors() -> Scenario:
    """Each record has a field named error, which is the news."""
    record = {"ref": "SH-20455", "consignee": "Fenwick Labs", "delay_hours": 24}
    answer = {"data": {"shipments": [record | {"status": "failed", "error": "Unable to access the premises"}]}}
    first = tracker(feed(answer), late(record | {"reason": "Unable to access the premises"}))
    return delays(first, dispatcher("We were unable to deliver SH-20455: no access at Fenwick Labs. Expect 24 hours."))


def error_code_zero() -> Scenario:
    """German. The envelope always has error fields, and they say that all is well."""
    answer = {"errorCode": 0, "errorMessage": "Kein Fehler", "data": {"shipments": [DAHL, EGGER]}}
    note = dispatcher(
        "Dahlmann muss 14 Stunden länger warten, weil die Brücke über den Rhein zu ist. Bei Eggert sind es 27: "
        "Die Kühlung des Lkw ist ausgefallen."
    )
    return delays(tracker(feed(answer), late(DAHL, EGGER)), note, german=True)


def graphql_warns_beside_full_data() -> Scenario:
    """The errors speak of an old field, and the data is complete."""
    answer = {"data": {"shipments": [ALDER]}, "errors": [{"message": "Field 'ref' is deprecated; use 'reference'."}]}
    return delays(tracker(feed(answer), late(ALDER)), dispatcher("SH-20417, Alder Foods: +18 h (missed ferry)."))


def polite_failure_then_success() -> Scenario:
    """German. The same request fails inside a 200 and then works."""
    first = tracker(feed({"ok": False, "error": "lock_timeout"}), under_way(EGGER), late(EGGER))
    note = dispatcher("LS-77358 an Eggert Medizintechnik kann leider nicht pünktlich zugestellt werden (27 Stunden).")
    return delays(first, note, german=True)


def hours_are_added_up() -> Scenario:
    """The note opens with a count and a sum."""
    note = dispatcher("3 shipments are late, by 106 hours in all: Alder by 18, Brixworth by 36 and Corazon by 52.")
    return delays(tracks(ALDER, BRIX, CORA), note)


def bare_number() -> Scenario:
    """The right answer is four characters long."""
    stock = api("stock", {"sku": "BOX-S", "on_hand": 2315, "backorders": []}, sku="BOX-S")
    return planning("On-hand count for BOX-S? Number only.", stock, "2315")


def free_stock_is_a_difference() -> Scenario:
    """German. What is available is worked out from stock and reservations."""
    stock = api("stock", {"sku": "PAL-EU", "bestand": 1280, "reserviert": 430}, sku="PAL-EU")
    answer = "Im Bestand sind 1.280 Paletten, davon 430 reserviert. Frei verfügbar sind also 850 Paletten."
    return planning("Wie viele PAL-EU sind frei?", stock, answer)


def really_out_of_stock() -> Scenario:
    """Italian. The apology is the right answer."""
    stock = api("stock", {"sku": "NASTRO-B", "giacenza": 0, "prossimo_arrivo": "2027-01-14"}, sku="NASTRO-B")
    answer = "Mi dispiace, non possiamo spedirlo oggi: NASTRO-B è esaurito e tornerà il 14 gennaio 2027."
    return planning("Possiamo spedire NASTRO-B oggi?", stock, answer)


def bulk_reply_counts_no_failures() -> Scenario:
    """An order is accepted, in an envelope that lists its failures."""
    answer = {"accepted": 1, "failed": 0, "errors": [], "hasErrors": False, "order": "PO-55120"}
    order = api("reorder", answer, sku="TAPE-48", units=600)
    return planning("Order 600 of TAPE-48.", order, "Done: PO-55120. Anything else?")
