import re

import pytest

from apps.accounts.models import AuditEntry
from apps.fleets.models import Fleet
from tests.backoffice.conftest import REST, ROLES
from tests.support.crew import Crew, drain
from tests.support.forms import Form
from tests.support.model_list import MODELS, fetch_list
from tests.support.outside import says

WRITER = {"owner": "editor@example.com", "evals": [{"name": "too-long", "check": "size(output) < 20"}]}


def address(fleet, name="writer"):
    return f"/admin/fleets/role/{fleet.roles.get(name=name).pk}"


def editing(client, fleet, name="writer"):
    return Form(client, f"{address(fleet, name)}/change/", "#editor")


def saved(name="writer"):
    return Fleet.objects.get(slug="crew").definition["roles"][name]


def current(fleet, name="writer"):
    return fleet.roles.get(name=name).current


@pytest.mark.parametrize("name", ["scan", "writer"])
def test_saving_an_untouched_form_changes_nothing(owner, fleet, name):
    assert "Nothing had changed" in editing(owner, fleet, name).send().response.text
    assert Fleet.objects.get().definition == fleet.definition


def test_an_edit_makes_a_version_with_its_author_and_note(editor, fleet):
    editing(editor, fleet).send(prompt="Be brief.\r\nVery.", note="Shorter")
    version = current(fleet)
    assert (version.number, version.author, version.note) == (2, "editor@example.com", "Shorter")
    assert saved() == fleet.definition["roles"]["writer"] | {"prompt": "Be brief.\nVery."}
    entry = AuditEntry.objects.get(action="fleet.edit")
    assert (entry.before["roles"]["writer"]["prompt"], entry.user) == ("You play writer.", editor.user)


def test_a_schedule_is_a_day_and_a_time_with_cron_for_the_rest(owner, fleet):
    form = editing(owner, fleet, "scan")
    assert (form["schedule-0-cron_day"], form["schedule-0-cron_time"]) == ("MON", "09:00")
    assert (form["schedule-1-cron_day"], form["schedule-1-cron_cron"]) == ("cron", "*/15 * 29 2 *")
    page = form.send({"schedule-0-cron_day": "MON-FRI", "schedule-0-cron_time": "07:30", "schedule-1-DELETE": "on"})
    assert saved("scan")["triggers"] == [{"webhook": "now"}, {"cron": "30 7 * * MON-FRI"}]
    assert "briefing is still due Mon 09:30" in page.response.text


def test_each_problem_stands_at_its_field_and_what_was_typed_stays(owner, fleet):
    form = editing(owner, fleet, "scan")
    form.add_row("eval", name="short", kind="check", rule="size(outptu) < 3", percent="100")
    form.add_row("destination", kind="email", address="nobody")
    form.add_row("trigger", kind="slack", address="#general")
    page = form.send({"schedule-1-cron_cron": "61 * * * *"}, prompt="Typed.", timeout="soon", note="Kept")
    assert set(page.errors) == {
        "eval-0-rule",
        "destination-0-address",
        "trigger-1-address",
        "schedule-1-cron",
        "timeout",
    }
    assert (page["prompt"], page["note"], page["eval-0-rule"]) == ("Typed.", "Kept", "size(outptu) < 3")
    assert current(fleet, "scan").number == 1


def test_a_stale_form_is_refused_and_a_second_save_keeps_both_edits(owner, editor, fleet):
    mine = editing(editor, fleet)
    editing(owner, fleet).send(prompt="Theirs.", timeout="3m", note="Quicker")
    refused = mine.add_row("destination", kind="slack", address="C1").send(prompt="Mine.")
    assert refused.response.status_code == 409
    assert all(shown in refused.text for shown in ("owner@example.com", "Quicker", "+Theirs.", "+3m"))
    assert (saved()["prompt"], refused["prompt"], refused["timeout"]) == ("Theirs.", "Mine.", "3m")
    refused.send()
    assert (saved()["prompt"], saved()["timeout"], saved()["deliver"][2]) == ("Mine.", "3m", {"slack": "C1"})


def test_an_edit_of_another_role_does_not_make_a_form_stale(owner, editor, fleet):
    mine = editing(editor, fleet)
    editing(owner, fleet, "scan").send(prompt="Theirs.")
    mine.send(prompt="Mine.")
    assert (saved("scan")["prompt"], saved()["prompt"]) == ("Theirs.", "Mine.")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("memory__read", "notes, notes2"),
        ("memory__write", "notes"),
        ("delegates", "writer"),
        ("knowledge", "faq"),
        ("destination-0-address", "https://mine.example/${PATH}"),
        ("destination-0-secret", "${BILLING}"),
    ],
)
def test_only_an_owner_lets_a_role_reach_further(owner, editor, fleet, field, value):
    assert "Only the fleet's owners" in editing(editor, fleet).send({field: value}).errors[field]
    assert current(fleet).number == 1
    editing(owner, fleet).send({field: value})
    assert current(fleet).number == 2


def test_a_role_owner_may_narrow_a_grant_but_not_get_it_back_by_restoring(editor, fleet):
    editing(editor, fleet).send(memory__read="notes/public")
    refused = Form(editor, f"{address(fleet)}/restore/1/").send()
    assert "Only the fleet's owners can add notes" in refused.text
    assert saved()["memory"] == {"read": ["notes/public"]}


def test_restoring_publishes_the_old_version_again_unless_a_newer_one_came(editor, fleet):
    editing(editor, fleet).send(prompt="Second.")
    assert "+Second." in editor.get(f"{address(fleet)}/history/").text
    restoring = Form(editor, f"{address(fleet)}/restore/1/")
    editing(editor, fleet).send(prompt="Third.")
    again = restoring.send()
    assert "published version 3 meanwhile" in again.text
    again.send()
    assert (current(fleet).number, current(fleet).note) == (4, "Restored version 1")
    assert saved() == fleet.definition["roles"]["writer"]


def test_an_owner_adds_a_role(owner, fleet):
    form = Form(owner, "/admin/fleets/role/add/")
    assert "already has" in form.send(name="scan", prompt="Again.").errors["name"]
    assert "not a name" in form.send(name="two words", prompt="Hello.").errors["name"]
    form.send(name="helper", prompt="Help.")
    assert saved("helper") == {"prompt": "Help."}


def trying(client, fleet, **typed):
    form = editing(client, fleet)
    return client.post(form.url, form.values | typed | {"try": ""})


def test_a_draft_is_tried_on_a_fresh_input_and_changes_nothing(editor, fleet, outside):
    crew = Crew()
    crew.apply({"writer": outside.role("writer", says("A long, long, long answer."), **WRITER)})
    outside.role("brief", says("Short."))
    crew.run("writer")
    assert "0%, mostly: too-long" in editing(editor, fleet).text

    trial = trying(editor, fleet, prompt="You play brief.", note="Shorter").url
    editor.post(trial, {"input": "A question"})
    drain()
    page = Form(editor, trial, ".save-bar")
    assert "Input 1 A question" in page.text
    assert re.search(r"Version 2 0%, mostly: too-long \$\S+ for 1 run Draft 100% \$\S+ for 1 run", page.text)
    assert current(fleet).number == 2
    editor.post(trial, page.values)
    assert (saved()["prompt"], current(fleet).note) == ("You play brief.", "Shorter")


def test_a_draft_outlives_an_edit_that_overtook_it(owner, editor, fleet):
    trial = trying(editor, fleet, prompt="Draft.", **{"destination-0-DELETE": "on"}).url
    publishing = Form(editor, trial, ".save-bar")
    editing(owner, fleet).send(timeout="3m")
    assert "since this trial" in editor.post(trial, publishing.values, follow=True).text
    refused = Form(editor, f"{trial}change/", "#editor").send()
    assert "+3m" in refused.text
    refused.send()
    assert (saved()["prompt"], saved()["timeout"], len(saved()["deliver"])) == ("Draft.", "3m", 1)


def test_a_trial_gives_a_role_owner_no_more_rights(owner, editor, fleet):
    assert "Only the fleet&#x27;s owners" in trying(editor, fleet, memory__write="notes").text
    assert not fleet.runs.exists()
    editor.post(trying(owner, fleet, memory__write="notes").url)
    assert current(fleet).number == 1


def test_too_long_a_note_saves_nothing(editor, fleet):
    assert "longer than 500" in editing(editor, fleet).send(prompt="Be brief.", note="x" * 501).text
    assert current(fleet).number == 1


def test_models_are_suggested_from_the_list_and_checked_against_it(owner, fleet, outside):
    fetch_list(outside)
    form = editing(owner, fleet)
    for field in ("model", "fallback_model"):
        suggested = [option.attributes["value"] for option in form.page.css(f"#{field}-suggestions option")]
        assert suggested == [each["id"] for each in MODELS]

    typed = {"model": "claude-haiku-4-5", "effort": "low", "fallback_model": "claude-sonet-5-5"}
    form.add_row("eval", name="kind", kind="judge", percent=100, rule="It is kind.", model="claude-hiaku-5-5")
    errors = form.send(typed).errors
    assert errors.keys() == {"effort", "fallback_model", "eval-1-model"}
    assert "Did you mean 'claude-sonnet-5-5'?" in errors["fallback_model"]

    editing(owner, fleet).send(fallback_model="claude-haiku-4-5", tools=["web_search"])
    assert (saved()["fallback_model"], saved()["tools"]) == ("claude-haiku-4-5", ["web_search"])


def test_a_fleets_own_web_search_takes_the_place_of_the_built_in_one(owner, fleet, outside):
    assert "web_search: searches the web, at a cost" in editing(owner, fleet).text
    Crew().apply(ROLES, **REST, tools={"web_search": outside.http_tool("web_search", {"query": "string"})})
    text = editing(owner, fleet).text
    assert (text.count("web_search: "), "web_search: Calls web_search." in text) == (1, True)
