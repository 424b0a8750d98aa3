"""Paging by cursor, which costs the same on the last page as on the first and skips nothing as rows arrive."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet

from apps.core.errors import Invalid

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: str | None


def page(rows: QuerySet[M], order: str, *, cursor: str | None, limit: int) -> Page[M]:
    """`order` is a time field, with a leading - for newest first. The primary key breaks ties."""
    field, descending = order.removeprefix("-"), order.startswith("-")
    beyond = "lt" if descending else "gt"
    if cursor:
        try:
            at, pk = json.loads(base64.urlsafe_b64decode(cursor + "=="))
            at = datetime.fromisoformat(at).astimezone(UTC)
            ties = Q(**{f"{field}__{beyond}": at}) | Q(**{f"pk__{beyond}": pk})
            rows = rows.filter(ties, **{f"{field}__{beyond}e": at})
        except (ValueError, TypeError, OverflowError, ValidationError):
            raise Invalid("The cursor is not one that this list gave out. Start again without it.") from None
    items = list(rows.order_by(order, "-pk" if descending else "pk")[: limit + 1])
    if len(items) <= limit:
        return Page(items, None)
    last = items[limit - 1]
    position = json.dumps([getattr(last, field).isoformat(), str(last.pk)])
    return Page(items[:limit], base64.urlsafe_b64encode(position.encode()).decode().rstrip("="))
