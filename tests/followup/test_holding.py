"""An answer that waits: for the required evals, and then for a person."""

from datetime import timedelta

import pytest

from apps.alerts.models import Incident
from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.diagnosis import outcomes
from apps.diagnosis.explain import explain_outcome
from apps.engine import decisions
from apps.evals import judging
from apps.fleets.problems import InvalidDefinition
from apps.followup import ended_runs, reviews
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.retention import archiving
from tests.support.crew import TESTER, drain, tick
from tests.support.judges import GROUNDED, rules
from tests.support.outside import api_error, calls, says, tool
from tests.support.pages import OWNER, sign_in

FOUND = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}
JUDGED = GROUNDED | {"required": True}
PAGES = ("/fleets/crew/outcomes/briefing/", "/fleets/crew/why/?outcome=briefing")


def check(rule):
    return {"name": "rule", "check": rule, "required": True}


@pytest.fixture
def week(crew, outside):
    def week(*evals, hold=True, deliver=({},), answer="Pro costs 59.", start=crew.run):
        destinations = [{"webhook": outside.serve(f"/to{number}")} | keys for number, keys in enumerate(deliver)]
        roles = {
            "scan": outside.role("scan", calls(tool("handoff_found", items=["a"])), says("Done."), evals=list(evals)),
            "writer": outside.role("writer", says(answer), deliver=destinations),
        }
        crew.apply(roles, owner=OWNER, handoffs=[FOUND], outcomes={"briefing": {"role": "writer", "hold": hold}})
        return start("scan")

    return week


@pytest.fixture
def sent(outside):
    def sent(number=0):
        tick()
        send_due()
        return [visit.json["data"] for visit in outside.visits[f"/to{number}"]]

    return sent


def test_a_good_answer_waits_for_the_judge_of_an_earlier_run_and_then_goes_unasked(week, sent, outside, crew):
    outside.scripts["judge"] = lambda _: rules("pass")
    week(JUDGED)
    assert sent() == []
    assert "it waits for the required evals" in explain_outcome(crew.fleet, "briefing").summary

    judging.judge_due()

    assert [(data["text"], data["warning"]) for data in sent()] == [("Pro costs 59.", None)]
    assert not Approval.objects.exists()


def test_it_waits_for_a_check_whose_run_is_followed_up_last(week, sent, crew):
    week(check("false"), start=crew.start)
    drain(between=lambda: None)
    ended_runs.follow_up(crew.runs("writer")[0].id)
    assert Message.objects.get().status == "checking"

    with clock.travel(timedelta(seconds=5)):
        tick()
        assert (sent(), Approval.objects.get().status) == ([], "pending")


def test_a_bad_answer_is_shown_with_its_cause_and_sent_once_on_approval(week, sent, crew, client):
    week(check("size(handoffs.found.items) > 1"), deliver=({}, {}))
    approval = Approval.objects.get()
    sign_in(client, OWNER)
    page = client.get("/fleets/crew/approvals/").text
    assert "Pro costs 59." in page
    assert "the scan failed its required eval" in page
    assert [cause.code for cause in explain_outcome(crew.fleet, "briefing").causes] == ["eval_failed"]
    assert all("it waits for a person" in client.get(path).text for path in PAGES)
    assert "It waits for a person" in client.get("/fleets/crew/deliveries/").text
    assert sent() == []
    with pytest.raises(Invalid, match="can be corrected"):
        decisions.decide(approval, approve=True, actor=TESTER, input={"answer": "Other."})

    decisions.decide(approval, approve=True, actor=TESTER)
    with pytest.raises(Conflict):
        decisions.decide(approval, approve=True, actor=TESTER)

    assert len(sent(0)) == len(sent(1)) == 1
    assert "failed its required eval" in sent()[0]["warning"]
    assert "sent to" not in explain_outcome(crew.fleet, "briefing").summary


@pytest.mark.parametrize("why", ["Rejected by a test: Wrong price.", "Nobody decided in time."])
def test_a_refused_answer_is_never_sent_and_the_pages_say_so(week, sent, crew, client, why):
    week(deliver=[{"approval": True}], hold=False)
    if why.startswith("Rejected"):
        decisions.decide(Approval.objects.get(), approve=False, note="Wrong price.", actor=TESTER)
    with clock.travel(timedelta(days=4)):
        assert sent() == []
    message, diagnosis = Message.objects.get(purpose="delivery"), explain_outcome(crew.fleet, "briefing")
    with pytest.raises(Conflict, match="not been approved"):
        queueing.send_again(message, actor=TESTER)

    sentence = f"It was not sent to {message.recipient}. {why}"
    assert (diagnosis.state, diagnosis.causes) == ("good", [])
    assert diagnosis.summary.endswith(sentence)
    sign_in(client, OWNER)
    assert all(sentence in client.get(path).text for path in PAGES)
    assert why in client.get("/fleets/crew/deliveries/?status=withheld").text


def test_only_the_destination_that_asks_waits_and_each_set_of_approvers_gets_its_own_question(week, sent):
    week(deliver=({}, {"approval": True}, {"approval": True, "approvers": "legal@example.com"}))
    assert [len(sent(number)) for number in range(3)] == [1, 0, 0]
    decisions.decide(Approval.objects.get(approvers__email="legal@example.com"), approve=True, actor=TESTER)
    assert [len(sent(number)) for number in range(3)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("required", "words"),
    [(JUDGED, "could not be graded"), (check("int(output) > 1"), "could not be evaluated")],
)
def test_an_eval_that_cannot_be_graded_asks_a_person(week, sent, outside, required, words):
    outside.scripts["judge"] = lambda _: api_error(401, "authentication_error")
    week(required)
    judging.judge_due()
    assert sent() == []
    assert words in Approval.objects.get().summary["cause"]


def test_a_judge_that_never_answers_holds_it_for_a_quarter_of_an_hour_and_then_a_person_is_asked(week, sent):
    week(JUDGED)
    with clock.travel(timedelta(minutes=14)):
        assert (sent(), Approval.objects.count()) == ([], 0)
    with clock.travel(timedelta(minutes=16)):
        assert sent() == []
    assert Approval.objects.get().summary["cause"] == "The required evals were not graded within 15 minutes."


def test_a_rating_while_it_waits_reaches_the_approver_and_the_recipients(week, sent, crew):
    week(deliver=[{"approval": True}])
    reviews.rate(crew.runs("writer")[0], crew.fleet.owner, False, "Wrong price.")
    approval = decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
    assert "Wrong price" in approval.summary["cause"]
    assert sent()[0]["warning"] == approval.summary["cause"]


def test_the_sources_of_its_figures_are_only_for_those_who_see_the_fleet(week, client):
    week(deliver=[{"approval": True, "approvers": "legal@example.com"}])
    for person, sees_them in [(OWNER, True), ("legal@example.com", False)]:
        sign_in(client, person)
        page = client.get(f"/fleets/crew/approvals/{Approval.objects.get().id}/").text
        assert ("Pro costs" in page, "Show in the trace" in page) == (True, sees_them)


def test_an_answer_that_cannot_be_diagnosed_asks_a_person(week, sent, monkeypatch):
    monkeypatch.setattr(outcomes, "of_run", lambda *_: 1 / 0)
    week()
    assert sent() == []
    assert "could not check" in Approval.objects.get().summary["cause"]


def test_a_follow_up_that_is_repeated_asks_once(week, sent, crew):
    week(answer="")
    run = crew.runs("writer")[0]
    run.change(followed_up=False)
    tick()
    assert (sent(), Approval.objects.count(), run.messages.filter(purpose="delivery").count()) == ([], 1, 1)


def test_archiving_sends_nothing_that_waits(week, sent, crew, outside):
    outside.scripts["judge"] = lambda _: rules("pass")
    week(JUDGED)
    archiving.archive(crew.fleet, actor=TESTER)
    judging.judge_due()
    assert (sent(), Message.objects.get(purpose="delivery").status) == ([], "withheld")


def test_a_destination_sets_its_subject_on_one_line(week, sent):
    run = week(deliver=[{"subject": "Briefing {week} {other}"}])
    year, number, _ = run.triggered_at.isocalendar()
    assert sent()[0]["subject"] == f"Briefing {year}-W{number:02} {{other}}"
    with pytest.raises(InvalidDefinition, match="one line"):
        week(deliver=[{"subject": "Hello\r\nBcc: someone@example.com"}])


@pytest.mark.parametrize("fault", ["check", "judge", "empty"])
def test_a_held_bad_answer_raises_one_alert_which_leads_to_the_approval(week, crew, outside, fault):
    outside.scripts["judge"] = lambda _: rules("fail")
    evals = {"check": [check("false")], "judge": [JUDGED], "empty": []}[fault]
    week(*evals, answer=" " if fault == "empty" else "Pro costs 59.")
    judging.judge_due()
    with clock.travel(timedelta(minutes=2)):
        tick()
        approval, incident = Approval.objects.get(), Incident.objects.get()
        assert incident.link == f"/fleets/crew/approvals/{approval.id}/"
        assert approval.summary["cause"] in incident.text

        decisions.decide(approval, approve=False, actor=TESTER)
        tick()
    incident = Incident.objects.get()
    assert (incident.kind, incident.closed_at, incident.notices.count()) == ("outcome", None, 1)
    assert "/why/" in incident.link

    with clock.travel(timedelta(minutes=5)):
        week()
    assert Incident.objects.get().closed_at


def test_a_bad_answer_that_nobody_is_asked_about_alerts_as_before(week):
    week(check("false"), hold=False)
    assert Incident.objects.get().kind == "outcome"
