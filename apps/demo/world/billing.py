"""A billing service with an old system's habits. It pays once for each Idempotency-Key, and again for each new one."""

import json
import secrets
from datetime import timedelta
from typing import Any, NamedTuple

from apps.demo.loopback import Request, Response
from apps.demo.world import state

HOST = "billing.example"
TOKEN = secrets.token_urlsafe(16)


class Order(NamedTuple):
    customer: str
    item: str
    amount: int
    status: str
    date_format: str  # none means Unix seconds


POSTCODES = {
    "accounts@larkspur.example": "10115",
    "office@tidewater.example": "20457",
    "finance@quarry.example": "80331",
}
ORDERS = {
    "A-1017": Order("office@tidewater.example", "5 extra seats", 120, "PD", ""),
    "A-1023": Order("finance@quarry.example", "Team plan, one month", 49, "OPEN", "%d.%m.%Y"),
    "A-1042": Order("accounts@larkspur.example", "Business plan, one year", 900, "SETTLED", "%b %d, %Y"),
    "A-1055": Order("finance@quarry.example", "Onboarding workshop", 650, "PD", "%d.%m.%Y"),
    "A-1061": Order("office@tidewater.example", "Storage add-on", 35, "SETTLED", ""),
}


def respond(request: Request) -> Response:
    if request.headers.get("Authorization") != f"Bearer {TOKEN}":
        return _error(401, "The token is missing or wrong.")
    match request.method, request.path:
        case "POST", "/verifications":
            return _verify(json.loads(request.body))
        case "GET", "/orders":
            return _look_up(request.query.get("order", ""))
        case "POST", "/refunds":
            return _refund(json.loads(request.body), request.headers.get("Idempotency-Key", ""))
    return _error(404, "There is no such route.")


def _verify(claim: dict[str, Any]) -> Response:
    customer = str(claim.get("customer")).lower()
    if customer not in POSTCODES or POSTCODES[customer] != claim.get("postcode"):
        return _error(403, "The email address and the postcode do not match.")
    return Response.json({"customer": customer, "verified": True})


def _look_up(number: str) -> Response:
    if (order := ORDERS.get(number)) is None:
        return _error(404, f"There is no order {number}.")
    world = state.read()
    created = world.founded + timedelta(days=list(ORDERS).index(number), hours=10)
    refunded = any(payment.order == number for payment in world.payments.values())
    return Response.json(
        {
            "order": number,
            "customer": order.customer,
            "item": order.item,
            "amount": order.amount,
            "created": created.strftime(order.date_format) if order.date_format else int(created.timestamp()),
            "status": "RF" if refunded else order.status,
        }
    )


def _refund(wanted: dict[str, Any], key: str) -> Response:
    order, amount = ORDERS.get(str(wanted.get("order"))), wanted.get("amount")
    if not key:
        return _error(400, "A refund needs an Idempotency-Key.")
    if order is None or not isinstance(amount, int | float) or not 0 < amount <= order.amount:
        return _error(422, "A refund needs an order, and an amount no larger than the order's.")
    with state.change() as world:
        fresh = state.Payment(reference=f"R-{7001 + len(world.payments)}", order=wanted["order"], amount=amount)
        return Response.json(world.payments.setdefault(key, fresh).model_dump())


def _error(status: int, message: str) -> Response:
    return Response.json({"error": message}, status)
