import json

import pytest

from apps.runs.models import Replay
from tests.support.briefings import FAITHFUL, FINDINGS, replay, settle
from tests.support.forms import Form
from tests.support.outside import calls, says, tool
from tests.support.pages import MARKUP, OWNER, ROLE_OWNER, post, shows_as_text, sign_in, sign_in_as_viewer

MODEL = "claude-sonnet-5-5"
SOURCED = {"briefing": {"role": "writer", "sourced": True}}


@pytest.fixture
def week(briefings, client):
    """Runs a chain, with `client` signed in as the fleet's owner."""

    def run(*, writer=None, **keys):
        last = briefings.run(owner=OWNER, writer={"owner": ROLE_OWNER} | (writer or {}), **keys)
        sign_in(client, OWNER)
        return last

    return run


def text(client, url):
    return Form(client, url, "body").text


def sent(client, url, **fields):
    """The address that the form leads to, once its replays are done."""
    response = client.post(url, fields)
    assert response.status_code == 302, Form(client, url, "body", response).text
    settle()
    return response.url


def press_test_this_cause(client, url="/fleets/crew/why/"):
    selector = "form[action$='test-cause/']"
    form = Form(client, url, selector)
    return form.text, text(client, sent(client, form.page.css_first(selector).attributes["action"], **form.values))


def test_a_misquoted_price_is_fixed_proved_published_and_kept_by_the_role_s_owner(week, client, crew):
    writer = week(outcomes=SOURCED)
    sign_in(client, ROLE_OWNER)
    what_if = f"/runs/{writer.id}/what-if/"
    assert what_if in client.get("/fleets/crew/outcomes/briefing/").text
    assert "what writer used the first time" in text(client, what_if)
    assert "Nothing is changed yet" in client.post(what_if, {"prompt": "You play writer.\r\n", "model": MODEL}).text

    result = sent(client, what_if, prompt=FAITHFUL, model=MODEL)
    page = text(client, result)
    assert "The briefing recovered" in page
    assert "original at a request of writer . 3 model calls came from the record and 1 was live" in page
    assert "Without a source: 32 EUR" in page
    assert "One replay is one sample" in page
    assert text(client, sent(client, f"{result}repeat/")).count("The briefing recovered") == 3

    keep = f"/runs/{writer.id}/keep/"
    tests = sent(client, keep, name=MARKUP, role="writer", contains="23 EUR", sourced="on")
    sent(client, f"{tests}run/")
    assert "0 passed, 1 failed" in text(client, tests)
    assert shows_as_text(client.get(tests).text)

    assert "The fleet has this change" in post(client, f"{result}publish/", result, note="Exact prices")
    assert crew.fleet.roles.get(name="writer").current.note == "Exact prices"
    assert "1 not run on the current versions" in text(client, tests)
    sent(client, f"{tests}run/")
    assert "1 passed, 0 failed" in text(client, tests)


def test_a_contract_and_a_result_can_be_changed(week, client, crew):
    what_if = f"/runs/{week().id}/what-if/"
    contract = f"{what_if}?contract=findings"
    assert Form(client, contract, "form.card")["schema"].strip() == "note: string"
    assert client.post(contract, {"schema": "note: [strng"}).status_code == 400
    assert "strng" in Form(client, contract, "form.card").send(schema="note: strng").text
    page = text(client, sent(client, contract, schema="price: number"))
    assert "writer Did not run" in page

    call = crew.runs("scan")[0].calls.get(name="fetch_page")
    page = text(client, sent(client, f"{what_if}?call={call.span_id}", result="It costs 32 EUR."))
    assert '+ "note": "32 EUR"' in page
    assert "Publish this change" not in page


def test_a_failed_call_is_tested_with_its_last_good_result(week, client, outside):
    faithful = {"prompt": FAITHFUL}
    outside.serve("/pricing", "Gone", status=503)
    week(writer=faithful)
    assert "Test this cause" not in text(client, "/fleets/crew/why/")  # it has never worked
    outside.serve("/pricing", "<h1>Pricing</h1><p>A roll of wrap costs 23 EUR.</p>")
    week(writer=faithful)
    outside.serve("/pricing", "Gone", status=503)
    week(writer=faithful)
    why, result = press_test_this_cause(client)
    assert "replays the chain with the last good result of the call" in why
    assert "The briefing recovered: it was degraded" in result


def test_an_edit_is_tested_with_the_version_before_it(week, client, outside):
    week(writer={"prompt": FAITHFUL})
    week(writer=outside.role("silent", says(" ")))
    why, result = press_test_this_cause(client)
    assert "with version 1 of writer" in why
    assert "The briefing recovered: it was empty" in result


def test_a_misquote_is_tested_with_the_version_before_an_edit_that_could_explain_it(week, client):
    why = "/fleets/crew/why/"
    week(writer={"prompt": FAITHFUL})
    writer = week(outcomes=SOURCED)
    assert f"/runs/{writer.id}/what-if/?role=writer" in client.get(why).text
    result = press_test_this_cause(client)[1]
    assert "Figure without a source" in result
    assert "The briefing recovered: it was degraded" in result

    sign_in_as_viewer(client, writer.fleet)
    assert "what-if" not in client.get(why).text


def test_a_changed_contract_is_tested_with_the_version_before_it(week, client):
    week(writer={"prompt": FAITHFUL})
    week(writer={"prompt": FAITHFUL}, handoffs=[FINDINGS | {"schema": {"price": "number"}}])
    assert "The briefing recovered: it was missing" in press_test_this_cause(client)[1]


def test_a_bad_rating_offers_a_test_and_no_replay_claims_to_have_healed_it(week, client):
    writer = week(writer={"prompt": FAITHFUL})
    page = post(client, f"/runs/{writer.id}/rate/", "/fleets/crew/outcomes/briefing/", opinion="bad")
    assert "shows whether a later edit has fixed it" in page
    assert "Nothing changed" in text(client, sent(client, f"/runs/{writer.id}/what-if/", unchanged="1"))


def test_a_draft_and_another_model_are_tried_on_the_tests_and_on_picked_chains(week, client, crew):
    writer = week(outcomes=SOURCED)
    sent(client, f"/runs/{writer.id}/keep/", name="price", role="writer", contains="23")
    editor = Form(client, f"/admin/fleets/role/{writer.role_id}/change/")
    trial = sent(client, editor.url, **editor.values | {"prompt": FAITHFUL, "try": ""})
    assert "1 of 1 test passed" in text(client, trial)
    assert "The briefing recovered" in text(client, sent(client, trial, replay="", chain=writer.id))
    sent(client, trial, note="Exact")
    assert "1 passed, 0 failed" in text(client, "/fleets/crew/tests/")

    models = "/fleets/crew/roles/writer/models/"
    sent(client, models, model="claude-opus-5-5")
    assert "1 of 1 passed, for $" in text(client, models)
    assert crew.fleet.spec.roles["writer"].model == MODEL


def test_a_viewer_sees_a_replay_without_its_secrets_and_no_list_shows_its_runs(week, client, crew):
    writer = week()
    file = crew.fleet.definition | {"alerts": [{"webhook": "https://example.com/for-owners"}]}
    report = replay(writer, file=json.dumps(file), roles={"writer": {"prompt": FAITHFUL}})
    sign_in_as_viewer(client, crew.fleet)
    page = client.get(f"/replays/{report.replay.id}/").text
    assert ("Be faithful" in page, "for-owners" in page, "Publish" in page) == (True, False, False)
    replayed = report.answers[1].run
    assert "Beside the original" in client.get(f"/runs/{replayed.id}/").text
    assert client.get(f"/runs/{replayed.id}/why/").status_code == 200
    for path in ("", "runs/", "handoffs/", "queue/", "roles/writer/", "outcomes/briefing/", "contracts/findings/"):
        page = client.get(f"/fleets/crew/{path}").text
        assert not [it for it in (replayed.id, replayed.received_handoffs.get().id) if str(it) in page], path
    spend = client.get("/fleets/crew/spend/").text
    assert (str(replayed.id) in spend, "Replays" in spend) == (True, True)


def test_a_role_and_a_contract_that_only_a_replay_has_break_no_page(week, client, crew, outside):
    writer = week()
    file = json.loads(json.dumps(crew.fleet.definition))
    file["roles"]["writer"] |= outside.role("drafter", calls(tool("handoff_draft", text="A draft.")), says("Done."))
    file["roles"]["editor"] = outside.role("editor")
    file["handoffs"].append(
        {"handoff": "draft", "producer": "writer", "consumer": "editor", "schema": {"text": "string"}}
    )
    report = replay(writer, file=json.dumps(file))
    editor = report.answers[-1].run
    paths = ["", "handoffs/", f"handoffs/{editor.received_handoffs.get().id}/", "runs/", "spend/", "people/", "memory/"]
    urls = [*(f"/fleets/crew/{path}" for path in paths), f"/runs/{editor.id}/", f"/replays/{report.replay.id}/"]
    assert {url: client.get(url).status_code for url in urls} == dict.fromkeys(urls, 200)
    for path in ("roles/editor/", "contracts/draft/"):
        assert client.get(f"/fleets/crew/{path}").status_code == 404
    assert "contracts/draft/" not in client.get("/fleets/crew/handoffs/").text


def test_a_replay_can_be_stopped(week, client):
    url = client.post(f"/runs/{week().id}/what-if/", {"unchanged": "1"}).url
    assert "The replay is under way" in text(client, url)
    sent(client, f"{url}stop/")
    assert "The replay was stopped" in text(client, url)
    assert Replay.objects.get().runs.get().status == "cancelled"


def test_other_replays_say_what_they_changed(week, client):
    what_if = f"/runs/{week().id}/what-if/"
    sent(client, what_if, unchanged=1)
    sent(client, f"{what_if}?role=writer", prompt=FAITHFUL, model=MODEL)
    listed = text(client, "/fleets/crew/tests/")
    assert "With no change: the chain of" in listed
    assert "With an edit of writer: the chain of" in listed


def test_replaying_with_no_change_never_discards_an_edit(week, client, crew):
    what_if = f"/runs/{week().id}/what-if/"
    call = crew.runs("scan")[0].calls.get(name="fetch_page")
    for query, field in (
        ("role=writer", "prompt"),
        ("contract=findings", "schema"),
        (f"call={call.span_id}", "result"),
    ):
        form, before = Form(client, f"{what_if}?{query}", "form.card"), Replay.objects.count()
        kept = form.send({field: "note: typed"}, unchanged="")
        assert ("your edit would have been left out" in kept.text, kept[field].strip()) == (True, "note: typed")
        assert Replay.objects.count() == before
        sent(client, form.url, **form.values, unchanged="")

    in_a_new_tab = kept.page.css_first("[name=unchanged][formtarget=_blank]").attributes["value"]
    assert "Nothing changed" in text(client, sent(client, kept.url, **kept.values, unchanged=in_a_new_tab))


def test_a_trial_names_the_tests_that_it_did_not_run_and_says_why(week, client, crew):
    expired, writer = week(), week()
    for name, run in (("old prices", expired), ("new prices", writer)):
        sent(client, f"/runs/{run.id}/keep/", name=name, role="writer", contains="EUR")
    crew.fleet.runs.filter(trace_id=expired.trace_id).update(payloads_expired=True)
    models = "/fleets/crew/roles/writer/models/"
    trial = sent(client, models, model="claude-opus-5-5")
    assert "1 of 2 passed, 1 not run, for $" in text(client, models)

    sent(client, f"/runs/{writer.id}/keep/", name="later", role="writer", contains="EUR")
    page = text(client, trial)
    assert "1 of 3 tests passed, 2 not run" in page
    assert "old prices The payloads of this chain have expired" in page
    assert "later It was kept after this draft was tried" in page
    assert "have expired" in post(client, trial, trial, replay="", chain=[writer.id, expired.id])
    assert Replay.objects.count() == 1
