from datetime import UTC, datetime, timedelta

import pytest

from apps.core import clock
from apps.core.errors import Conflict, Invalid, TooMany
from apps.evals import scores, trials
from apps.fleets.definitions import InvalidDefinition
from apps.fleets.models import RoleVersion
from apps.outbox.models import Message
from tests.support.crew import TESTER, drain
from tests.support.outside import api_error, calls, says, tool

SHORT = {"name": "too long", "check": "size(output) < 10"}


@pytest.fixture
def draft(outside):
    return outside.role("terse", says("Short.", usage={"input_tokens": 100, "output_tokens": 2}), evals=[SHORT])


def tried(role, draft):
    trial = trials.start(role, draft, actor=TESTER, note="Shorter")
    assert not trials.compare(trial).is_done
    drain()
    return trials.compare(trial)


def test_a_draft_runs_on_the_last_five_distinct_inputs_and_changes_nothing(crew, writer, draft, outside):
    role = writer(SHORT)
    for number in (0, 1, 2, 3, 4, 5, 5, 3):
        crew.run("writer", f"Question {number}")
    found = tried(role, draft | {"deliver": [{"email": "team@example.com"}]})
    assert found.is_done
    assert [row.input[-1] for row in found.rows] == list("35421")
    assert (found.rows[0].current.run.output, found.rows[0].draft.run.output) == ("Question 3", "Short.")
    assert (found.current.sentence, found.draft.sentence) == ("0%, mostly: too long", "100%")
    assert 0 < found.draft.cost < found.current.cost
    assert len(outside.requests["writer"]) == 8
    assert [(it.version.number, it.checks.runs) for it in scores.for_role(role).versions] == [(1, 8)]
    assert not Message.objects.filter(purpose="delivery").exists()


def test_an_input_that_an_older_version_answered_is_run_on_the_current_one_too(crew, writer, draft):
    writer(SHORT)
    crew.run("writer")
    [row] = tried(writer(SHORT, edition=2), draft).rows
    assert (row.current.run.is_trial, row.current.run.role_version.number) == (True, 2)


def test_a_run_without_input_is_tried_in_its_own_week(crew, writer, draft, outside):
    with clock.travel(datetime(2027, 1, 4, 9, tzinfo=UTC)):
        role = writer(SHORT)
        originals = [crew.run("writer", "")]
        with clock.travel(timedelta(weeks=1)):
            originals.append(crew.run("writer", ""))
        with clock.travel(timedelta(weeks=5)):
            found = tried(role, draft | {"prompt": "You play terse. It is {week}."})
    assert sorted(request.system[-9:-1] for request in outside.requests["terse"]) == ["2027-W01", "2027-W02"]
    assert [row.draft.run.baseline_at for row in found.rows] == [run.baseline_at for run in reversed(originals)]


def test_a_role_that_never_ran_is_tried_on_its_schedules_input(writer, draft):
    [row] = tried(writer(triggers=[{"cron": "0 9 1 1 *", "input": "Scan."}]), draft).rows
    assert (row.input, row.current.run.output, row.draft.run.output) == ("Scan.", "Scan.", "Short.")


def test_a_producers_payload_is_shown_and_not_delivered(crew, outside):
    def scan(name, count):
        return outside.role(name, calls(tool("handoff_found", count=count)), says("Done."))

    handoff = {"handoff": "found", "producer": "scan", "consumer": "writer", "schema": {"count": "integer"}}
    fleet = crew.apply({"scan": scan("scan", 1), "writer": outside.role("writer")}, handoffs=[handoff])
    crew.run("scan")
    [row] = tried(fleet.roles.get(name="scan"), scan("keener", 2)).rows
    assert (row.current.handed_over, row.draft.handed_over) == ([{"count": 1}], [{"count": 2}])
    assert len(crew.runs("writer")) == 1


def test_a_draft_that_fails_says_so_beside_its_score(crew, writer, outside):
    role = writer(SHORT)
    crew.run("writer")
    found = tried(role, outside.role("broken", api_error(400, "invalid_request_error")))
    assert (found.is_done, found.evals_differ, found.draft.sentence) == (True, True, "1 of 1 run did not succeed")


def test_a_draft_is_validated_like_an_edit(crew, writer, draft):
    role = writer()
    with pytest.raises(InvalidDefinition, match=r"roles\.writer\.tools.*fetch_page"):
        trials.start(role, draft | {"tools": ["fetch_pag"]}, actor=TESTER)
    with pytest.raises(Invalid, match="same as version 1"):
        trials.start(role, crew.fleet.definition["roles"]["writer"], actor=TESTER)
    assert not RoleVersion.objects.filter(draft=True).exists()


def test_trials_cannot_fill_the_queue(writer, draft):
    role = writer()
    for _ in range(trials.MAX_UNFINISHED_RUNS // 2):
        trials.start(role, draft, actor=TESTER)
    with pytest.raises(TooMany, match="still under way"):
        trials.start(role, draft, actor=TESTER)


def test_publishing_makes_the_next_version_and_keeps_the_owner(writer, draft):
    role = writer(SHORT, owner="role@example.com")
    trials.publish(tried(role, draft).trial, actor=TESTER)
    role.refresh_from_db()
    assert (role.current.number, role.current.note, role.current.spec.prompt) == (2, "Shorter", "You play terse.")
    assert role.owner.email == "role@example.com"


def test_publishing_over_a_newer_edit_is_refused(writer, draft):
    trial = tried(writer(SHORT), draft).trial
    writer(SHORT, edition=2)
    with pytest.raises(Conflict, match="saved version 2"):
        trials.publish(trial, actor=TESTER)
