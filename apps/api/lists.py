"""The shape of every list in the API."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from ninja import Field, Schema

from apps.core import paging

T = TypeVar("T")

MAX_LIMIT = 1000


class Paging(Schema):
    limit: int = Field(100, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, max_length=200)


class Listing(Schema, Generic[T]):
    items: list[T]
    next: str | None = None


def listing(
    rows: QuerySet[Any], order: str, query: Paging, present: Callable[[list[Any]], Sequence[Any]] = list
) -> dict[str, Any]:
    """`order` is a time field, with a leading - for newest first."""
    page = paging.page(rows, (order, "-pk" if order.startswith("-") else "pk"), cursor=query.cursor, limit=query.limit)
    return {"items": present(page.rows), "next": page.next}
