import pytest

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
    trials.try_input(trial, "A long question", actor=TESTER)
    assert not trials.compare(trial).is_done
    drain()
    return trials.compare(trial)


def test_a_fresh_input_is_answered_by_both_versions_and_changes_nothing(writer, draft):
    role = writer(SHORT)
    found = tried(role, draft | {"deliver": [{"email": "team@example.com"}]})
    [row] = found.rows
    assert (found.is_done, row.current.run.output, row.draft.run.output) == (True, "A long question", "Short.")
    assert (found.current.sentence, found.draft.sentence) == ("0%, mostly: too long", "100%")
    assert 0 < found.draft.cost < found.current.cost
    assert [it.checks.runs for it in scores.for_role(role).versions] == [0]
    assert not Message.objects.filter(purpose="delivery").exists()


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
    trial = trials.start(writer(), draft, actor=TESTER)
    for _ in range(trials.MAX_UNFINISHED_RUNS // 2):
        trials.try_input(trial, "Go.", actor=TESTER)
    with pytest.raises(TooMany, match="still under way"):
        trials.try_input(trial, "Go.", actor=TESTER)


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
