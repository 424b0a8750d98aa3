"""A run's or a trace's id as people type it: its first characters, all of it, or a link that holds it."""

import re
from collections.abc import Iterable
from uuid import UUID

from django.db.models import F, QuerySet

from apps.runs.models import Run

_START = re.compile(r"[0-9a-f]{4,32}")
_WHOLE = re.compile(r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")  # also inside a link or a traceparent


def id_range(text: str) -> tuple[str, str] | None:
    """The lowest and the highest id that it can mean, since an index can answer a range."""
    typed = text.casefold()
    whole = _WHOLE.search(typed)
    start = (whole[0] if whole else typed).replace("-", "")
    return (start.ljust(32, "0"), start.ljust(32, "f")) if _START.fullmatch(start) else None


def runs_within(ids: tuple[str, str], fleet_ids: Iterable[int]) -> QuerySet[Run]:
    # Adding 0 keeps the database from walking the fleet's index, which holds its whole history.
    runs = Run.objects.alias(of=F("fleet_id") + 0).filter(id__range=(UUID(ids[0]), UUID(ids[1])), of__in=fleet_ids)
    return runs.order_by("id")
