import io

import pytest
from django.core.management import CommandError, call_command

from apps.engine import presence
from apps.engine.models import Process
from apps.llm import listing
from apps.operations.checkup import examine
from apps.operations.findings import State
from tests.support.model_list import fetch_list
from tests.support.outside import api_error, says
from tests.support.services import free_port
from tests.support.slack import refusal


def remedies(**options):
    return {each.subject: each.remedy for each in examine(**options) if each.state in (State.FAULT, State.WARNING)}


def test_a_sound_installation_passes(crew, outside):
    crew.apply({"a": outside.role("a")})
    for kind in Process.Kind:
        with pytest.raises(CommandError, match=f"No {kind} on this host"):
            call_command("health", kind)
        presence.report(presence.new_name(), kind)
        call_command("health", kind)
    call_command("doctor", stdout=io.StringIO())
    assert remedies() == {}


def test_each_fault_comes_with_its_remedy(crew, outside, settings, monkeypatch):
    deliver = [{"slack": "C0123456"}, {"email": "a@example.com"}, {"webhook": outside.url, "secret": "${SIGNING}"}]
    crew.apply({"a": outside.role("a", model="home-made", deliver=deliver)})
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    expected = {
        "Broker": "REDIS_URL",
        "Workers": "Run `fleetdash",
        "Scheduler": "Run `fleetdash",
        "Model key": "ANTHROPIC_API_KEY",
        "Prices": "FLEETDASH_PRICES",
        "Secrets": "FLEETDASH_SECRET_SIGNING",
        "Slack": "SLACK_BOT_TOKEN",
        "Mail": "EMAIL_URL",
    }
    found = remedies()
    assert [subject for subject, words in expected.items() if words not in found[subject]] == []
    with pytest.raises(CommandError, match="To fix: Broker, Workers") as failure:
        call_command("doctor", stdout=io.StringIO())
    assert failure.value.returncode == 1


def test_connect_finds_the_keys_that_are_set_but_wrong(crew, outside, slack, mailbox, settings):
    crew.apply({"a": outside.role("a")})
    for kind in Process.Kind:
        presence.report(presence.new_name(), kind)
    outside.scripts[""] = lambda _: says("OK")
    assert (remedies(), outside.requests[""]) == ({}, [])
    assert remedies(connect=True) == {}
    assert (slack.posts, mailbox.received) == ([], [])

    outside.scripts[""] = lambda _: api_error(401, "authentication_error")
    outside.serve("/slack/auth.test", refusal("invalid_auth"))
    settings.EMAIL_USE_TLS = True  # which this server does not offer
    assert list(remedies(connect=True)) == ["Model key", "Slack", "Mail"]


def test_the_demos_folder_needs_no_secret(crew, outside, settings):
    crew.apply({"a": outside.role("a", deliver=[{"webhook": outside.url, "secret": "${BILLING_TOKEN}"}])})
    assert "Secrets" in remedies()
    settings.FLEETDASH_SIMULATED_MODEL = True
    assert "Secrets" not in remedies()


def test_the_list_of_models_and_what_it_says_of_stored_fleets(crew, outside):
    def finding(subject):
        return next(each for each in examine() if each.subject == subject)

    crew.apply({"a": outside.role("a", fallback_model="claude-sonet-5-5")})
    listing.refresh()
    assert (finding("Models").state, "The API answered 404." in finding("Models").text) == (State.OFF, True)
    assert "/admin/llm/modelprice/" in finding("Prices").remedy
    fetch_list(outside)
    assert (finding("Models").state, "roles.a.fallback_model" in finding("Models").text) == (State.WARNING, True)
    crew.apply({"a": outside.role("a")})
    assert finding("Models").state == State.OK
