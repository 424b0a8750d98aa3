"""A token has no more access than its maker has now, and only an administrator's changes a fleet's team."""

import json
import re
from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client

from apps.accounts.models import AuditEntry, User
from apps.fleets import definitions
from apps.fleets.models import ApiToken, Fleet
from tests.support.crew import TESTER
from tests.support.forms import Form

CREW = "/api/v1/fleets/crew"


def with_token(text):
    return Client(headers={"Authorization": f"Bearer {text}"})


def token_of(person, fleet=None, access="own"):
    fields = {"name": "script", "access": access, "fleet": fleet.pk if fleet else ""}
    return with_token(
        re.search(r"fd_[\w-]{43}", person.post("/admin/fleets/apitoken/add/", fields, follow=True).text)[0]
    )


def change(fleet, **keys):
    return definitions.edit(fleet, lambda definition: definition.update(keys), actor=TESTER).fleet


def put(program, definition, query=""):
    return program.put(CREW + query, json.dumps(definition), "application/yaml")


def what_it_can(program, fleet):
    """The statuses for reading, running and applying."""
    run = program.post(CREW + "/roles/scan/runs", {}, "application/json")
    return program.get(CREW + "/runs").status_code, run.status_code, put(program, fleet.definition).status_code


def test_a_token_and_those_made_with_it_follow_their_maker(fleet, owner):
    backup = Client()
    backup.force_login(person := User.objects.create_user("backup@example.com", "x"))
    fleet = change(fleet, backup_owner=person.email)
    first = token_of(backup, fleet)
    made = first.post(CREW + "/tokens", {"name": "more", "access": "own"}, "application/json")
    both = [first, with_token(made.json()["token"])]
    assert {what_it_can(program, fleet) for program in both} == {(200, 202, 200)}

    change(fleet, backup_owner=None)
    part = fleet.memberships.create(user=person, level="engineer")
    assert {what_it_can(program, fleet) for program in both} == {(200, 202, 403)}
    part.delete()
    assert {what_it_can(program, fleet) for program in both} == {(404, 404, 404)}
    assert first.get("/api/v1/fleets").json()["items"] == []
    assert first.post("/v1/traces", "{}", "application/json").status_code == 404
    assert owner.get("/admin/fleets/apitoken/").text.count("own, which its maker no longer has") == 2

    User.objects.filter(pk=person.pk).update(is_active=False)
    assert {what_it_can(program, fleet) for program in both} == {(401, 401, 401)}
    assert Fleet.objects.get().backup_owner is None


def test_a_former_administrator_s_token_reaches_no_fleet(fleet, administrator):
    program = token_of(administrator)
    assert what_it_can(program, fleet) == (200, 202, 200)
    User.objects.filter(pk=administrator.user.pk).update(is_superuser=False)
    assert what_it_can(program, fleet) == (404, 404, 404)


def test_an_older_token_gets_its_maker_from_the_audit_log(fleet, owner):
    token_of(owner, fleet).post(CREW + "/tokens", {"name": "more", "access": "own"}, "application/json")
    owner.user.tokens.update(maker=None)
    AuditEntry.objects.filter(actor="token script").update(user=None)
    import_module("apps.fleets.migrations.0006_tokens_get_their_maker").find_makers(apps, None)
    assert dict(ApiToken.objects.values_list("name", "maker")) == {"script": owner.user.pk, "more": None}


@pytest.mark.parametrize("query", ["", "?force=true", "?dry_run=true"])
def test_only_an_administrator_s_token_changes_the_team(fleet, owner, administrator, query):
    without, program = fleet.definition, token_of(owner, fleet)
    assert "Leave `team` out" in put(program, without | {"team": "sales"}, query).json()["detail"]
    assert put(token_of(administrator), without | {"team": "marketing"}).status_code == 200
    for definition in (without, without | {"team": "sales"}):
        refusal = put(program, definition, query)
        assert (refusal.status_code, "Keep the line `team: marketing`" in refusal.text) == (403, True)
    assert put(token_of(administrator, fleet), without, query).status_code == 403
    assert put(program, without | {"team": "marketing", "description": "New."}, query).status_code == 200
    assert Fleet.objects.get().team.name == "marketing"


def test_a_file_that_never_named_the_team_still_applies(fleet, owner):
    change(fleet, team="marketing")
    assert put(token_of(owner, fleet), fleet.definition | {"description": "New."}).status_code == 200
    assert Fleet.objects.get().team.name == "marketing"


def test_an_owner_cannot_change_the_team_in_the_file_tab(fleet, owner):
    fleet = change(fleet, team="marketing")
    form = Form(owner, f"/admin/fleets/fleet/{fleet.pk}/change/?tab=file", "#editor")
    refusal = form.send(file=definitions.export(fleet).replace("team: marketing\n", ""))
    assert "only an administrator changes" in refusal.text
    assert Fleet.objects.get().team.name == "marketing"
