import json

import pytest

from apps.accounts.audit import COMMAND_LINE
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.outbox.models import Message
from tests.support.crew import Crew
from tests.support.forms import Form

WATCHLIST = "/new-fleet/competitor-watchlist/"
LINK = "https://acme.slack.com/archives/C0123456"
REFUSAL = "is not a Slack channel"


def role_form(client, fleet):
    return Form(client, f"/admin/fleets/role/{fleet.roles.get(name='writer').pk}/change/", "#editor")


def apply(**role):
    file = {"fleet": "solo", "roles": {"a": {"prompt": "Answer.", **role}}}
    return definitions.apply_file(json.dumps(file), actor=COMMAND_LINE)


@pytest.mark.parametrize(
    "text", [LINK, f"{LINK}/p1700000000?thread_ts=1", "app.slack.com/client/T01/C0123456", "<#C0123456|sales>"]
)
def test_a_link_in_a_fleet_file_is_stored_as_the_id(db, text):
    role = apply(deliver=[{"slack": text}], triggers=[{"slack": text}]).fleet.definition["roles"]["a"]
    assert role["deliver"] == role["triggers"] == [{"slack": "C0123456"}]


@pytest.mark.parametrize("key", ["deliver", "triggers"])
@pytest.mark.parametrize("text", ["me@example.com", "#a name", "https://example.com/archives/C0123456"])
def test_a_fleet_file_is_refused_for_what_is_no_channel(db, key, text):
    with pytest.raises(definitions.InvalidDefinition, match=rf"line 1, roles.a.{key}\[0\].slack: .* {REFUSAL}"):
        apply(**{key: [{"slack": text}]})


def test_a_name_in_a_file_is_warned_of_where_slack_takes_it_and_refused_where_it_cannot_work(db):
    assert any(REFUSAL in change for change in apply(deliver=[{"slack": "#sales"}]).changes)
    with pytest.raises(definitions.InvalidDefinition, match=REFUSAL):
        apply(deliver=[{"slack": "sales"}], triggers=[{"slack": "sales"}])


@pytest.mark.parametrize("text", ["me@example.com", "#a name", "#sales", "SALES"])
def test_every_form_refuses_the_same_at_its_field(administrator, fleet, text):
    refusal = Form(administrator, WATCHLIST).send(channel=text).errors["channel"]
    assert REFUSAL in refusal
    for row in ("destination", "trigger"):
        refused = role_form(administrator, fleet).add_row(row, kind="slack", address=text).send()
        assert list(refused.errors.values()) == [refusal]
    assert REFUSAL in administrator.post("/slack/", {"channel": text}).text


def test_forms_take_a_link(administrator, fleet):
    role_form(administrator, fleet).add_row("destination", kind="slack", address=LINK).send()
    administrator.post("/slack/", {"channel": LINK})
    assert Fleet.objects.get().spec.roles["writer"].deliver[2].slack == Message.objects.get().address == "C0123456"


def test_a_fleet_that_was_stored_with_a_wrong_channel_takes_other_edits(administrator, fleet):
    fleet.definition["roles"]["writer"]["deliver"] = [{"slack": "#a name"}]
    fleet.save()
    role_form(administrator, fleet).send(prompt="New.")
    assert Fleet.objects.get().spec.roles["writer"].prompt == "New."


def test_a_channel_that_another_fleet_answers_in_is_refused_at_the_field(administrator):
    Crew().apply({"a": {"prompt": "Answer.", "triggers": [{"slack": "C0123456"}]}})
    assert "Another fleet already answers" in Form(administrator, WATCHLIST).send(channel=LINK).errors["channel"]


@pytest.mark.parametrize(("token", "mail"), [("", "smtp://mail.example"), ("xoxb-1", "")])
def test_forms_say_what_is_not_set_up(administrator, fleet, settings, token, mail):
    settings.SLACK_BOT_TOKEN, settings.EMAIL_URL = token, mail
    for form in (Form(administrator, WATCHLIST), role_form(administrator, fleet)):
        assert ("Slack is not set up" in form.text) == (not token)
        assert ("No mail server is set up" in form.text) == (not mail)
