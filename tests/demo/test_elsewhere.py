from apps.demo import elsewhere
from apps.diagnosis import explain, outcomes
from apps.diagnosis.expectations import Expectation
from apps.fleets.models import Fleet
from tests.support.elsewhere import work_off


def test_the_watched_fleet_has_good_weeks_and_one_fault_that_raised_no_error(db):
    elsewhere.send_its_weeks()
    work_off()

    fleet = Fleet.objects.get(slug=elsewhere.FLEET)
    chains, _ = outcomes.archive(fleet, Expectation.of_outcome(fleet, "note"), before=None, limit=10)
    assert [chain.state for chain in chains] == ["empty", "good", "good", "good"]
    assert [(cause.role, cause.code) for cause in chains[0].causes] == [("researcher", "empty_result")]
    assert "The researcher raised no error." in [step.text for step in explain.explain_outcome(fleet, "note").steps]
    assert set(fleet.runs.values_list("status", flat=True)) == {"succeeded"}
    assert "simulated" in fleet.title
