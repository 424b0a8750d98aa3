"""A page of a list, with the links to the first page and the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.core import paging
from apps.core.paging import Row

PAGE_SIZE = 50
NEWEST_FIRST = ("-created_at", "-pk")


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
    cursor, problem = request.GET.get(parameter, ""), ""
    try:
        page = paging.page(rows, order, cursor=cursor, limit=size)
    except paging.BadCursor:
        cursor, problem = "", _("The link to that page is not valid, so this is the first page.")
        page = paging.page(rows, order, cursor=None, limit=size)
    first_url = _url(request, parameter, "") if cursor else ""
    return Page(page.rows, first_url, _url(request, parameter, page.next) if page.next else "", problem)


def _url(request: HttpRequest, parameter: str, cursor: str) -> str:
    query = request.GET.copy()
    query.setlist(parameter, [cursor] if cursor else [])
    return f"?{query.urlencode()}"
