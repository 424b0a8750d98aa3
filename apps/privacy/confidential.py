"""Whether whoever is reading may be told what a row says. `apps.confidential` has the readers, and the rules.

Outside `reading_as` there is no reader and nothing is hidden: the engine works with what is stored.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _

from apps.core.errors import Forbidden

HIDDEN = "[confidential]"


class Reader(Protocol):
    def enter(self, fleets: Iterable[Any]) -> None: ...

    def admit(self, run_id: Any) -> None: ...

    def hides(self, row: Model) -> bool: ...

    def is_barred(self, fleet_id: int) -> bool: ...

    def hidden_runs(self, fleet_id: int) -> QuerySet[Any] | None: ...


_reader: ContextVar[Reader | None] = ContextVar("reader", default=None)


@contextmanager
def reading_as(reader: Reader | None) -> Iterator[None]:
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


@contextmanager
def unrestricted() -> Iterator[None]:
    """For a judgement, which would be wrong if it went by placeholders. What comes of it must quote nothing."""
    with reading_as(None):
        yield


def enter(*fleets: Model) -> None:
    """Says that the rows to come are of these fleets. Where none holds anything confidential, that saves a query."""
    if reader := _reader.get():
        reader.enter(fleets)


def admit(run_id: Any) -> None:
    """Lets the reader see this one run's content, whatever their access to its fleet."""
    if reader := _reader.get():
        reader.admit(run_id)


def hides(*rows: Model | None) -> bool:
    """Ask only about what is to be shown: for someone who may read it, the question counts as reading."""
    reader = _reader.get()
    return reader is not None and any(row is not None and reader.hides(row) for row in rows)


def shown(row: Model | None, text: Any) -> Any:
    """For a text of the row's that did not come through one of its fields, such as an annotation."""
    return HIDDEN if text and hides(row) else text


def require_readable(*rows: Model | None) -> None:
    if hides(*rows):
        raise Forbidden(_("This is confidential. The fleet's owners, engineers and role owners can read it."))


def is_barred(fleet_id: int) -> bool:
    """Whether the fleet may hold something that is hidden from the reader."""
    reader = _reader.get()
    return reader is not None and reader.is_barred(fleet_id)


def hidden_runs(fleet_id: int) -> QuerySet[Any] | None:
    """What a search has to leave out, since a match tells what a text says. None if the reader is not barred."""
    reader = _reader.get()
    return reader.hidden_runs(fleet_id) if reader else None
