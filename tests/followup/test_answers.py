import pytest

from apps.diagnosis import outcomes
from apps.diagnosis.explain import explain_run
from apps.followup import answers
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from tests.support.crew import TESTER
from tests.support.outside import api_error, calls, says, tool
from tests.support.slack import refusal


@pytest.fixture
def brief(crew, outside, slack):
    """Runs a writer that delivers to Slack and to a webhook."""

    def brief(*script, trial=False, **role):
        deliver = [{"slack": "C1"}, {"webhook": outside.serve("/hook")}]
        writer = outside.role("writer", *script, deliver=deliver, **role)
        crew.apply({"writer": writer}, outcomes={"briefing": {"role": "writer", "expect": "size(output) > 5"}})
        run = crew.run("writer", trial=trial)
        send_due()
        return run

    return brief


def hooked(outside):
    return [visit.json["data"] for visit in outside.visits["/hook"]]


def test_an_answer_goes_once_to_each_destination(brief, slack, outside):
    run = brief(says("Pro costs 59."))
    answers.queue_deliveries(run)
    send_due()
    link = f"http://127.0.0.1:8000/runs/{run.id}/"
    assert slack.texts == [f"*crew: briefing*\n\nPro costs 59.\n\n<{link}|Open in fleetdash>"]
    where = {"fleet": "crew", "role": "writer", "run_id": str(run.id), "link": link}
    assert hooked(outside) == [where | {"subject": "crew: briefing", "text": "Pro costs 59.", "warning": None}]


def test_failures_trials_and_sub_agents_deliver_nothing(brief, crew, outside):
    assert brief(api_error(400, "invalid_request_error")).status == "failed"
    assert brief(says("A trial."), trial=True).status == "succeeded"
    boss = outside.role("boss", calls(tool("delegate", role="aide", task="Go.")), says("Done."), delegates=["aide"])
    crew.apply({"boss": boss, "aide": outside.role("aide", deliver=[{"slack": "C1"}])})
    crew.run("boss")
    assert (crew.runs("aide")[0].status, Message.objects.count()) == ("succeeded", 0)


@pytest.mark.parametrize(
    ("answer", "symptom"), [("", "is empty"), ("None", "is empty"), ("All is well.", "went wrong")]
)
def test_an_empty_or_degraded_answer_goes_out_with_its_reason(brief, slack, outside, answer, symptom):
    url = outside.serve("/pricing", status=503)
    run = brief(calls(tool("fetch_page", url=url)), says(answer), tools=["fetch_page"])
    [data], [text] = hooked(outside), slack.texts
    assert symptom in data["warning"]
    assert "503" in data["warning"]
    assert (data["text"], data["link"]) == (answer, f"http://127.0.0.1:8000/runs/{run.id}/why/")
    assert f"> ⚠️ {data['warning']}" in text


def test_a_fault_further_up_the_chain_is_named_too(crew, outside):
    fetch = calls(tool("fetch_page", url=outside.serve("/pricing", status=503)))
    roles = {
        "scan": outside.role(
            "scan", fetch, calls(tool("handoff_found", items=[])), says("Done."), tools=["fetch_page"]
        ),
        "writer": outside.role("writer", says("Nothing changed this week."), deliver=[{"email": "a@example.com"}]),
    }
    handoff = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}
    crew.apply(roles, handoffs=[handoff])
    crew.run("scan")
    assert "scan could not reach" in Message.objects.get(purpose="delivery").warning


def test_an_answer_is_not_lost_to_a_broken_diagnosis(brief, outside, monkeypatch):
    monkeypatch.setattr(outcomes, "of_run", lambda _: 1 / 0)
    brief(says("Pro costs 59."))
    assert "could not check" in hooked(outside)[0]["warning"]


def test_a_final_failure_is_diagnosed_until_it_is_sent_again(brief, slack):
    slack.answers = [refusal("not_in_channel")]
    run = brief(says("Pro costs 59."))
    assert [(cause.code, cause.subjects) for cause in explain_run(run).causes] == [("delivery_failed", ["C1"])]
    queueing.send_again(run.messages.get(status="failed"), actor=TESTER)
    send_due()
    assert explain_run(run).verdict == "healthy"


@pytest.mark.parametrize(
    ("mended", "again"), [(["C1", "C2"], "C2"), (["C1", "CTYPO", "C2"], "CTYPO"), (["C2", "C3"], "CTYPO")]
)
def test_sending_again_follows_a_destination_that_was_mended(crew, outside, slack, mended, again):
    def deliver_to(channels):
        crew.apply({"writer": outside.role("writer", deliver=[{"slack": channel} for channel in channels])})

    deliver_to(["CTYPO", "C1"])
    slack.answers = [refusal("channel_not_found")]
    run = crew.run("writer")
    send_due()
    deliver_to(mended)
    queueing.send_again(run.messages.get(address="CTYPO"), actor=TESTER)
    send_due()
    assert [post["channel"] for post in slack.posts] == ["CTYPO", "C1", again]
