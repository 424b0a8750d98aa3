"""Home, the overview, Spend and Ctrl-K cost the same however many rows there are."""

import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.budgets.models import Spend
from apps.core import clock
from apps.diagnosis import verdicts
from apps.engine import controls
from apps.evals.models import Grade
from apps.fleets import definitions
from apps.handoffs.models import Handoff
from apps.memory.models import Event
from apps.runs.models import Run, ToolCall
from apps.traces.writer import write_spans
from tests.support.crew import TESTER, Crew
from tests.support.newsroom import OWNER
from tests.support.work import sqlite_instructions
from tests.traces.spans import agent, record

QUERIES = {"/": 12, "/fleets/crew/": 37, "/fleets/crew/spend/": 16, "/fleets/crew/spend.csv": 6, "/jump/?q=abcd": 9}


def queries(client):
    verdicts.store_changed()
    counts = {}
    for url in QUERIES:
        with CaptureQueriesContext(connection) as captured:
            assert client.get(url).status_code == 200
        counts[url] = len(captured)
    return counts


def test_the_number_of_queries_is_pinned(newsroom, crew, client):
    newsroom.good_week()
    crew.run("desk")
    assert queries(client) == QUERIES

    more_roles = {f"extra-{number}": {"prompt": "Go.", "memory": {"read": [f"n{number}"]}} for number in range(26)}
    definitions.edit(crew.fleet, lambda fleet: fleet["roles"].update(more_roles), actor=TESTER)
    for number in range(4):
        newsroom.good_week()
        for role in ("desk", "checker", f"extra-{number}"):
            crew.run(role)
        spans = [agent(1, f"remote-{number}", trace_id=f"abcd{number:028}"), record(2, 1, 5, started_at=clock.now())]
        write_spans(crew.fleet.pk, spans)
    controls.set_role_paused(crew.fleet, "extra-9", True, actor=TESTER)
    for _ in range(5):
        crew.start("extra-9")
    assert queries(client) == QUERIES | {"/fleets/crew/": 38}  # whether there is a worker for them


def database_steps(client, url):
    def get():
        assert client.get(url).status_code == 200

    return sqlite_instructions(get)


def add_old_history(copies):
    """Copies of the first row of each table, from many months ago."""
    long_ago = clock.now() - timedelta(days=300)
    moments = {uuid.uuid4(): long_ago + timedelta(minutes=number) for number in range(copies)}
    tables = {Run: "created_at", Handoff: "created_at", ToolCall: "started_at", Spend: "at", Event: "at", Grade: "at"}
    for model, time in tables.items():
        first, rows = model.objects.order_by(time).values().first(), []
        for run_id, moment in moments.items():
            own = dict.fromkeys(("run_id", "root_id", "producer_run_id"), run_id) | {"trace_id": run_id.hex}
            own |= {"id": run_id if model in (Run, Handoff) else None, time: moment}
            rows.append(model(**{name: own.get(name, value) for name, value in first.items()}))
        model.objects.bulk_create(rows)


@pytest.mark.sqlite_only
def test_the_work_does_not_grow_with_old_history(newsroom, crew, client):
    for role in ("scout", "checker", "desk"):
        crew.run(role)
    add_old_history(12)  # enough to fill each list of the newest rows
    before = {url: database_steps(client, url) for url in QUERIES}
    add_old_history(500)  # one walk over these rows would add at least 1,500
    growth = {url: database_steps(client, url) - before[url] for url in QUERIES}
    assert {url: steps for url, steps in growth.items() if steps > 100} == {}


def test_home_pays_nothing_for_another_fleet(newsroom, outside, client):
    newsroom.bad_week()
    for number in range(3):
        other = Crew(f"other-{number}", periodic_jobs=False)
        other.apply({"solo": outside.role("solo")}, owner=OWNER, outcomes={"note": {"role": "solo"}})
        other.run("solo")
    assert queries(client)["/"] == QUERIES["/"]


@pytest.mark.sqlite_only
def test_explaining_a_bad_outcome_does_not_walk_old_history(newsroom, crew, client):
    for role in ("scout", "checker", "desk"):
        crew.run(role)
    newsroom.bad_week()
    urls = ["/fleets/crew/", "/fleets/crew/why/?outcome=briefing", "/fleets/crew/outcomes/briefing/"]
    add_old_history(60)
    before = {url: database_steps(client, url) for url in urls}
    add_old_history(1000)  # one walk over these rows would add at least 3,000
    growth = {url: database_steps(client, url) - before[url] for url in urls}
    assert {url: steps for url, steps in growth.items() if steps > 2000} == {}
