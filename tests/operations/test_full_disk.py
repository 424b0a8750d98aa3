import shutil
from types import SimpleNamespace

import psycopg
import pytest
from django.db import OperationalError, connection

from apps.core import outages
from apps.fleets import permissions, tokens
from apps.operations.checkup import examine
from tests.support.crew import TESTER

REFUSE_RUNS = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER no_room BEFORE INSERT ON runs_run FOR EACH ROW EXECUTE FUNCTION no_room();
"""


@pytest.fixture(autouse=True)
def _forget_it_afterwards(monkeypatch):
    monkeypatch.setattr(outages, "_full_until", 0.0)


@pytest.fixture
def no_room_for_a_run(transactional_db, crew, outside):
    """The database's own error. Gives a token's header."""
    fleet = crew.apply({"a": outside.role("a")})
    secret = tokens.create_token("t", access="own", fleet=fleet, actor=TESTER)[1]
    on_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        if on_sqlite:
            cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1" if on_sqlite else REFUSE_RUNS)
    yield {"Authorization": f"Bearer {secret}"}
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA max_page_count = 1000000000" if on_sqlite else "DROP FUNCTION no_room CASCADE")


def test_a_refused_write_names_the_disk_and_turns_the_health_check(client, no_room_for_a_run):
    assert client.get("/healthz").status_code == 200
    body = {"input": "x" * 50_000}
    answer = client.post("/api/v1/fleets/crew/roles/a/runs", body, "application/json", headers=no_room_for_a_run)
    for response in (answer, client.get("/healthz")):
        assert (response.status_code, "disk is full" in response.json()["detail"]) == (503, True)


def test_only_sqlites_disk_is_judged_by_this_machines_free_space(db, client, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    on_sqlite = connection.vendor == "sqlite"
    assert client.get("/healthz").status_code == (503 if on_sqlite else 200)
    assert ("disk is full" in next(examine()).text) == on_sqlite


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (psycopg.errors.DiskFull(), 503, "disk is full"),
        (psycopg.OperationalError(), 503, "cannot be reached"),
        (KeyError(), 500, "Something broke"),
    ],
)
def test_a_page_names_the_cause(office, client, monkeypatch, error, status, words):
    def fail(*_):
        if isinstance(error, psycopg.Error):
            raise OperationalError from error
        raise error

    monkeypatch.setattr(permissions, "visible_fleets", fail)
    client.raise_request_exception = False
    page = client.get("/")
    assert (page.status_code, words in page.text) == (status, True)
