"""What the world remembers. It is a file beside the demo's database, so that the two outlive a restart together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from pydantic import BaseModel

from apps.core import clock

WEEK = timedelta(weeks=1)

_lock = threading.Lock()


class Payment(BaseModel):
    reference: str
    order: str
    amount: float


class World(BaseModel):
    founded: datetime  # when week 0 began
    episodes_lived: int = 0
    outage: bool = False
    leads_withheld: bool = False
    visits: dict[str, list[int]] = {}  # for each site, the week of each fetch
    payments: dict[str, Payment] = {}  # by idempotency key
    unlocked_companies: list[str] = []

    @property
    def week(self) -> int:
        return max(0, (clock.now() - self.founded) // WEEK)


def exists() -> bool:
    return _path().exists()


def found(at: datetime) -> None:
    _write(World(founded=at))


def read() -> World:
    return World.model_validate_json(_path().read_text())


@contextmanager
def change() -> Iterator[World]:
    with _lock:
        world = read()
        yield world
        _write(world)


def _path() -> Path:
    return settings.FLEETDASH_HOME / "world.json"


def _write(world: World) -> None:
    draft = _path().with_suffix(".draft")
    draft.write_text(world.model_dump_json(indent=2))
    draft.replace(_path())
