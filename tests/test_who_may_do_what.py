"""Every route, as every kind of caller. A new route needs a line in PAGES or PROGRAMS, or the first test fails."""

import json
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from apps.accounts.audit import COMMAND_LINE
from apps.api.app import api
from apps.fleets import secret_values
from apps.fleets.models import Fleet
from tests.support.populated import CONFIDENTIAL, FOR_OWNERS, populate

# People. The role owner's role is the one in the addresses below; the outsider owns another fleet.
NOBODY = frozenset()
ADMINISTRATORS = frozenset({"administrator"})
OWNERS = ADMINISTRATORS | {"owner", "backup"}
ROLE_EDITORS = OWNERS | {"role owner"}
FLEET_RUNNERS = OWNERS | {"engineer"}
ROLE_RUNNERS = FLEET_RUNNERS | {"role owner"}
CHAIN_RUNNERS = ROLE_RUNNERS | {"owner of another role"}
MEMBERS = ROLE_RUNNERS | {"owner of another role", "viewer", "teammate"}
ANY_OWNER = OWNERS | {"outsider"}
SIGNED_IN = MEMBERS | {"outsider"}
ANYONE = SIGNED_IN | {"signed out"}

# Tokens. A signed-in browser has none, and must get nowhere with its cookie.
OWN = frozenset({"administrator's token", "own token"})
RUN = OWN | {"run token"}
READ = RUN | {"view token"}
ANY_TOKEN = READ | {"ingest token", "outsider's token"}
ANY_PROGRAM = ANY_TOKEN | {"signed out", "administrator"}

F, ROLE, RUN_PAGE = "/fleets/crew", "/fleets/crew/roles/writer", "/runs/{run}"
TRACE, SPAN = F + "/traces/{trace}", F + "/traces/{trace}/spans/{span}"
ADMIN_ROLE, ADMIN_FLEET = "/admin/fleets/role/{role}", "/admin/fleets/fleet/{fleet}"
ADMIN_CONTRACT = "/admin/fleets/contract/{contract}"

# Each line: the methods, the address, who is let in, and perhaps what to send.
PAGES = [
    ("GET POST", "/sign-in/", ANYONE),
    ("POST", "/sign-out/", ANYONE),
    ("GET POST", "/forgotten-password/", ANYONE),
    ("GET", "{sign_in_link}", ANYONE),
    ("GET POST", "{password_link}", ANYONE),
    ("GET POST", "{first_user_link}", NOBODY),
    ("GET POST", "/profile/", SIGNED_IN),
    ("GET POST", "/sign-in/code/", SIGNED_IN, {"code": "1"}),  # it leads them home, and takes a password first
    ("POST", "/sign-in/oidc/", SIGNED_IN),  # these two lead them home; there is no provider for the others
    ("GET", "/sign-in/oidc/callback/", SIGNED_IN),
    ("GET POST", "/sign-in-settings/", ADMINISTRATORS, {"do": "codes_required", "to": "off"}),
    ("GET POST", "/profile/confirm/password/", SIGNED_IN),
    ("GET POST", "/profile/confirm/code/", SIGNED_IN),
    ("GET POST", "/profile/codes/on/", SIGNED_IN),
    ("GET POST", "/profile/codes/off/", NOBODY),  # nobody here has codes
    ("GET", "/profile/codes/recovery/", NOBODY),
    ("GET POST", "/profile/codes/recovery/new/", SIGNED_IN),
    ("GET", "/", SIGNED_IN),
    ("GET", "/jump/?q=c&fleet=crew", SIGNED_IN),
    ("GET", "/alerts/", SIGNED_IN),
    ("POST", "/alerts/{incident}/acknowledge/", OWNERS),
    ("GET", "/new-fleet/", ANY_OWNER),
    ("GET POST", "/new-fleet/watch/", ANY_OWNER),
    ("GET POST", "/new-fleet/support/", ANY_OWNER),
    ("GET POST", "/new-fleet/blank/", ANY_OWNER),
    ("GET POST", "/new-fleet/upload/", ANY_OWNER),
    ("GET", "/connections/", ADMINISTRATORS),
    ("GET POST", "/connections/welcome/", ADMINISTRATORS),
    ("GET POST", "/connections/model/", ADMINISTRATORS, {"do": "save"}),
    ("GET POST", "/connections/mail/", ADMINISTRATORS, {"do": "save"}),
    ("GET POST", "/connections/secrets/SHARED/", ADMINISTRATORS),
    ("GET POST", "/slack/", ADMINISTRATORS),
    ("GET", "/slack/identity/", ADMINISTRATORS),
    ("POST", "/demo/break/", NOBODY),
    ("POST", "/demo/mend/", NOBODY),
    ("GET", "/demo/follow/{run}/", NOBODY),
    # A fleet
    ("GET", F + "/", MEMBERS),
    ("POST", F + "/pause/", OWNERS),
    ("POST", F + "/resume/", OWNERS),
    ("GET", F + "/first-steps/", OWNERS),
    ("GET POST", F + "/watch/", OWNERS),
    ("GET POST", F + "/watch/roles/", OWNERS),
    ("GET", F + "/parts/", OWNERS),
    ("GET POST", F + "/parts/new-handoff/", OWNERS),
    ("GET POST", F + "/parts/new-tool/http/", OWNERS),
    ("GET POST", F + "/parts/tool/lookup/", OWNERS),
    ("GET POST", F + "/parts/role/writer/remove/", OWNERS),
    ("GET POST", F + "/secrets/", OWNERS, {"do": "set", "name": "NEW", "value": "a new value"}),
    ("GET", F + "/people/", MEMBERS),
    ("POST", F + "/people/", OWNERS, {"do": "add", "email": "new@example.com", "part": "backup_owner"}),
    ("GET POST", F + "/people/{user}/", OWNERS, {"do": "remove"}),
    ("GET", F + "/why/", MEMBERS),
    ("GET", F + "/outcomes/briefing/", MEMBERS),
    ("GET", F + "/queue/", MEMBERS),
    ("POST", F + "/queue/", OWNERS),
    ("GET", F + "/approvals/", MEMBERS),
    ("GET", F + "/approvals/{approval}/", MEMBERS),
    ("GET POST", F + "/approvals/{approval}/correct/", OWNERS),
    ("GET", F + "/approvals/{approval}/download/", MEMBERS),
    ("POST", F + "/approvals/{approval}/decide/", OWNERS, {"decision": "approve"}),
    ("GET", F + "/deliveries/", MEMBERS),
    ("POST", F + "/deliveries/{message}/send-again/", ROLE_RUNNERS),
    ("GET", F + "/spend/", MEMBERS),
    ("GET", F + "/spend.csv", MEMBERS),
    ("GET", F + "/memory/", MEMBERS),
    ("GET", F + "/memory/entries/notes/a", MEMBERS),
    ("GET", F + "/memory/versions/{memory_version}/download/", MEMBERS),
    ("POST", F + "/memory/delete/", OWNERS, {"key": "notes/a"}),
    ("GET", F + "/knowledge/", MEMBERS),
    ("POST", F + "/knowledge/upload/", OWNERS),
    ("POST", F + "/knowledge/remove/", OWNERS, {"collection": "faq", "document": "help.md"}),
    ("GET", F + "/contracts/findings/", MEMBERS),
    ("GET", F + "/handoffs/", MEMBERS),
    ("GET", F + "/handoffs/{handoff}/", MEMBERS),
    ("GET", F + "/handoffs/{handoff}/download/", MEMBERS),
    ("POST", F + "/handoffs/{handoff}/deliver-again/", FLEET_RUNNERS),
    ("POST", F + "/handoffs/{handoff}/release/", FLEET_RUNNERS),
    # A role, and its conversations
    ("GET", ROLE + "/", MEMBERS),
    ("GET", F + "/roles/scan/", MEMBERS),  # the one with a secret
    ("GET", ROLE + "/sources/", ROLE_EDITORS),
    ("GET POST", ROLE + "/sources/test/?url=http://127.0.0.1:1/", ROLE_EDITORS),
    ("GET", ROLE + "/chat/", MEMBERS),
    ("POST", ROLE + "/chat/", ROLE_RUNNERS, {"message": "Hello."}),
    ("GET", F + "/conversations/", MEMBERS),
    ("GET", F + "/conversations/{conversation}/", MEMBERS),
    ("POST", F + "/conversations/{conversation}/", ROLE_RUNNERS, {"message": "Hello."}),
    ("POST", F + "/conversations/{conversation}/fork/", ROLE_RUNNERS),
    ("POST", F + "/conversations/{conversation}/restart/", ROLE_RUNNERS),
    ("GET", RUN_PAGE + "/turn/download/", MEMBERS),
    ("GET", "/runs/{calling_run}/calls/{call}/", MEMBERS),
    ("POST", ROLE + "/run/", ROLE_RUNNERS),
    ("POST", ROLE + "/pause/", ROLE_EDITORS),
    ("POST", ROLE + "/resume/", ROLE_EDITORS),
    # Runs and traces
    ("GET", F + "/runs/", MEMBERS),
    ("GET", RUN_PAGE + "/", MEMBERS),
    ("GET", RUN_PAGE + "/why/", MEMBERS),
    ("GET", RUN_PAGE + "/follow/?text=acme", MEMBERS),
    ("GET", RUN_PAGE + "/spans/{span}/", MEMBERS),
    ("GET", RUN_PAGE + "/compare/", MEMBERS),
    ("POST", RUN_PAGE + "/rate/", MEMBERS, {"opinion": "good"}),
    ("POST", RUN_PAGE + "/dismiss/", ROLE_EDITORS, {"code": "non_answer"}),
    ("POST", RUN_PAGE + "/restore/", ROLE_EDITORS, {"code": "non_answer"}),
    ("POST", RUN_PAGE + "/cancel/", ROLE_RUNNERS),
    ("POST", RUN_PAGE + "/retry/", ROLE_RUNNERS),
    ("POST", RUN_PAGE + "/joins/writer/start/", ROLE_RUNNERS),
    ("POST", F + "/retry/", ROLE_RUNNERS | {"owner of another role"}),  # each retries their own role's runs
    ("POST", TRACE + "/cancel/", FLEET_RUNNERS),
    ("POST", TRACE + "/retry/", ROLE_RUNNERS | {"owner of another role"}),
    ("GET", F + "/traces/", MEMBERS),
    ("GET", TRACE + "/", MEMBERS),
    ("GET", TRACE + "/why/", MEMBERS),
    ("GET", TRACE + "/otlp.json", MEMBERS),
    ("GET", SPAN + "/", MEMBERS),
    ("GET", SPAN + "/pane/", MEMBERS),
    ("GET", SPAN + "/messages/?before=1", MEMBERS),
    ("GET", SPAN + "/attributes/", MEMBERS),
    ("GET", SPAN + "/download/attributes/", MEMBERS),
    # Replays and tests. Both role owners have a role in the chain
    ("GET POST", RUN_PAGE + "/what-if/", CHAIN_RUNNERS, {"unchanged": "1"}),
    ("POST", RUN_PAGE + "/what-if/?role=writer", ROLE_EDITORS, {"prompt": "Other.", "model": "claude-opus-5-5"}),
    ("POST", RUN_PAGE + "/test-cause/", CHAIN_RUNNERS),
    ("GET", "/replays/{replay}/", MEMBERS),
    ("POST", "/replays/{replay}/repeat/", ROLE_EDITORS),
    ("POST", "/replays/{replay}/stop/", CHAIN_RUNNERS),
    ("POST", "/replays/{replay}/publish/", ROLE_EDITORS),
    ("GET POST", RUN_PAGE + "/keep/", ROLE_EDITORS | {"owner of another role"}),
    ("GET", F + "/tests/", MEMBERS),
    ("POST", F + "/tests/run/", CHAIN_RUNNERS),
    ("POST", F + "/tests/{case}/delete/", ROLE_EDITORS),
    ("GET POST", ROLE + "/models/", ROLE_EDITORS, {"model": "claude-opus-5-5"}),
    # Erasing and deleting
    ("GET POST", F + "/erasing/", OWNERS, {"text": "somebody"}),
    ("GET", F + "/erasing/{erasure}/", OWNERS),
    ("GET", F + "/erasing/{erasure}/export/", OWNERS),
    ("POST", F + "/erasing/{erasure}/confirm/", OWNERS),
    ("POST", F + "/erasing/{erasure}/discard/", OWNERS),
    ("GET POST", RUN_PAGE + "/delete/", OWNERS),
    ("GET POST", TRACE + "/delete/", OWNERS),
    ("GET POST", F + "/delete/", OWNERS, {"slug": "crew"}),
    # Admin
    ("GET", "/admin/", SIGNED_IN),
    ("GET", "/admin/fleets/", SIGNED_IN),
    ("GET", "/admin/fleets/role/", ANY_OWNER | {"role owner", "owner of another role"}),
    ("GET POST", "/admin/fleets/role/add/", ANY_OWNER),
    ("GET POST", ADMIN_ROLE + "/change/", ROLE_EDITORS),
    ("GET", ADMIN_ROLE + "/history/", ROLE_EDITORS),
    ("GET POST", ADMIN_ROLE + "/restore/1/", ROLE_EDITORS, {"seen": "1"}),
    ("GET POST", ADMIN_ROLE + "/trials/{trial}/", ROLE_EDITORS),
    ("GET POST", ADMIN_ROLE + "/trials/{trial}/change/", ROLE_EDITORS),
    ("GET", "/admin/fleets/fleet/", ANY_OWNER),
    ("GET POST", ADMIN_FLEET + "/change/", OWNERS),
    ("GET", ADMIN_FLEET + "/webhooks/", OWNERS),
    ("POST", ADMIN_FLEET + "/archive/", OWNERS),
    ("POST", ADMIN_FLEET + "/restore/", OWNERS),
    ("GET", "/admin/fleets/contract/", ANY_OWNER),
    ("GET POST", ADMIN_CONTRACT + "/change/", OWNERS),
    ("GET", ADMIN_CONTRACT + "/history/", OWNERS),
    ("GET POST", ADMIN_CONTRACT + "/restore/1/", OWNERS),
    ("GET", "/admin/fleets/apitoken/", ANY_OWNER),
    ("GET POST", "/admin/fleets/apitoken/add/", ANY_OWNER),
    ("POST", "/admin/fleets/apitoken/{token}/revoke/", OWNERS),
    ("GET", "/admin/runs/run/", SIGNED_IN),
    ("GET", "/admin/runs/run/{run}/change/", MEMBERS),
    ("GET", "/admin/handoffs/handoff/", SIGNED_IN),
    ("GET", "/admin/handoffs/handoff/{handoff}/change/", MEMBERS),
    ("GET", "/admin/accounts/auditentry/", ANY_OWNER),
    ("GET", "/admin/accounts/auditentry/export.csv", ANY_OWNER),
    ("GET", "/admin/accounts/auditentry/{audit_entry}/change/", OWNERS),
    ("GET", "/admin/accounts/user/", ADMINISTRATORS),
    ("GET POST", "/admin/accounts/user/add/", ADMINISTRATORS),
    ("GET POST", "/admin/accounts/user/{user}/change/", ADMINISTRATORS),
    ("POST", "/admin/accounts/user/{user}/link/", ADMINISTRATORS),
    ("POST", "/admin/accounts/user/{user}/reset-codes/", ADMINISTRATORS),
    ("GET", "/admin/accounts/team/", ADMINISTRATORS),
    ("GET POST", "/admin/accounts/team/add/", ADMINISTRATORS),
    ("GET POST", "/admin/accounts/team/{team}/change/", ADMINISTRATORS),
    ("GET POST", "/admin/accounts/team/{team}/delete/", ADMINISTRATORS),
    ("GET", "/admin/budgets/sharedbudget/", ADMINISTRATORS),
    ("GET POST", "/admin/budgets/sharedbudget/add/", ADMINISTRATORS),
    ("GET POST", "/admin/budgets/sharedbudget/{budget}/change/", ADMINISTRATORS),
    ("GET POST", "/admin/budgets/sharedbudget/{budget}/delete/", ADMINISTRATORS, {"post": "yes"}),
    ("GET", "/admin/llm/modelprice/", ADMINISTRATORS),
    ("GET POST", "/admin/llm/modelprice/add/", ADMINISTRATORS, {"model": "new-model", "input": 1, "output": 5}),
    ("GET POST", "/admin/llm/modelprice/{price}/change/", ADMINISTRATORS),
    ("GET POST", "/admin/llm/modelprice/{price}/delete/", ADMINISTRATORS, {"post": "yes"}),
    ("GET", "/admin/login/", NOBODY),  # it only leads to the sign-in
]

A, API_RUN = "/api/v1/fleets/crew", "/api/v1/runs/{run}"
NEW_FLEET = {"fleet": "fresh", "roles": {"one": {"prompt": "Hello."}}}

PROGRAMS = [
    ("GET", "/healthz", ANY_PROGRAM),
    ("GET", "/api/v1/openapi.json", ANY_TOKEN),
    ("GET", "/api/v1/", NOBODY),
    ("GET", "/api/nothing", NOBODY),
    ("POST", "/hooks/crew/now", NOBODY),  # these two take a signature, and no token
    ("POST", "/slack/events", NOBODY),
    ("POST", "/v1/traces", {"ingest token", "own token", "outsider's token"}),  # each into its own fleet
    ("POST", "/v1/logs", {"ingest token", "own token", "outsider's token"}),
    ("POST", "/v1/metrics", {"ingest token", "own token", "outsider's token"}),
    ("GET", "/metrics", READ | {"outsider's token"}),
    ("POST", "/mcp", ANY_TOKEN, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_fleets"}}),
    ("GET", "/api/v1/fleets", ANY_TOKEN),
    ("PUT", "/api/v1/fleets/fresh", {"administrator's token"}, NEW_FLEET),
    ("GET", A, OWN),
    ("PUT", A, OWN, NEW_FLEET | {"fleet": "crew"}),
    ("POST", A + "/tokens", OWN, {"name": "more", "access": "own"}),
    ("GET", A + "/secrets", OWN),
    ("PUT", A + "/secrets/NEW", OWN, {"value": "a new value"}),
    ("DELETE", A + "/secrets/STORED", OWN),
    ("POST", A + "/pause", OWN),
    ("POST", A + "/resume", OWN),
    ("POST", A + "/archive", OWN),
    ("POST", A + "/restore", OWN),
    ("POST", A + "/roles/writer/pause", OWN),
    ("POST", A + "/roles/writer/resume", OWN),
    ("POST", A + "/roles/writer/runs", RUN),
    ("GET", A + "/runs", READ),
    ("GET", API_RUN, READ),
    ("GET", API_RUN + "/spans", READ),
    ("GET", API_RUN + "/why", READ),
    ("POST", API_RUN + "/dismissals", OWN, {"code": "non_answer"}),
    ("DELETE", API_RUN + "/dismissals/non_answer", OWN),
    ("GET", API_RUN + "/sources", READ),
    ("GET", API_RUN + "/follow?text=acme", READ),
    ("POST", API_RUN + "/cancel", RUN),
    ("POST", API_RUN + "/retry", RUN),
    ("POST", API_RUN + "/joins/writer/start", RUN),
    ("POST", A + "/retries", RUN, {"run_ids": []}),
    ("POST", API_RUN + "/rating", RUN, {"good": True}),
    ("POST", API_RUN + "/replay", RUN),
    ("GET", "/api/v1/replays/{replay}", READ),
    ("GET", A + "/cases", READ),
    ("POST", A + "/cases", OWN, {"name": "another", "run_id": None}),
    ("DELETE", A + "/cases/{case}", OWN),
    ("GET", A + "/queue", READ),
    ("GET", A + "/evals", READ),
    ("GET", A + "/search?q=acme", READ),
    ("GET", A + "/spend", READ),
    ("GET", A + "/alerts", READ),
    ("POST", "/api/v1/alerts/{incident}/acknowledge", OWN),
    ("GET", A + "/why?outcome=briefing", READ),
    ("GET", A + "/traces", READ),
    ("GET", A + "/traces/{trace}", READ),
    ("GET", A + "/traces/{trace}/spans", READ),
    ("GET", A + "/traces/{trace}/why", READ),
    ("GET", A + "/handoffs", READ),
    ("POST", A + "/handoffs/{handoff}/deliver", RUN),
    ("GET", A + "/memory/entries", READ),
    ("GET", A + "/memory/entries/notes/a", READ),
    ("DELETE", A + "/memory/entries/notes/a", OWN),
    ("GET", A + "/memory/events", READ),
    ("GET", A + "/knowledge/faq", READ),
    ("POST", A + "/knowledge/faq", OWN, {"files": ("more.md", b"More help.")}),
    ("DELETE", A + "/knowledge/faq/help.md", OWN),
    ("GET", A + "/approvals", READ),
    ("POST", "/api/v1/approvals/{approval}", OWN, {"decision": "approve"}),
    ("GET POST", A + "/erasures", OWN, {"text": "somebody"}),
    ("GET", A + "/erasures/{erasure}", OWN),
    ("GET", A + "/erasures/{erasure}/export", OWN),
    ("DELETE", API_RUN, OWN),
    ("DELETE", A + "/traces/{trace}", OWN),
    ("DELETE", A, OWN),
    ("GET", A + "/conversations", READ),
    ("POST", A + "/conversations/talk/fork", RUN, {"name": "copy"}),
    ("POST", A + "/conversations/talk/restart", RUN, {"name": "fresh"}),
]

_WRITE = re.compile(r'\s*(INSERT INTO|UPDATE|DELETE FROM) "(?!django_session|fleets_apitoken" SET "last_used_at)')


@pytest.fixture
def world(db, outside, settings, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_SHARED", "a shared secret")
    settings.SLACK_SIGNING_SECRET = "a signing secret"
    world = populate(outside)
    secret_values.put(Fleet.objects.get(slug="crew"), "STORED", "a stored secret", actor=COMMAND_LINE)
    return world


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + (str(pattern.pattern).removeprefix("^") if prefix else str(pattern.pattern))
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def requests_in(table, ids):
    for methods, address, allowed, *body in table:
        if body and "run_id" in body[0]:
            body = [body[0] | {"run_id": str(ids["run"])}]
        for method in methods.split():
            yield method, address.format(**ids), allowed, body[0] if body else {}


def test_every_route_is_in_the_table(world):
    listed = {
        (method, resolve(urlsplit(url).path).route) for method, url, *_ in requests_in(PAGES + PROGRAMS, world.ids)
    }
    assert set(routes(get_resolver().url_patterns)) - {route for _, route in listed} == set()
    operations = {
        (method.upper(), re.sub(r"\{(\w+)\}", r"<\1>", path).removeprefix("/"))
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method in methods
    }
    assert operations - {(method, re.sub(r"<\w+:", "<", route)) for method, route in listed} == set()


@contextmanager
def undone():
    """Gives the writes that were made meanwhile, and takes them back."""
    writes = []

    def note(execute, sql, *rest):
        writes.extend([sql[:80]] if _WRITE.match(sql) else [])
        return execute(sql, *rest)

    with transaction.atomic():
        with connection.execute_wrapper(note):
            yield writes
        transaction.set_rollback(True)


def mistakes(world, table, callers, *, as_json):
    client = Client()  # one for all, as each new one loads the middleware again
    for method, url, allowed, body in requests_in(table, world.ids):
        for caller in sorted(callers):
            client.cookies.clear()
            with undone() as writes:
                response = send(client, method, url, body, as_json=as_json, headers=world.headers[caller])
            if mistake := judge(response, writes, method, caller, caller in allowed):
                yield f"{method} {url} as {caller}: {mistake} ({response.status_code})"


def send(client, method, url, body, *, as_json, headers):
    if "files" in body:
        return client.post(url, {"files": SimpleUploadedFile(*body["files"])}, headers=headers)
    if as_json:
        return client.generic(method, url, json.dumps(body), "application/json", headers=headers)
    return client.post(url, body, headers=headers) if method == "POST" else client.get(url, headers=headers)


def judge(response, writes, method, caller, is_allowed):
    leads_to_sign_in = urlsplit(response.get("Location", "")).path in ("/sign-in/", "/admin/login/")
    refused = response.status_code in (401, 403, 404) or (
        leads_to_sign_in and "sign-out" not in response.request["PATH_INFO"]
    )
    text = response.getvalue().decode(errors="replace")
    if refused == is_allowed:
        return "refused" if refused else "let in"
    if refused and writes:
        return f"refused after {writes[0]}"
    if is_allowed and response.status_code not in (200, 302) and (method == "GET" or response.status_code == 405):
        return "the line does not reach what it should"
    if CONFIDENTIAL in text and caller not in MEMBERS | READ:
        return "shown something of the fleet"
    if FOR_OWNERS in text and caller not in OWNERS | OWN:
        return "shown a secret of the fleet"
    return None


def test_pages_and_admin(world):
    found = list(mistakes(world, PAGES, ANYONE, as_json=False))
    assert not found, "\n".join(found)


def test_routes_for_programs(world):
    found = list(mistakes(world, PROGRAMS, ANY_PROGRAM, as_json=True))
    assert not found, "\n".join(found)
