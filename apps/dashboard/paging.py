"""Cursor paging: the thousandth page costs what the first does, and new rows do not shift it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50
NEWEST_FIRST = ("-created_at", "-pk")

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    first_url: str  # empty on the first page
    next_url: str  # empty on the last
    problem: str = ""

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate(
    request: HttpRequest,
    rows: QuerySet[Row],
    order: tuple[str, ...] = NEWEST_FIRST,
    *,
    size: int = PAGE_SIZE,
    parameter: str = "cursor",
) -> Page[Row]:
    """`order` names columns that are never null, and that together tell every two rows apart."""
    signer = signing.Signer(salt=f"{rows.model._meta.label} {order}")
    cursor, problem = request.GET.get(parameter, ""), ""
    if cursor:
        try:
            rows = rows.filter(_after(order, signer.unsign_object(cursor)))
        except signing.BadSignature:
            cursor, problem = "", "The link to that page is not valid, so this is the first page."
    found = list(rows.order_by(*order)[: size + 1])
    next_url = ""
    if len(found) > size:
        last = [str(getattr(found[size - 1], column.lstrip("-"))) for column in order]
        next_url = _url(request, parameter, signer.sign_object(last))
    return Page(found[:size], _url(request, parameter, "") if cursor else "", next_url, problem)


def _after(order: tuple[str, ...], values: list[str]) -> Q:
    column, beyond = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    later = Q(**{f"{column}__{beyond}": values[0]})
    if len(order) == 1:
        return later
    return Q(**{f"{column}__{beyond}e": values[0]}) & (later | _after(order[1:], values[1:]))


def _url(request: HttpRequest, parameter: str, cursor: str) -> str:
    query = request.GET.copy()
    query.setlist(parameter, [cursor] if cursor else [])
    return f"?{query.urlencode()}"
