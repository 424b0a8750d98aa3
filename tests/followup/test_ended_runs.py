from datetime import timedelta

import pytest

from apps.core import clock
from apps.dashboard import statuses
from apps.diagnosis.explain import explain_run
from apps.followup import ended_runs
from apps.outbox.models import Message


@pytest.fixture
def writer(crew, outside):
    crew.apply({"writer": outside.role("writer", deliver=[{"webhook": outside.serve("/hook")}])})


def test_a_step_that_raises_is_shown_and_tried_again_alone(writer, crew, monkeypatch):
    exported = []
    monkeypatch.setitem(ended_runs.STEPS, "export", exported.append)
    with monkeypatch.context() as patch:
        patch.setitem(ended_runs.STEPS, "delivery", lambda _: 1 / 0)
        run = crew.run("writer")
    [cause] = explain_run(run).causes
    assert (cause.code, cause.remedies, Message.objects.count()) == ("delivery_failed", [], 0)
    assert cause.text.endswith("(an error inside fleetdash: ZeroDivisionError). It is still being tried.")
    assert statuses.of_run(run).word == "Not delivered"

    with clock.travel(timedelta(seconds=6)):
        ended_runs.catch_up()
    run.refresh_from_db()
    assert (Message.objects.count(), exported, run.follow_up_again_at) == (1, [run], None)
    assert (explain_run(run).verdict, statuses.of_run(run).tone) == ("healthy", "good")


def test_a_step_that_keeps_raising_is_given_up_and_stays_shown(writer, crew, monkeypatch):
    tries = []
    monkeypatch.setitem(ended_runs.STEPS, "grading", lambda run: tries.append(run) or 1 / 0)
    run = crew.run("writer")
    for day in range(1, 10):
        with clock.travel(timedelta(days=day)):
            ended_runs.catch_up()
    assert (len(tries), Message.objects.count()) == (8, 1)
    assert explain_run(run).steps[-1].text == (
        "Grading the answer failed with an error inside fleetdash (ZeroDivisionError), and is no longer tried."
    )
