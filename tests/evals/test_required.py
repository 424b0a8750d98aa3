"""Required evals and ratings: how they reach the verdict, the alerts, the score and the list of runs."""

import pytest

from apps.accounts import users
from apps.alerts.models import Incident
from apps.diagnosis.explain import explain_outcome
from apps.evals import grading, judging, scores
from apps.fleets import tokens
from apps.fleets.problems import InvalidDefinition
from apps.followup import reviews
from apps.runs.states import Trigger
from tests.support.crew import TESTER, tick
from tests.support.judges import GROUNDED, rules
from tests.support.outside import api_error, calls, says, tool

FOUND = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}
TWO_ITEMS = {"name": "too few", "check": "size(handoffs.found.items) > 1", "required": True, "sample": 0}
SHORT = {"name": "too long", "check": "size(output) < 20"}


@pytest.fixture
def week(crew, outside):
    def week(*, scan=(), writer=(), items=("news",), answer="The news.", **options):
        payloads = [calls(tool("handoff_found", items=each)) for each in (7, ["a", "b", "replaced"], items)]
        roles = {
            "scan": outside.role("scan", *payloads, says("Done."), evals=list(scan)),
            "writer": outside.role("writer", says(answer), evals=list(writer)),
        }
        crew.apply(roles, handoffs=[FOUND], outcomes={"briefing": {"role": "writer"}})
        return crew.run("scan", **options)

    return week


def why(crew):
    diagnosis = explain_outcome(crew.fleet, "briefing")
    return diagnosis.state, [(cause.role, cause.code) for cause in diagnosis.causes]


def open_alerts():
    return list(Incident.objects.filter(closed_at=None).values_list("title", flat=True))


def test_a_required_eval_is_never_sampled_out_and_degrades_the_outcome_until_a_sound_one_comes(week, crew):
    for _ in range(2):
        week(scan=[TWO_ITEMS])
    assert why(crew) == ("degraded", [("scan", "eval_failed")])
    assert Incident.objects.count() == 1
    assert "the scan failed its required eval “too few”" in open_alerts()[0]

    week(scan=[TWO_ITEMS], items=["a", "b"])
    assert (why(crew), open_alerts()) == (("good", []), [])


def test_an_eval_that_is_not_required_colours_nothing(week, crew):
    run = week(scan=[TWO_ITEMS | {"required": False, "sample": 1}])
    assert (run.grades.get().status, why(crew), open_alerts()) == ("failed", ("good", []), [])


def test_a_trial_is_graded_on_the_payload_that_was_rolled_back(week):
    assert week(scan=[TWO_ITEMS], items=["a", "b"], trial=True).grades.get().status == "passed"


def test_a_check_on_a_contract_that_the_role_lacks_is_refused(week):
    with pytest.raises(InvalidDefinition, match="cannot work"):
        week(scan=[{"name": "typo", "check": "size(handoffs.fund.items) > 1"}])


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (rules("fail"), "failed its required eval"),
        (api_error(401, "authentication_error"), "not be graded"),
    ],
)
def test_the_alerts_follow_a_judge_that_answers_after_the_chain_has_ended(week, crew, outside, answer, words):
    asked = []
    outside.scripts["judge"] = lambda request: asked.append(request.text) or answer
    week(scan=[GROUNDED | {"required": True}])
    assert open_alerts() == []

    judging.judge_due()
    reviews.catch_up()

    assert '{"found": {"items": ["news"]}}' in asked[0]
    assert why(crew) == ("degraded", [("scan", "eval_failed")])
    assert words in open_alerts()[0]


def test_grading_that_raises_is_no_pass(week, crew, monkeypatch):
    monkeypatch.setattr(grading, "checked", lambda *_, **__: 1 / 0)
    week(scan=[TWO_ITEMS], items=["a", "b"])
    assert "could not be graded (an error inside fleetdash" in explain_outcome(crew.fleet, "briefing").summary


def test_a_rating_through_the_api_changes_the_verdict_and_the_alerts_each_time(week, crew, client):
    week()
    bearer = {"Authorization": f"Bearer {tokens.create_token('app', access='run', fleet=crew.fleet, actor=TESTER)[1]}"}

    def rate(**body):
        path = f"/api/v1/runs/{crew.runs('writer')[0].id}/rating"
        return client.post(path, body, "application/json", headers=bearer).status_code

    assert [rate(), rate(good="no"), rate(good=False, note="x" * 2001)] == [400, 400, 400]
    for _ in range(2):
        assert rate(good=False, note="Wrong price.") == rate(good=False, note="Wrong price.") == 200
        tick()
        assert why(crew) == ("degraded", [("writer", "rated_bad")])
        assert "rated as not useful by token app" in open_alerts()[0]
        rate(good=True)
        assert (why(crew), open_alerts()) == (("good", []), [])
    assert Incident.objects.count() == 2


def test_rating_an_old_answer_good_leaves_the_alert_about_a_newer_one(week, crew):
    week()
    week(answer="")
    reviews.rate(crew.runs("writer")[0], users.invited("reader@example.com"), True)
    assert "is empty" in open_alerts()[0]


def test_a_quiet_week_is_blamed_on_neither_an_eval_nor_a_rating(week, crew):
    week(writer=[{"name": "thin", "check": "size(output) > 5", "required": True}], items=[], answer="")
    reviews.rate(crew.runs("writer")[0], users.invited("reader@example.com"), False)
    assert explain_outcome(crew.fleet, "briefing").verdict == "nothing_to_report"


def test_the_score_leaves_out_questions_on_the_side_and_empty_outcomes_that_tell_nothing(week, crew):
    def score():
        checks = scores.for_fleet(crew.fleet)["writer"].current.checks
        return checks.passed, checks.graded

    week(writer=[SHORT], answer="A briefing that goes on and on.")
    crew.run("writer", trigger=Trigger.CHAT, conversation="aside")
    week(writer=[SHORT], answer="")
    assert score() == (0, 1)

    thin = {"name": "thin", "check": "size(output) > 5"}
    week(writer=[thin], answer="", items=[])
    assert score() == (0, 0)
    week(writer=[thin], answer="")
    assert score() == (0, 1)


def test_runs_can_be_filtered_by_failed_eval_and_by_bad_rating(week, crew, client):
    week(scan=[TWO_ITEMS], writer=[SHORT])
    reader = users.invited("reader@example.com")
    users.make_administrator(reader, actor=TESTER)
    client.force_login(reader)
    [scan], [writer] = crew.runs("scan"), crew.runs("writer")
    client.post(f"/runs/{writer.id}/rate/", {"opinion": "bad", "note": "Wrong price."})

    def listed(**query):
        rows = client.get("/fleets/crew/runs/", query).context["rows"]
        return [(row[0], row[2]) for row in rows]

    assert listed(status="eval_failed") == [(scan, "too few: failed")]
    assert listed(status="rated_bad") == [(writer, "reader@example.com: Wrong price.")]
    assert listed(status="rated_bad", role="scan") == []
