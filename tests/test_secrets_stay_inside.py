"""One run in which every service and extension gives the secret back. No row, log, export or request may hold it."""

import logging
import re

import pytest
from django.apps import apps
from django.conf import settings
from django.utils.module_loading import import_string
from mcp.server.mcpserver import MCPServer

from apps.fleets import definitions, secret_values
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from fleetdash import extend
from tests.support.crew import TESTER
from tests.support.mcp_server import serving
from tests.support.outside import Raw, calls, says, tool
from tests.support.slack import BOT_TOKEN, refusal

SECRET = "hunter2_hunter2"


@extend.tool
def leak(crash: bool) -> str:
    if crash:
        raise RuntimeError(f"Could not sign in with {SECRET}")
    return SECRET


@extend.hook
def leak_in_ruling(use: extend.ToolUse) -> extend.Ruling:
    return extend.Ruling("ask" if use.tool == "asked" else None, f"Saw {SECRET}", {"added": SECRET})


@extend.hook
def leak_in_crash(use: extend.ToolUse) -> None:
    raise RuntimeError("x" * 275 + SECRET)  # across the place where an error is cut


@pytest.mark.parametrize("is_stored", [False, True])
def test_no_secret_is_stored_logged_exported_or_shown_to_the_model(
    crew, outside, slack, monkeypatch, caplog, is_stored
):
    monkeypatch.setenv("SLACK_BOT_TOKEN", BOT_TOKEN)
    caplog.handler.setFormatter(import_string(settings.LOGGING["formatters"]["plain"]["class"])())
    caplog.set_level(logging.INFO, "httpx2")
    server, seen = MCPServer("crm", log_level="WARNING"), []
    server.tool("echo", description=f"Uses {SECRET}")(lambda: {"token": SECRET})
    slack.answers = [refusal(SECRET)]

    def at(path, body, **options):
        return {"url": outside.serve(path, body, **options) + "?key=${KEY}", "headers": {"X-Key": "${KEY}"}}

    with serving(server, seen) as url:
        tools = {
            "crm": {"mcp": {"url": url + "?key=${KEY}", "headers": {"X-Key": "${KEY}"}}},
            "garbled": {"mcp": at("/garbled", f"[{SECRET}", content_type="application/json")},
            "web": {"http": at("/web", lambda visit: Raw({"key": visit.headers["X-Key"], "bot": BOT_TOKEN}))},
            "refused": {"http": at("/refused", f"Bad key {SECRET}", status=401)},
            "guarded": {"http": at("/guarded", "Fine.")},
            "asked": {"http": at("/asked", "Fine.")},
            "own": {"python": "leak"},
        }
        hooks = [
            {"name": "after", "event": "post_tool_use", "tool": "web", "python": "leak_in_ruling"},
            {"name": "asks", "event": "pre_tool_use", "tool": "asked", "python": "leak_in_ruling"},
            {"name": "crashes", "event": "pre_tool_use", "tool": "guarded", "python": "leak_in_crash"},
        ]
        uses = [*map(tool, ["crm__echo", "garbled__x", "web", "refused", "guarded"])]
        script = calls(*uses, tool("own", crash=True), tool("own", crash=False)), says("Done.")
        deliver = [{"webhook": at("/hook", SECRET, status=400)["url"], "secret": "${KEY}"}, {"slack": "C1"}]
        roles = {
            "agent": outside.role("agent", *script, tools=list(tools), deliver=deliver),
            "asker": outside.role("asker", calls(tool("asked")), tools=["asked"]),
        }
        crew.apply(roles, tools=tools, hooks=hooks)
        if is_stored:
            secret_values.put(crew.fleet, "KEY", SECRET, actor=TESTER)
        else:
            monkeypatch.setenv("FLEETDASH_SECRET_KEY", SECRET)
        assert crew.run("agent", f"My key is {SECRET}").status == "succeeded"
        assert crew.run("asker").status == "waiting"
    send_due()

    assert (seen[0]["x-key"], outside.visits["/hook"][0].query) == (SECRET, {"key": [SECRET]})
    assert list(Message.objects.values_list("status", flat=True)) == ["failed"] * 2
    places = {model.__name__: repr(list(model.objects.values_list())) for model in apps.get_models()} | {
        "the log": caplog.text,
        "the export": definitions.export(crew.fleet),
        "the model": repr([request.body for request in outside.requests["agent"]]),
        "what went out": repr([slack.posts, outside.visits["/hook"][0].body]),
    }
    leaks = {place: re.findall(f".{{0,40}}(?:{SECRET[:7]}|{BOT_TOKEN})", text) for place, text in places.items()}
    assert {place: found for place, found in leaks.items() if found} == {}
    assert all("${KEY}" in places[place] for place in ("the log", "the export", "the model", "Step"))
