from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

from apps.fleets.changes import between

VERSIONS_ON_A_PAGE = 20


def history_page(versions: QuerySet[Any], number: str | None) -> Page[Any]:
    """Newest first. Each version has `changes`: what it did to the one before."""
    page = Paginator(versions.order_by("-number"), VERSIONS_ON_A_PAGE).get_page(number)
    earlier = dict(versions.filter(number__in=[row.number - 1 for row in page]).values_list("number", "definition"))
    for version in page:
        version.changes = between(earlier.get(version.number - 1), version.definition)
    return page
