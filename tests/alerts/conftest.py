import pytest

from apps.accounts.models import User
from tests.support.outside import api_error, calls, says, tool

PEOPLE = {"owner": "owner@example.com", "backup_owner": "backup@example.com"}
FOUND = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}


class Desk:
    """A scan that hands over to a writer, whose answer is the briefing. A test decides how each behaves."""

    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside

    def apply(self, *, items=("news",), briefing="The news.", outcome=None, handoff=None, scan=None, **keys):
        roles = {
            "scan": self.outside.role("scan", calls(tool("handoff_found", items=items)), says("Done."), **scan or {}),
            "writer": self.outside.role("writer", says(briefing)),
            "helper": self.outside.role("helper"),
        }
        outcomes = {"briefing": {"role": "writer", "expect": "size(output) > 5", **(outcome or {})}}
        keys = PEOPLE | {"handoffs": [FOUND | (handoff or {})], "outcomes": outcomes} | keys
        return self.crew.apply(roles, **keys)

    def break_model(self, role, message="Scripted."):
        self.outside.scripts[role] = lambda _: api_error(400, "invalid_request_error", message)


@pytest.fixture
def desk(crew, outside, port):
    return Desk(crew, outside)


@pytest.fixture
def administrator(db):
    return User.objects.create_superuser("administrator@example.com")
