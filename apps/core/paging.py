"""Paging by cursor, which costs the same on the last page as on the first and skips nothing as rows arrive."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet

from apps.core.errors import Invalid

Row = TypeVar("Row", bound=Model)


class BadCursor(Invalid):
    def __init__(self) -> None:
        super().__init__("The cursor is not one that this list gave out. Start again without it.")


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next: str | None


def page(rows: QuerySet[Row], order: tuple[str, ...], *, cursor: str | None, limit: int) -> Page[Row]:
    """`order` names columns that are never null, and that together tell every two rows apart."""
    signer = signing.Signer(salt=f"{rows.model._meta.label} {order}")  # so that its values need no checking
    if cursor:
        try:
            rows = rows.filter(_after(order, signer.unsign_object(cursor)))
        except signing.BadSignature:
            raise BadCursor from None
    found = list(rows.order_by(*order)[: limit + 1])
    if len(found) <= limit:
        return Page(found, None)
    last = [str(getattr(found[limit - 1], column.lstrip("-"))) for column in order]
    return Page(found[:limit], signer.sign_object(last))


def _after(order: tuple[str, ...], values: list[str]) -> Q:
    column, beyond = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    later = Q(**{f"{column}__{beyond}": values[0]})
    if len(order) == 1:
        return later
    return Q(**{f"{column}__{beyond}e": values[0]}) & (later | _after(order[1:], values[1:]))
