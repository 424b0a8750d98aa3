"""Why, for chains that fan out and join."""

import pytest

from apps.approvals.models import Approval
from apps.diagnosis import dismissals, explain
from apps.diagnosis.causes import Action
from apps.diagnosis.traces import explain_trace
from apps.engine import claims, controls, decisions, triggers
from apps.engine.execution import execute
from apps.retention import chains
from apps.runs.locking import locked_fleet
from tests.support.crew import TESTER, claim_next
from tests.support.leads import drain, given
from tests.support.outside import Raw, calls, says, tool
from tests.support.pages import OWNER, sign_in


@pytest.fixture
def why(crew):
    return lambda: explain.explain_outcome(crew.fleet, "digest")


def retry(leads, company):
    leads.broken.discard(company)
    triggers.retry(leads.branch(company), actor=TESTER)
    drain()


def test_a_fault_in_many_branches_is_one_cause_with_one_button(leads, crew, why, client):
    leads.broken = {"Acme", "Cove"}
    intake = leads.run(owner=OWNER)
    found = why()
    [cause] = found.causes
    assert found.headline == "The digest is missing: the enricher finished 1 of 3 leads; 2 failed (Acme and Cove)."
    assert "The writer is withheld" in found.summary
    assert (cause.code, cause.role, cause.text[:18]) == ("model_error", "enricher", "For Acme and Cove,")
    assert [link.to for link in cause.remedies][:2] == [Action.RETRY_BRANCHES, Action.START_JOIN]
    assert len(found.steps) <= 5
    assert "1 of 3 leads; 2 failed" in explain_trace(crew.fleet, intake.trace_id).summary
    sign_in(client, OWNER)
    page = client.get("/fleets/crew/why/?outcome=digest").text
    assert f"/fleets/crew/traces/{intake.trace_id}/retry/" in page
    assert "/joins/writer/start/" in page


def test_a_branch_that_was_retried_with_success_is_no_longer_blamed(leads, crew, why):
    leads.broken = {"Acme", "Cove"}
    intake = leads.run()
    first = leads.branch("Acme")
    retry(leads, "Acme")
    assert why().headline == "The digest is missing: the enricher finished 2 of 3 leads; 1 failed (Cove)."
    assert explain.explain_run(first).rerun.fixed
    retry(leads, "Cove")
    found = why()
    assert (found.verdict, found.start, found.rerun) == ("healthy", intake, None)
    assert "The enricher finished 3 of 3 leads." in found.summary
    assert explain_trace(crew.fleet, intake.trace_id).verdict == "healthy"


def test_a_join_that_started_without_an_item_says_so_also_after_a_retry(leads, crew, why):
    leads.broken = {"Bolt"}
    leads.run(join="available")
    for found in (why(), explain.explain_run(*crew.runs("writer"))):
        assert (found.state, found.causes[0].run.item) == ("degraded", "Bolt")
        assert "2 of 3 leads; 1 failed (Bolt). The writer started without Bolt." in found.summary
    retry(leads, "Bolt")
    assert (why().state, [link.to for link in why().causes[0].remedies].count(Action.RETRY)) == ("degraded", 0)
    assert "2 of 3 leads; 1 failed (Bolt). The writer started without Bolt, and does not run again" in why().summary


def test_branches_that_wait_for_each_other_are_no_fault(leads, crew, why, monkeypatch):
    monkeypatch.setattr("apps.engine.models.ProcessQuerySet.has_worker", lambda _: True)
    leads.apply(limits={"max_parallel_runs": 1})
    crew.start("intake")
    execute(claim_next())
    execute(claim_next())
    claims.claim(leads.branch("Bolt").id, "worker")
    found = why()
    assert (found.state, found.causes) == ("pending", [])
    assert found.summary == (
        "The digest is not ready yet: the enricher has finished 1 of 3 leads. "
        "The writer starts once everything on the way to it has ended."
    )


def test_a_cancelled_branch_and_a_refused_hand_off_are_named(leads, crew, why):
    leads.apply(enriched={"approval": True})
    crew.start("intake")
    execute(claim_next())
    controls.cancel(leads.branch("Cove"), actor=TESTER)
    drain()
    assert [cause.code for cause in why().causes].count("approval_pending") == 1
    for approval in Approval.objects.all():
        decisions.decide(approval, approve=approval.run.item == "Acme", actor=TESTER)
    assert "finished 1 of 3 leads; 1 failed and 1 was cancelled (Bolt and Cove)" in why().headline


def look_up(leads, outside, respond):
    def enrich(request):
        [lead] = given(request)["leads"]
        script = [calls(tool("look", **lead)), calls(tool("handoff_enriched", **lead)), says("Done.")]
        return script[request.turn]

    leads.companies, tools = ["Al", "Bob"], {"look": outside.http_tool("look", {"company": "string"}, respond)}
    leads.run(tools=tools, roles=lambda: {"enricher": outside.role("enricher", enrich, tools=["look"])})


def test_what_differs_between_branches_is_not_said_of_all(leads, outside, why):
    look_up(leads, outside, lambda visit: Raw("No.", 500 + len(visit.json["company"])))
    [cause] = why().causes
    assert cause.text.index("Al: ") < cause.text.index("502") < cause.text.index("Bob: ") < cause.text.index("503")


@pytest.mark.parametrize(
    ("companies", "keys"),
    [([], {}), (["Acme"], {"enriched": {"when": "payload.company == ''"}}), (["Acme"], {"leads": {"when": "false"}})],
)
def test_an_empty_list_or_a_condition_that_leaves_the_writer_out_is_no_fault(leads, why, companies, keys):
    leads.companies = companies
    leads.run(join=None, **keys)
    assert (why().verdict, why().causes) == ("nothing_to_report", [])
    assert not any(" went to the writer" in step.text for step in why().steps)


def test_an_outcome_that_branches_make_is_there_if_any_succeeded(leads, crew):
    leads.broken = {"Cove"}
    leads.run(outcomes={"profile": {"role": "enricher"}})
    found = explain.explain_outcome(crew.fleet, "profile")
    assert (found.state, "2 of 3 leads; 1 failed (Cove)" in found.headline) == ("degraded", True)


def test_the_answer_outlives_the_payloads_and_the_names_do_not(leads, crew, why):
    leads.broken = {"Bolt"}
    intake = leads.run()
    with locked_fleet(crew.fleet) as fleet:
        chains.expire_payloads(fleet, [intake.trace_id])
    assert why().headline.endswith("2 of 3 leads; 1 failed (item 2).")


def test_a_suspect_in_many_branches_is_dismissed_at_once(leads, crew, outside, why):
    look_up(leads, outside, lambda _: Raw("A long record. " * 20_000, content_type="text/plain"))
    [cause] = why().causes
    assert (cause.code, cause.text[:15]) == ("result_truncated", "For Al and Bob,")
    with locked_fleet(crew.fleet):
        dismissals.dismiss(cause.run, cause.code, from_now_on=False, actor=TESTER)
    assert (why().causes, len(why().dismissed)) == ([], 1)


def test_a_writer_that_ran_only_by_hand_is_not_said_never_to_have_run(leads, crew, why):
    leads.apply()
    assert crew.run("writer", "Hello").status == "succeeded"
    assert why().headline == "The digest is not there yet: no hand-off has started the writer."
