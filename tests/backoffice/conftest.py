import pytest
from django.test import Client

from apps.accounts.models import User
from tests.support.crew import Crew

ROLES = {
    "scan": {
        "prompt": "Scan the sites.\nBe thorough.\n",
        "sources": ["https://acme.example/pricing"],
        "tools": ["watch_page", "fetch_page"],
        "memory": {"write": ["notes"]},
        "triggers": [{"cron": "0 9 * * 1"}, {"webhook": "now"}, {"cron": "*/15 * 29 2 *", "input": "Two\nlines"}],
    },
    "writer": {
        "prompt": "You play writer.",
        "owner": "editor@example.com",
        "memory": {"read": ["notes"]},
        "deliver": [{"webhook": "https://hooks.example/${PATH}"}, {"email": "team@example.com"}],
        "evals": [{"name": "too-long", "check": "size(output) < 20"}],
    },
}
REST = {
    "owner": "owner@example.com",
    "timezone": "Europe/Berlin",
    "budgets": [{"usd": 20, "per": "month"}, {"tokens": 500000, "per": "run", "role": "scan"}],
    "alerts": [{"slack": "C0123456"}],
    "memory": {"notes": {"ttl": "90d"}, "spare": {}},
    "outcomes": {"briefing": {"role": "writer", "due": "30 9 * * MON"}},
    "hooks": [
        {"name": "pin", "event": "pre_tool_use", "tool": "fetch_page", "set": {"url": "input.url == '' ? 'a' : 'b'"}}
    ],
    "handoffs": [
        {
            "handoff": "findings",
            "producer": "scan",
            "consumer": "writer",
            "schema": {"findings": [{"summary": "string", "tags?": ["string"]}], "note?": "string"},
        }
    ],
}


def signed_in(email, **fields):
    client = Client()
    client.user = User.objects.create_user(email, "a long password", **fields)
    client.force_login(client.user)
    return client


@pytest.fixture
def administrator(db):
    return signed_in("administrator@example.com", is_superuser=True)


@pytest.fixture
def owner(db):
    return signed_in("owner@example.com")


@pytest.fixture
def editor(db):
    """The owner of the role `writer`."""
    return signed_in("editor@example.com")


@pytest.fixture
def fleet(owner, editor):
    return Crew().apply(ROLES, **REST)
