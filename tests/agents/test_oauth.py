import base64
import uuid
from datetime import timedelta
from urllib.parse import parse_qs

import pytest
from django.apps import apps

from apps.core import clock
from apps.fleets.problems import InvalidDefinition
from tests.support.outside import Raw, calls, says, tool

SECRET = "s3cret/with+signs"


class Issuer:
    """A token endpoint, and a service that takes its newest token and repeats it."""

    def __init__(self, crew, outside):
        self.crew, self.outside, self.tokens, self.extra = crew, outside, [], {"expires_in": "3600"}
        self.only_in_the_form, self.revoked = False, False
        token_url = outside.serve("/token", self.issue)
        self.oauth = {"token_url": token_url, "client_id": uuid.uuid4().hex, "client_secret": "${CRM}"}
        self.url = outside.serve("/me", self.answer)

    def issue(self, visit):
        form = parse_qs(visit.body.decode())
        basic = base64.b64decode(visit.headers.get("Authorization", "")[6:]).decode()
        in_header = basic.endswith(":s3cret%2Fwith%2Bsigns") and not self.only_in_the_form
        if form["grant_type"] != ["client_credentials"] or not (in_header or form.get("client_secret") == [SECRET]):
            return Raw({"error": "invalid_client", "error_description": f"Not {form.get('client_secret')}"}, 401)
        self.tokens.append(uuid.uuid4().hex)
        self.revoked = False
        return Raw({"access_token": self.tokens[-1], "token_type": "bearer", "scope": "other", **self.extra})

    def accepts(self, visit):
        return not self.revoked and visit.headers["Authorization"] == f"Bearer {self.tokens[-1]}"

    def answer(self, visit):
        return Raw({"you": visit.headers["Authorization"]}, 200 if self.accepts(visit) else 401)

    def use(self, definition=None, name="t", times=1):
        definition = definition or {"http": {"method": "GET", "url": self.url, "oauth": self.oauth}}
        role = self.outside.role("a", calls(*[tool(name)] * times), says("Done."), tools=["t"])
        self.crew.apply({"a": role}, tools={"t": definition})
        self.crew.run("a")
        return [(each["content"], each["is_error"]) for each in self.outside.requests["a"][-1].results]


@pytest.fixture
def issuer(crew, outside, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_CRM", SECRET)
    return Issuer(crew, outside)


def test_one_token_serves_until_it_expires_or_is_refused_and_is_never_stored(issuer, outside, caplog):
    fine = ('{"you": "Bearer ${OAUTH_TOKEN}"}', False)
    assert issuer.use(times=2) == [fine] * 2
    assert (issuer.use(), len(issuer.tokens)) == ([fine], 1)
    issuer.revoked = True
    assert (issuer.use(times=2), len(issuer.tokens)) == ([fine] * 2, 2)
    asked = len(outside.visits["/me"])
    with clock.travel(timedelta(minutes=58)):
        assert (issuer.use(), len(issuer.tokens), len(outside.visits["/me"])) == ([fine], 3, asked + 1)

    everything = repr([list(model.objects.values_list()) for model in apps.get_models()]) + caplog.text
    assert not [secret for secret in (SECRET, *issuer.tokens) if secret in everything]


def test_a_server_that_takes_credentials_only_in_the_form(issuer, outside):
    issuer.only_in_the_form, issuer.extra = True, {}
    issuer.oauth |= {"scope": "read write", "audience": "https://crm.example.com"}
    assert [failed for _, failed in issuer.use() + issuer.use()] == [False, False]
    form = parse_qs(outside.visits["/token"][-1].body.decode())
    assert (form["scope"], form["audience"], len(issuer.tokens)) == (["read write"], ["https://crm.example.com"], 1)


def test_a_service_that_refuses_every_token_is_asked_twice(issuer, outside):
    outside.serve("/me", "No.", status=401)
    assert issuer.use() == [("t answered HTTP 401: No.", True)]
    assert len(outside.visits["/me"]) == 2


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Raw("<html>Sign in</html>"), "the answer holds none"),
        (Raw([1]), "the answer holds none"),
        (Raw({"access_token": 5}), "the answer holds none"),
        (Raw({"error": "invalid_scope"}), "the answer holds none (invalid_scope)"),
        (Raw({"error": "invalid_client", "error_description": SECRET}, 401), "HTTP 401 (invalid_client: ${CRM})"),
    ],
)
def test_a_token_that_cannot_be_had_is_a_tool_error(issuer, outside, reply, reason):
    outside.serve("/token", lambda _: reply)
    assert issuer.use() == [(f"t failed: no OAuth token could be had: {reason}", True)]
    assert not outside.visits["/me"]


def test_the_token_address_passes_the_address_rule(issuer, outside):
    issuer.oauth["token_url"] = f"http://localhost:{outside.server_port}/token"
    [(told, _)] = issuer.use()
    assert "localhost is a private address" in told
    assert not outside.visits["/token"]


def test_an_mcp_server_gets_the_token_and_a_new_one_after_a_401(issuer, outside):
    def answer(visit):
        if not issuer.accepts(visit):
            return Raw("", 401)
        if "id" not in (request := visit.json if visit.body else {}):
            return Raw("", 202 if visit.body else 405)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "serverInfo": {"name": "s", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "Pong."}]},
        }
        issuer.revoked = request["method"] == "tools/list" and len(issuer.tokens) == 1
        result = results.get(request["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        return Raw({"jsonrpc": "2.0", "id": request["id"], **outcome})

    server = {"mcp": {"url": outside.serve("/mcp", answer), "oauth": issuer.oauth}}
    assert (issuer.use(server, "t__ping"), len(issuer.tokens)) == ([("Pong.", False)], 2)


def test_a_document_and_its_operations_get_the_token(issuer, outside):
    document = {"openapi": "3.1.0", "paths": {"/me": {"get": {"operationId": "me"}}}}
    url = outside.serve("/openapi.json", lambda visit: Raw(document, 200 if issuer.tokens else 401))
    [(_, failed)] = issuer.use({"openapi": {"url": url, "oauth": issuer.oauth}}, "t__me")
    assert (failed, len(issuer.tokens)) == (False, 1)


def test_oauth_and_an_authorization_header_exclude_each_other(issuer):
    with pytest.raises(InvalidDefinition, match="cannot be used beside oauth"):
        issuer.use({"http": {"url": issuer.url, "oauth": issuer.oauth, "headers": {"authorization": "x"}}})
