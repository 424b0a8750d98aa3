import pytest
from django.test import Client

from apps.accounts.models import User
from apps.fleets import tokens
from apps.knowledge.documents import add_documents
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool

SECRET = "kanarie4711"  # one word, so that a search can find it


class Bank:
    """A fleet that reads a confidential tool, and repeats what it read wherever it can."""

    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside
        self.people = {name: User.objects.create_user(f"{name}@example.com") for name in ("owner", "viewer", "other")}

    def apply(self, **keys):
        outside = self.outside
        lookup = calls(tool("crm"))
        lost_page = outside.serve(f"/{SECRET}", SECRET, status=403)
        spread = calls(
            {"type": "text", "text": f"I note {SECRET}."},
            tool("memory_write", key=f"notes/{SECRET}", value=SECRET),
            tool("memory_write", key="notes/a", value={SECRET: 59}),
            tool("memory_read", key=f"notes/no-{SECRET}"),
            tool("fetch_page", url=lost_page),
            tool("fetch_page", url=outside.serve(f"/open/{SECRET}", f"<p>About {SECRET}.</p>")),
            tool("handoff_findings", **{SECRET: 1}),
        )
        handed = calls(tool("handoff_findings", customers=[{"name": SECRET}]))
        scan = outside.role("scan", lookup, spread, handed, says(SECRET), tools=["crm", "fetch_page"])
        reread = calls(tool("fetch_page", url=f"{outside.url}/open/{SECRET}"))
        writer = outside.role("writer", reread, says(f"{SECRET} owes $59."), tools=["fetch_page"])
        writer["deliver"] = [{"email": "team@example.com", "approval": True}]
        writer["evals"] = [{"name": "known", "check": "{'a': true}[output]"}]
        asks = calls(tool("escalate", customer=SECRET, cause=SECRET, recommendation=SECRET))
        roles = {
            "scan": scan | {"memory": {"write": ["notes"]}, "knowledge": ["faq"]},
            "writer": writer,
            "teller": outside.role("teller", lookup, says(SECRET), tools=["crm"]),
            "asker": outside.role("asker", lookup, asks, says(SECRET), tools=["crm", "escalate"]),
            "greeter": outside.role("greeter", says("Good morning, it costs $12.")),
        }
        crm = {"input": {}, "confidential": True, "http": {"method": "GET", "url": outside.serve("/crm", SECRET)}}
        schema = {"customers": [{"name": "string"}]}
        keys = {
            "owner": "owner@example.com",
            "tools": {"crm": crm},
            "knowledge": {"faq": {"confidential": True}},
            "handoffs": [
                {"handoff": "findings", "producer": "scan", "consumer": "writer", "each": "customers", "schema": schema}
            ],
            "outcomes": {"briefing": {"role": "writer", "expect": "output.contains('owes')"}},
        } | keys
        self.fleet = self.crew.apply(roles, **keys)
        self.fleet.memberships.get_or_create(user=self.people["viewer"])
        add_documents(self.fleet, "faq", [(f"{SECRET}.md", f"Help for {SECRET}.".encode())], actor=TESTER)
        return self

    def browser(self, name):
        client = Client()
        client.force_login(self.people[name])
        return client

    def program(self, access):
        text = tokens.create_token(access, access=access, fleet=self.fleet, actor=TESTER)[1]
        return Client(headers={"Authorization": f"Bearer {text}"})


@pytest.fixture
def bank(crew, outside):
    return Bank(crew, outside)
