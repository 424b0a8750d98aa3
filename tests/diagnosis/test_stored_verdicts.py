"""Whatever changes, a stored verdict is the one that would be worked out, or it is not used."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.accounts.models import User
from apps.core import clock
from apps.diagnosis import outcomes, verdicts
from apps.diagnosis.models import StoredVerdicts
from apps.engine import controls, decisions, delivery, triggers
from apps.erasure import chains, erasures
from apps.evals import judging
from apps.fleets import definitions
from apps.followup import reviews
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.retention import archiving, purge
from tests.diagnosis.watchlist import FIELDS, Watchlist
from tests.support import verdicts as comparing
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import api_error, says

MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)


@pytest.fixture
def watchlist(crew, outside):
    with comparing.compared_after_every_transaction():
        yield Watchlist(crew, outside)


@pytest.fixture
def told(crew):
    """The briefing's verdict, which must come from the store."""

    def told():
        assert comparing.disagreements() == []
        [verdict] = comparing.stored(crew.fleet)
        return verdict

    return told


def edit(crew, change):
    definitions.edit(crew.fleet, change, actor=TESTER)


def test_runs_ratings_and_edits(watchlist, crew, told):
    watchlist.build()
    assert told().state == "none"
    watchlist.week(scan=[api_error(400, "invalid_request_error")])
    assert told().state == "missing"
    watchlist.build()
    triggers.retry(crew.runs("scan")[0], actor=TESTER)
    assert comparing.stored(crew.fleet) is None
    assert verdicts.of_fleet(crew.fleet)[0].state == "pending"
    drain()
    assert told().state == "good"
    reader = User.objects.create_superuser("reader@example.com")
    for is_good, state in ((False, "degraded"), (True, "good")):
        reviews.rate(crew.runs("writer")[0], reader, is_good)
        assert told().state == state
    edit(crew, lambda fleet: fleet["outcomes"]["briefing"].update(expect="size(output) > 2000"))
    assert told().state == "empty"


def test_pausing_cancelling_and_archiving(watchlist, crew, told):
    watchlist.build()
    controls.set_fleet_paused(crew.fleet, True, actor=TESTER)
    run = crew.run("scan")
    assert told().headline == "The briefing is not ready yet: the fleet is paused."
    controls.cancel(run, actor=TESTER)
    assert told().state == "missing"
    archiving.archive(crew.fleet, actor=TESTER)
    assert told().state == "missing"


def test_a_hand_off_that_is_rejected_delivered_again_and_held(watchlist, crew, told):
    watchlist.week(handoff={"schema": {"findings": [FIELDS | {"severity": "integer"}]}})
    assert told().state == "missing"
    watchlist.build()
    delivery.deliver_again(crew.fleet.handoffs.get(), actor=TESTER)
    drain()
    assert told().state == "good"
    watchlist.week(handoff={"approval": True})
    assert (told().state, told().verdict) == ("pending", "explained")
    decisions.decide(crew.fleet.approvals.get(), approve=False, actor=TESTER)
    assert told().state == "missing"


def test_an_answer_that_is_held_fails_to_go_out_and_is_sent_again(watchlist, crew, outside, told, client):
    watchlist.week(roles={"writer": {"deliver": [{"webhook": outside.serve("/hook", status=410), "approval": True}]}})
    assert "it waits for a person's approval" in told().held_answer
    client.force_login(User.objects.create_superuser("owner@example.com"))
    assert "it waits for a person&#x27;s approval" in client.get("/").text
    decisions.decide(crew.fleet.approvals.get(), approve=True, actor=TESTER)
    assert (told().state, told().held_answer) == ("good", "")
    send_due()
    assert told().state == "degraded"
    outside.serve("/hook")
    queueing.send_again(Message.objects.get(purpose="delivery"), actor=TESTER)
    assert told().state == "good"


def test_a_required_eval_that_cannot_be_graded_after_the_end(watchlist, crew, told):
    evals = [{"name": "sound", "judge": "It is sound.", "required": True}]
    watchlist.week(roles={"writer": {"evals": evals}})
    assert told().state == "good"
    grade = crew.runs("writer")[0].grades.get()
    grade.attempt = judging.MAX_ATTEMPTS
    grade.save()
    judging.judge(grade)
    assert told().state == "degraded"


def test_a_tick_and_a_due_time_that_pass_with_no_scheduler(watchlist, crew, told):
    with clock.travel(MONDAY):
        watchlist.week(roles={"scan": {"triggers": [{"cron": "30 8 * * *"}]}}, outcome={"due": "45 8 * * *"})
    for minutes, state in ((29.9, "good"), (30.2, "good"), (30.6, "missing")):
        with clock.travel(MONDAY + timedelta(minutes=minutes)):
            assert told().state == state
    with clock.travel(MONDAY + timedelta(minutes=44)):
        watchlist.week(handoff={"approval": True}, outcome={"due": "45 8 * * *"})
        assert told().state == "pending"
    with clock.travel(MONDAY + timedelta(minutes=45.1)):
        assert told().headline.startswith("The briefing is late")


def test_erasing_deleting_and_retention(watchlist, crew, told):
    watchlist.week()
    watchlist.week(roles={"writer": {"deliver": [{"email": "kim.heron@example.com", "approval": True}]}})
    assert "kim.heron" in told().held_answer
    watchlist.build()
    erasures.start(crew.fleet, "kim.heron", dry_run=False, actor=TESTER)
    assert "kim.heron" not in str(StoredVerdicts.objects.get().outcomes)
    watchlist.week(writer=[says("-")])
    assert told().state == "empty"
    chains.delete(crew.fleet, crew.runs("writer")[-1].trace_id, actor=TESTER)
    assert told().state == "good"
    with clock.travel(timedelta(days=800)):
        purge.purge_expired()
        assert told().state == "good"


def test_what_another_release_stored_or_none_did_is_worked_out(crew, outside):
    Watchlist(crew, outside).week()
    assert (comparing.stored(crew.fleet), verdicts.of_fleet(crew.fleet)[0].state) == (None, "good")
    tick()
    assert comparing.stored(crew.fleet)[0].state == "good"
    StoredVerdicts.objects.update(release="0.0.1")
    assert comparing.stored(crew.fleet) is None
    tick()
    assert comparing.stored(crew.fleet)[0].state == "good"


def test_a_change_while_they_are_worked_out_keeps_them_from_being_stored(crew, outside, monkeypatch):
    Watchlist(crew, outside).week()
    current = outcomes.current
    monkeypatch.setattr(outcomes, "current", lambda fleet: (current(fleet), crew.start("scan"))[0])
    verdicts.store_changed()
    assert not StoredVerdicts.objects.exists()


def test_a_fleet_whose_diagnosis_raises_is_left_alone_for_a_while(crew, outside, monkeypatch, caplog):
    Watchlist(crew, outside).week()
    with monkeypatch.context() as broken:
        broken.setattr(outcomes, "current", lambda fleet: 1 / 0)
        verdicts.store_changed()
        verdicts.store_changed()
    assert caplog.text.count("could not be stored") == 1
    assert verdicts.of_fleet(crew.fleet)[0].state == "good"
