from apps.alerts.models import Incident
from apps.engine import triggers
from apps.followup import ended_runs
from apps.runs.models import Run
from tests.support.crew import TESTER
from tests.support.leads import drain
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
