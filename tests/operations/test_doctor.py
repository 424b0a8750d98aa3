import io

import pytest
from django.core.management import CommandError, call_command

from apps.engine import presence
from apps.engine.models import Process
from apps.operations.checkup import State, examine
from tests.support.services import free_port


def remedies():
    return {each.subject: each.remedy for each in examine() if each.state in (State.FAULT, State.WARNING)}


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
    with pytest.raises(CommandError, match="To mend: Broker, Workers") as failure:
        call_command("doctor", stdout=io.StringIO())
    assert failure.value.returncode == 1
