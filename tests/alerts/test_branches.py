import pytest

from apps.alerts.models import Incident
from apps.engine import triggers
from apps.engine.execution import execute
from apps.followup import ended_runs
from apps.runs.models import Run
from tests.support.crew import TESTER, claim_next
from tests.support.leads import drain
from tests.support.outside import calls, says, tool
from tests.support.pages import OWNER


def follow_up():
    for run in Run.objects.filter(followed_up=False).order_by("ended_at"):
        ended_runs.follow_up(run.id)


def test_failed_branches_are_one_incident_that_lasts_until_each_is_made_good(leads):
    leads.broken = {"Acme", "Bolt"}
    leads.run(owner=OWNER, join="available", outcomes={})
    leads.broken.clear()
    for company in ("Acme", "Bolt"):
        follow_up()
        assert Incident.objects.get().closed_at is None
        triggers.retry(leads.branch(company), actor=TESTER)
        drain()
    follow_up()
    assert Incident.objects.get().closed_at


def test_a_withheld_join_is_one_incident_about_the_outcome(leads):
    leads.broken = {"Acme", "Bolt"}
    leads.run(owner=OWNER)
    follow_up()
    assert Incident.objects.get().title.startswith("The digest is missing")
    leads.broken.clear()
    triggers.retry_together(leads.crew.fleet, [run.id for run in leads.crew.runs("enricher")], actor=TESTER)
    drain()
    follow_up()
    assert Incident.objects.get().closed_at


def test_following_up_a_branch_does_not_load_the_other_branches(leads, monkeypatch):
    leads.companies, leads.broken = [str(number) for number in range(12)], {"1"}
    ended_runs.follow_up(leads.run(owner=OWNER).id)  # which gathers the evidence of all that have ended
    failed, good = leads.branch("1"), leads.branch("2")
    loaded, from_db = [], Run.from_db.__func__
    monkeypatch.setattr(Run, "from_db", classmethod(lambda *row: loaded.append(row) or from_db(*row)))
    for run in (failed, good):
        ended_runs.follow_up(run.id)
    assert 0 < len(loaded) < len(leads.companies)


def test_failed_branches_no_longer_say_that_the_outcome_is_missing_once_it_is_there(leads, crew):
    leads.broken = {"Acme"}
    leads.run(owner=OWNER)
    ended_runs.follow_up(leads.branch("Acme").id)
    follow_up()
    leads.companies = []
    crew.start("intake")
    drain()
    follow_up()
    title = Incident.objects.get(closed_at=None, cause__contains="enricher").title
    assert "enricher" in title
    assert "digest" not in title


@pytest.mark.parametrize("intake_is_followed_up_first", [True, False])
def test_a_quiet_failure_that_empties_the_list_alerts(leads, crew, outside, intake_is_followed_up_first):
    tools = {"crm": outside.http_tool("crm", {}, {"ok": False, "error": "The token has expired."})}
    script = [calls(tool("crm")), calls(tool("handoff_leads", source="fair", leads=[])), says("Done.")]

    def roles():
        writer = outside.role("writer", says("There are no new leads."), join="all")
        return {"intake": outside.role("intake", *script, tools=["crm"]), "writer": writer}

    leads.apply(owner=OWNER, tools=tools, roles=roles)
    crew.start("intake")
    execute(claim_next())
    if intake_is_followed_up_first:
        follow_up()
    drain()
    follow_up()
    assert crew.runs("writer")[-1].broken_input
    assert "the intake got a failure from crm" in Incident.objects.get(closed_at=None).title
