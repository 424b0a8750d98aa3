import gc

import pytest
from django.db import connection
from django.db.models.signals import post_migrate

from apps.core.loading import freeze_gc
from apps.llm import client as model_client
from apps.privacy import secrets
from apps.vault import loaded
from tests.support import prepared
from tests.support.crew import Crew
from tests.support.leads import Leads
from tests.support.newsroom import Newsroom
from tests.support.office import Office
from tests.support.outside import Outside
from tests.support.pages import OWNER, sign_in
from tests.support.slack import BOT_TOKEN, SIGNING_SECRET, Slack

pytest_plugins = ["tests.support.mail"]

# The workers take files in this order. With the long ones first, none is left to finish alone.
FIRST = [
    "tests/demo/test_command.py",
    "tests/test_who_may_do_what.py",
    "tests/dashboard/test_why.py",
    "tests/worker/test_up.py",
    "tests/slack/test_socket_mode.py",
    "tests/browser/",
    "tests/test_manual.py",
    "tests/engine/test_state_machine.py",
    "tests/demo/",
    "tests/diagnosis/",
    "tests/retention/",
]
# These are not about the scheduler, whose round of jobs costs as much as a short run. They tick where they need it.
WITHOUT_PERIODIC_JOBS = tuple(
    f"tests/{name}/" for name in ("agents", "browser", "dashboard", "diagnosis", "evals", "guard", "replay", "traces")
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in FIRST])
    if connection.vendor != "sqlite":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("sqlite_only")])
        items[:] = [item for item in items if not item.get_closest_marker("sqlite_only")]


def pytest_configure():
    # fleetdash has permissions of its own, and Django would make its anew after each test that empties the database.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with freeze_gc():
        return (yield)


def pytest_sessionfinish():
    gc.collect()  # pytest reports what this finds unclosed
    gc.freeze()  # or its further collections, and Python's own on exit, would take seconds


@pytest.fixture(autouse=True)
def _forget_stored_values(monkeypatch):
    """A process remembers them, and a test's rollback does not reach that."""
    monkeypatch.setattr(loaded, "_snapshot", loaded._Snapshot())
    monkeypatch.setattr(secrets, "_hidden", {})


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, Django finds a migrated database in place and keeps it."""
    if connection.vendor == "sqlite":
        prepared.copy_database(to=connection.settings_dict["TEST"]["NAME"])
    return connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def _outside_server():
    with freeze_gc():
        model_client.preload()
    server = Outside()
    yield server
    server.close()


@pytest.fixture
def outside(_outside_server, monkeypatch):
    """The scripted model and sites. A request that the real Messages API would refuse fails the test."""
    _outside_server.reset()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", _outside_server.url)
    yield _outside_server
    assert _outside_server.broken_rules == []


@pytest.fixture
def crew(db, outside, request):
    return Crew(periodic_jobs=not request.node.nodeid.startswith(WITHOUT_PERIODIC_JOBS))


@pytest.fixture
def leads(crew, outside):
    return Leads(crew, outside)


@pytest.fixture
def slack(outside, settings):
    slack = Slack(outside)
    settings.SLACK_API_URL, settings.SLACK_BOT_TOKEN = slack.url, BOT_TOKEN
    settings.SLACK_SIGNING_SECRET = SIGNING_SECRET
    return slack


@pytest.fixture
def newsroom(crew, outside, client):
    """`client` is signed in as its owner."""
    newsroom = Newsroom(crew, outside)
    client.force_login(newsroom.owner)
    return newsroom


@pytest.fixture
def office(crew, outside, client):
    """With `client` signed in as its owner."""
    office = Office(crew, outside)
    office.apply()
    sign_in(client, OWNER)
    return office
