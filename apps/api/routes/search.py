from datetime import datetime
from typing import Any
from uuid import UUID

from django.core import signing
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from apps.api.access import fleet_for
from apps.api.lists import Listing, Paging
from apps.core.errors import Invalid
from apps.core.paging import BadCursor
from apps.history import search
from apps.traces.records import Kind, Status
from apps.traces.words import words

router = Router()


class SearchQuery(Paging):
    q: str = Field(max_length=200, description="Whole words, all of which a span must hold. Case is ignored.")


class MatchOut(Schema):
    run_id: UUID | None
    trace_id: str
    span_id: str
    role: str | None
    name: str
    kind: Kind
    status: Status
    started_at: datetime
    excerpt: str


@router.get("/fleets/{fleet}/search", response=Listing[MatchOut])
def search_fleet(request: HttpRequest, fleet: str, query: Query[SearchQuery]) -> Any:
    """The spans, the fleet's own and those from elsewhere, whose names, content or errors hold the words."""
    found = fleet_for(request, fleet)
    if not words(query.q):
        raise Invalid("q: Give at least one word to search for.")
    signer = signing.Signer(salt="search")
    try:
        before = signer.unsign_object(query.cursor) if query.cursor else None
    except signing.BadSignature:
        raise BadCursor from None
    matches = search.matches(found, query.q, before=before, limit=query.limit + 1)
    shown = matches[: query.limit]
    plain = MatchOut.model_fields.keys() - {"role", "excerpt"}
    items = [
        {name: getattr(span, name) for name in plain} | {"role": span.role or None, "excerpt": excerpt}
        for span, excerpt in shown
    ]
    return {"items": items, "next": signer.sign_object(shown[-1].span.pk) if len(matches) > len(shown) else None}
