"""Runs fleets through the engine, asks for their pages in this process, and prints statements and processor time."""

import os
import re
import statistics
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import django

django.setup()

from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402

from apps.accounts.models import User  # noqa: E402
from apps.diagnosis import verdicts  # noqa: E402
from apps.runs.models import Run  # noqa: E402
from tests.support.crew import Crew  # noqa: E402
from tests.support.outside import Outside, api_error, calls, says, tool  # noqa: E402

OWNER, BACKUP_OWNER = "owner@example.com", "backup@example.com"  # of all fleets, and of the first few
FEW, MANY = 5, 50
EARLIER_DAYS = 60  # each with a copy of the fleet's runs
REQUESTS = 30
HANDOFF = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}


class Cost(NamedTuple):
    statements: int
    milliseconds: float

    def __str__(self) -> str:
        return f"{self.statements} statements, {self.milliseconds:.1f} ms"


def add_fleet(number: int, outside: Outside) -> None:
    """Of every five, one has an empty briefing and one has none."""
    hand_over = [calls(tool("handoff_found", items=["A price fell."])), says("Done.")]
    scan = [api_error(400, "invalid_request_error")] if number % 5 == 4 else hand_over
    briefing = says("-" if number % 5 == 3 else "A price fell, and the others stayed.")
    crew = Crew(f"fleet-{number}", periodic_jobs=False)
    crew.apply(
        {
            "scan": outside.role("scan", *scan, triggers=[{"cron": "0 9 1 1 *"}]),
            "writer": outside.role("writer", briefing),
        },
        owner=OWNER,
        backup_owner=BACKUP_OWNER if number < FEW else None,
        description="Watches prices, and writes a briefing.",
        handoffs=[HANDOFF],
        outcomes={"briefing": {"role": "writer", "expect": "size(output) > 20"}},
    )
    crew.run("scan")
    rows = crew.fleet.runs.values()
    Run.objects.bulk_create(_copy(row, days) for row in rows for days in range(1, EARLIER_DAYS + 1))


def _copy(row: dict[str, object], days: int) -> Run:
    run = Run(**row)
    run.id = run.root_id = uuid.uuid4()
    run.trace_id = run.id.hex
    for name in ("triggered_at", "created_at", "started_at", "ended_at"):
        setattr(run, name, getattr(run, name) - timedelta(days=days))
    return run


def add_fleets(count: int, outside: Outside) -> None:
    for number in range(count):
        add_fleet(number, outside)
        verdicts.store_changed()


def signed_in(email: str) -> Client:
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.get(email=email))
    return client


def poll_of(client: Client, path: str, region: str) -> Callable[[], object]:
    (version,) = re.findall(r'data-version="(\w+)"', client.get(path).text)
    return partial(client.get, path, headers={"HX-Request": "true", "X-Live-Region": region, "X-Live-Version": version})


def costs_of(*requests: Callable[[], object]) -> list[Cost]:
    """They take turns, so that whatever else the machine does hits all alike."""
    rounds = [[_milliseconds(request) for request in requests] for _ in range(REQUESTS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return list(map(Cost, map(_statements, requests), medians))


def _milliseconds(request: Callable[[], object]) -> float:
    began = time.process_time()
    request()
    return (time.process_time() - began) * 1000


def _statements(request: Callable[[], object]) -> int:
    with CaptureQueriesContext(connection) as captured:
        assert getattr(request(), "status_code", None) in (200, 204)
    return len(captured)


def home(outside: Outside) -> None:
    add_fleets(MANY, outside)
    clients = signed_in(BACKUP_OWNER), signed_in(OWNER)
    assert [len(set(re.findall(r"/fleets/fleet-\d+/", client.get("/").text))) for client in clients] == [FEW, MANY]
    pages, polls = [partial(each.get, "/") for each in clients], [poll_of(each, "/", "home") for each in clients]
    for label, (few, many) in {"Home": costs_of(*pages), "Its poll": costs_of(*polls)}.items():
        print(f"{label}: {few} with {FEW} fleets; {many} with {MANY} ({many.milliseconds / few.milliseconds:.2f}x)")


def poll(outside: Outside) -> None:
    add_fleets(FEW, outside)
    client, path = signed_in(OWNER), "/fleets/fleet-3/"
    page, unchanged = costs_of(partial(client.get, path), poll_of(client, path, "overview"))
    print(f"The overview: {page}; a poll that finds it unchanged: {unchanged}")


if __name__ == "__main__":
    with closing(Outside(strict=False)) as server:
        os.environ["ANTHROPIC_BASE_URL"] = server.url
        {"home": home, "poll": poll}[sys.argv[1]](server)
