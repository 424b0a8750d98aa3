import pytest

from apps.accounts.models import AuditEntry, Team, User
from apps.backoffice.editors.fleet import TABS, HookRow
from apps.budgets.models import SharedBudget
from apps.engine import webhooks
from apps.fleets import tokens
from apps.fleets.models import ApiToken, Fleet
from tests.support.crew import Crew
from tests.support.forms import Form
from tests.support.outside import calls, says, tool


def tab(client, fleet, name):
    return Form(client, f"/admin/fleets/fleet/{fleet.pk}/change/?tab={name}", "#editor")


def saved():
    return Fleet.objects.get(slug="crew").definition


def test_saving_any_untouched_tab_changes_nothing(owner, fleet):
    for name in TABS:
        assert "Nothing had changed" in tab(owner, fleet, name).send().response.text, name
    assert saved() == fleet.definition


def test_limits_are_checked_as_a_file_is(owner, fleet):
    refused = tab(owner, fleet, "limits").send(limits__max_parallel_runs="0", limits__queue_timeout="a while")
    assert set(refused.errors) == {"limits__max_parallel_runs", "limits__queue_timeout"}
    refused.send(limits__max_parallel_runs="5", limits__queue_timeout="2m")
    assert saved()["limits"] == {"max_parallel_runs": 5, "queue_timeout": "2m"}


def test_rows_are_changed_added_and_removed(owner, fleet):
    budgets = tab(owner, fleet, "budgets").add_row("budget", amount="-1", unit="tokens", per="day", role="writer")
    refused = budgets.send({"budget-0-amount": "12.5", "budget-1-DELETE": "on"})
    assert set(refused.errors) == {"budget-2-amount"}
    refused.send({"budget-2-amount": "1000"})
    assert saved()["budgets"] == [{"usd": 12.5, "per": "month"}, {"tokens": 1000, "per": "day", "role": "writer"}]

    hook = {"name": "ask", "event": "pre_tool_use", "tool": "watch_page", "decision": "ask", "when": "input.url != ''"}
    tab(owner, fleet, "hooks").add_row("hook", **hook).add_row("hook", event="pre_tool_use").send()
    assert saved()["hooks"] == [*fleet.definition["hooks"], hook | {"tool": ["watch_page"]}]


def test_named_rows_cannot_share_a_name(owner, fleet):
    form = tab(owner, fleet, "memory").add_row("namespace", name="notes", ttl="never")
    assert "twice" in form.send().errors["namespace-2-name"]
    assert "not a duration" in form.send({"namespace-2-name": "more"}).errors["namespace-2-ttl"]
    form.send({"namespace-2-name": "more", "namespace-2-ttl": "7d"})
    assert saved()["memory"] == {"notes": {"ttl": "90d"}, "spare": {}, "more": {"ttl": "7d"}}


def test_the_file_tab_names_the_line_of_a_problem(owner, fleet):
    form = tab(owner, fleet, "file")
    assert "line 2" in form.send(file=form["file"].replace("timezone:", "timezon:")).errors["file"]
    form.send(file=form["file"].replace("Europe/Berlin", "UTC"))
    assert saved()["timezone"] == "UTC"


def test_a_contract_says_what_it_would_reject_before_it_is_saved(owner, fleet, outside):
    crew = Crew()
    rest = {key: fleet.definition[key] for key in ("owner", "handoffs")}
    crew.apply({"scan": outside.role("scan"), "writer": outside.role("writer", owner="editor@example.com")}, **rest)
    for summary in ("Short.", "A good deal longer.", "Longer than ten."):
        outside.role("scan", calls(tool("handoff_findings", findings=[{"summary": summary}])), says("Done."))
        crew.run("scan")
    contract = fleet.contracts.get()
    form = Form(owner, f"/admin/fleets/contract/{contract.pk}/change/", "#editor")
    rows = [[form[f"field-{row}-{key}"] for key in ("name", "type", "parent")] for row in range(4)]
    assert rows == [
        ["findings", "records", ""],
        ["summary", "string", "0"],
        ["tags", "string", "0"],
        ["note", "string", ""],
    ]
    assert "Enter a number" in form.send({"field-1-type": "short"}).errors["field-1-limit"]
    assert "at most 200" in form.send({"field-3-name": "x" * 201}).errors["field-3-name"]
    assert "twice" in form.send({"field-3-name": "findings"}).errors["field-3-name"]

    review = form.send({"field-1-type": "short", "field-1-limit": 10})
    assert "would reject 2 of the last 3 payloads" in review.text
    assert "writer reads these payloads; its owner is editor@example.com" in review.text
    review = review.send({"field-1-limit": 17})
    assert "would reject 1 of the last 3 payloads" in review.text, "a further change is reviewed again"
    assert contract.versions.count() == 1
    review.send()
    assert saved()["handoffs"][0]["schema"]["findings"] == [{"summary": "string (max 17 chars)", "tags?": ["string"]}]

    Form(owner, f"/admin/fleets/contract/{contract.pk}/restore/1/", "#editor").send().send()
    assert saved()["handoffs"] == rest["handoffs"]
    assert "Restored version 1" in owner.get(f"/admin/fleets/contract/{contract.pk}/history/").text


def test_a_json_schema_is_edited_as_text(owner, fleet):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}}
    handoff = {"handoff": "findings", "producer": "scan", "consumer": "writer", "json_schema": schema}
    Crew().apply(fleet.definition["roles"], owner="owner@example.com", handoffs=[handoff])
    form = Form(owner, f"/admin/fleets/contract/{fleet.contracts.get().pk}/change/", "#editor")
    assert "not valid JSON Schema" in form.send(schema="type: thing").errors["schema"]
    form.send(schema=form["schema"].replace("5", "7")).send()
    assert saved()["handoffs"][0]["json_schema"]["properties"]["n"]["maximum"] == 7
    Form(owner, form.url.replace("change", "restore/1"), "#editor").send().send()
    assert saved()["handoffs"] == fleet.definition["handoffs"]


def test_the_webhooks_tab_shows_the_secret_that_verifies(owner, fleet, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_PATH", "the-real-value")
    page = owner.get(f"/admin/fleets/fleet/{fleet.pk}/webhooks/").text
    assert webhooks.secret(fleet, webhooks.triggers_of(fleet)["now"][1]) in page
    assert "/hooks/crew/now" in page
    assert "the-real-value" not in page


def test_a_token_is_shown_once_and_can_be_revoked(owner, fleet):
    form = Form(owner, "/admin/fleets/apitoken/add/")
    assert "fleet" in form.send(name="everything", access="own").errors, "only administrators reach every fleet"
    response = owner.post(form.url, {"name": "reader", "access": "view", "fleet": fleet.pk})
    text = response.context["token"]
    assert tokens.authenticate(text).fleet == fleet
    assert text not in owner.get("/admin/fleets/apitoken/").text
    owner.post(f"/admin/fleets/apitoken/{ApiToken.objects.get().pk}/revoke/")
    assert tokens.authenticate(text) is None


def test_a_token_for_traces_needs_a_fleet(administrator):
    assert "fleet" in Form(administrator, "/admin/fleets/apitoken/add/").send(name="otel", access="ingest").errors


def test_users_teams_and_shared_budgets_are_in_the_audit_log(administrator):
    Form(administrator, "/admin/accounts/user/add/").send(email="New@Example.com")
    new = User.objects.get(email="new@example.com")
    assert new.is_invited
    Form(administrator, f"/admin/accounts/user/{new.pk}/change/").send(is_superuser="on")
    Form(administrator, "/admin/accounts/team/add/").send(name="marketing", members=new.pk)
    budget = Form(administrator, "/admin/budgets/sharedbudget/add/")
    assert "not both" in budget.send(usd="5", tokens="5").text
    budget.send(usd="5", team=Team.objects.get().pk)
    administrator.post(f"/admin/budgets/sharedbudget/{SharedBudget.objects.get().pk}/delete/", {"post": "yes"})
    log = {entry.action: entry for entry in AuditEntry.objects.all()}
    assert (log["user.edit"].before, log["user.edit"].after) == ({"is_superuser": False}, {"is_superuser": True})
    assert log["team.create"].after["members"] == ["new@example.com"]
    assert log["budget.delete"].before["usd"] == "5.00"


def test_the_audit_log_can_be_filtered_and_shows_before_and_after(owner, fleet):
    tab(owner, fleet, "limits").send(limits__max_parallel_runs="5")
    (entry,) = owner.get("/admin/accounts/auditentry/?fleet=crew&action=fleet.edit&q=limits").context["cl"].result_list
    assert "limits › max_parallel_runs" in owner.get(f"/admin/accounts/auditentry/{entry.pk}/change/").text
    assert owner.get("/admin/runs/run/?status__exact=failed").status_code == 200


def test_admin_signs_in_through_our_page_and_leads_back(client, owner):
    url = client.get("/admin/runs/run/", follow=True).redirect_chain[-1][0]
    assert client.post(url, {"email": "owner@example.com", "password": "a long password"}).url == "/admin/runs/run/"


def test_an_administrator_cannot_demote_themselves(administrator):
    administrator.post(f"/admin/accounts/user/{administrator.user.pk}/change/", {"name": "Still here"})
    assert User.objects.filter(name="Still here", is_superuser=True, is_active=True).exists()


@pytest.mark.parametrize(
    "query",
    ["?q=%00", "?fleet=%00", "?p=99", "?action=%00", "?o=7", "?action__regex=(", "?user__password__startswith=m"],
)
def test_an_odd_address_of_a_list_is_no_server_error(owner, fleet, query):
    assert owner.get(f"/admin/accounts/auditentry/{query}").status_code in (200, 302, 400)


def test_a_hook_that_would_deny_other_tools_is_refused_and_the_example_works(owner, fleet):
    rule = {"name": "cap", "event": "pre_tool_use", "decision": "ask", "when": "input.amount > 500"}
    refused = tab(owner, fleet, "hooks").add_row("hook", **rule).send()
    assert "fails on a call of watch_page, which would be denied" in refused.errors["hook-1-when"]
    example = HookRow.base_fields["when"].label.partition("such as ")[2]
    refused.send({"hook-1-when": example})
    assert saved()["hooks"][-1]["when"] == example


@pytest.mark.parametrize(
    ("rule", "field", "missing"),
    [
        ({"event": "pre_tool_use", "decision": "ask", "when": "input.amount > 500"}, "when", "amount"),
        ({"event": "post_tool_use", "set": "paid = output.totl"}, "set", "totl"),
    ],
)
def test_a_hook_is_tried_on_recent_calls(owner, crew, outside, rule, field, missing):
    tools = {"refund": outside.http_tool("refund", {"order": "string", "amount?": "number"}, {"total": 5})}
    role = outside.role("a", calls(tool("refund", order="A1")), says("Done."), tools=["refund"])
    fleet = crew.apply({"a": role}, tools=tools, owner="owner@example.com")
    crew.run("a")
    refused = tab(owner, fleet, "hooks").add_row("hook", name="cap", tool="refund", **rule).send()
    assert f"there is no field '{missing}'" in refused.errors[f"hook-0-{field}"]


def test_entries_may_be_kept_for_ever(owner, fleet):
    tab(owner, fleet, "memory").add_row("namespace", name="more", ttl="Forever").send({"namespace-0-ttl": "for ever"})
    assert saved()["memory"] == {"notes": {}, "spare": {}, "more": {}}
