import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from apps.accounts.models import AuditEntry, User
from apps.core import clock
from apps.core.errors import Conflict, Invalid
from apps.engine.execution import execute
from apps.evals import drops, grading, judging, ratings, scores
from apps.evals.models import Grade
from apps.evals.tally import Tally
from apps.fleets import tokens
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import api_error, calls, says, tool

SHORT = {"name": "too long", "check": "size(output) < 10"}
POLITE = {"name": "rude", "check": 'output.contains("please")'}
LONG = "please, this goes on and on"


def run_all(crew, *outputs, **options):
    return [crew.run("writer", text, **options) for text in outputs]


def test_the_score_names_its_sample_and_the_check_that_fails_most(crew, writer):
    role = writer(SHORT, POLITE)
    run_all(crew, "please", LONG, LONG, "no")
    score = scores.for_role(role).current
    assert (score.sentence, score.checks.sample) == ("63%, mostly: too long", "5 of 8 checks in 4 runs")
    assert {one.name: one.tally.percent for one in score.evals} == {"too long": 50, "rude": 75}


@pytest.mark.parametrize(("passed", "failed", "percent"), [(999, 1, 99), (1, 999, 1), (3, 0, 100), (0, 3, 0)])
def test_rounding_hides_neither_a_failure_nor_a_pass(passed, failed, percent):
    assert Tally(passed=passed, failures=+Counter(a=failed)).percent == percent


def test_checks_see_the_input_and_the_role(crew, writer):
    writer({"name": "echoes", "check": 'output == input && role == "writer"'})
    assert crew.run("writer", "Grüße").grades.get().status == "passed"


def test_succeeded_holds_the_tools_of_the_conversation_so_far(crew, outside):
    check = {"name": "looked", "check": 'succeeded == ["memory_list"]'}

    def answer(request):
        return calls(tool("memory_list")) if len(outside.requests["a"]) == 1 else says("Done.")

    crew.apply({"a": outside.role("a", answer, evals=[check], memory={"read": "notes"})})
    runs = [crew.run("a", conversation=name) for name in ("one", "one", "another")]
    assert [run.grades.get().status for run in runs] == ["passed", "passed", "failed"]


def test_a_run_is_graded_with_the_evals_of_the_version_that_ran(crew, writer):
    writer(SHORT)
    run = crew.start("writer", "no")
    execute(claim_next())
    role = writer(POLITE)
    drain()
    assert [(grade.name, grade.status) for grade in run.grades.all()] == [("too long", "passed")]
    found = scores.for_role(role)
    assert (found.current.sentence, found.latest.sentence, found.latest.version.number) == ("No score yet", "100%", 1)


@pytest.mark.parametrize("check", ["true && output.total > 3", "true ? size(output) : 0", "1 / (size(output) - 2) > 0"])
def test_a_check_that_cannot_be_evaluated_is_ungraded_and_shows_its_error(crew, writer, check):
    role = writer({"name": "broken", "check": check}, SHORT)
    crew.run("writer", "no")
    score = scores.for_role(role).current
    assert score.sentence == "50%, 1 check could not be evaluated"
    assert score.checks.sample == "1 of 2 checks in 1 run, 1 ungraded"
    assert score.evals[0].error.startswith("The check could not be evaluated: ")


def test_trials_and_failed_runs_never_count(crew, writer, outside):
    role = writer(SHORT)
    assert crew.run("writer", LONG, trial=True).grades.get().status == "failed"
    outside.scripts["writer"] = lambda _: api_error(400, "invalid_request_error")
    assert not crew.run("writer").grades.exists()
    assert scores.for_role(role).current.percent is None
    assert not scores.scored_versions(crew.fleet).exists()


def test_grading_again_adds_nothing(crew, writer):
    writer(SHORT)
    grading.grade(crew.run("writer"))
    assert Grade.objects.count() == 1


def test_sample_is_the_share_of_runs_that_are_graded(crew, writer):
    writer(*({**SHORT, "name": f"share {share}", "sample": share} for share in (0, 0.5, 1)))
    run_all(crew, *["no"] * 20)
    graded = Counter(Grade.objects.values_list("name", flat=True))
    assert (graded["share 0"], graded["share 1"]) == (0, 20)
    assert 0 < graded["share 0.5"] < 20


def test_days_are_in_the_fleets_zone_and_old_grades_leave_the_fleets_score(crew, writer):
    with clock.travel(datetime(2027, 3, 1, 23, 30, tzinfo=UTC)):
        role = writer(SHORT, fleet={"timezone": "Europe/Berlin"})
        crew.run("writer", LONG)
        with clock.travel(timedelta(days=15)):
            run_all(crew, "no", "no")
            days = [(str(day.date), day.checks.percent, day.checks.runs) for day in scores.for_role(role).days]
            assert days == [("2027-03-02", 0, 1), ("2027-03-17", 100, 2)]
            assert scores.for_fleet(crew.fleet)["writer"].current.sentence == "100%"


@pytest.mark.parametrize("size", [1, 4])
def test_the_number_of_queries_is_fixed(crew, outside, django_assert_num_queries, size):
    evals = [SHORT, {"name": "broken", "check": "int(output) > 0"}]
    for edition in range(size):
        crew.apply({f"r{n}": outside.role(f"r{n}", evals=evals, description=str(edition)) for n in range(size)})
        for n in range(size):
            crew.run(f"r{n}")
    fleet = crew.fleet
    with django_assert_num_queries(7):
        found = scores.for_fleet(fleet)
    assert [len(role.versions) for role in found.values()] == [size] * size


def test_the_api_lists_each_graded_version(crew, writer, client):
    writer(SHORT, POLITE)
    run_all(crew, LONG, LONG)
    writer(SHORT, POLITE, edition=2)
    crew.run("writer", "please")
    _, token = tokens.create_token("t", fleet=crew.fleet, access="view", actor=TESTER)
    headers = {"Authorization": f"Bearer {token}"}
    first = client.get("/api/v1/fleets/crew/evals?limit=1", headers=headers).json()
    second = client.get(f"/api/v1/fleets/crew/evals?cursor={first['next']}", headers=headers).json()
    fields = ("role", "role_version", "passed", "graded", "worst_check")
    items = [tuple(item[field] for field in fields) for item in first["items"] + second["items"]]
    assert items == [("writer", 2, 2, 2, None), ("writer", 1, 2, 4, "too long")]
    assert second["next"] is None
    assert client.get("/api/v1/fleets/crew/evals").status_code == 401


def test_a_person_has_one_rating_for_a_run_and_it_stays_out_of_the_score(crew, writer):
    role, user = writer(SHORT), User.objects.create_user("owner@example.com")
    run = crew.run("writer", "no")
    ratings.rate(run, user, True)
    assert ratings.rate(run, user, False, " Thin\x00 ").note == "Thin\ufffd"
    score = scores.for_role(role).current
    assert (score.rated_good, score.rated_bad, score.percent) == (0, 1, 100)
    assert AuditEntry.objects.filter(action="run.rate").last().before == {"good": True, "note": ""}
    with pytest.raises(Invalid, match="at most 2,000"):
        ratings.rate(run, user, True, "x" * 2001)
    with pytest.raises(Conflict, match="still queued"):
        ratings.rate(crew.start("writer"), user, True)


def test_a_drop_is_a_hint_until_there_are_enough_runs(crew, writer):
    writer(SHORT, POLITE)
    run_all(crew, *["please"] * 5)
    role = writer(SHORT, POLITE, edition=2)
    assert scores.drop_after_edit(role) is None
    crew.run("writer", LONG)
    hint = scores.drop_after_edit(role)
    assert not hint.is_clear
    assert hint.sentence.endswith("too few runs to tell it from chance.")
    crew.run("writer", LONG)
    drop = scores.drop_after_edit(role)
    assert drop.is_clear
    assert drop.sentence == (
        "The score of writer fell from 100% (version 1, 5 runs) to 50% (version 2, 2 runs) "
        "after an edit by a test, mostly: too long."
    )


def test_a_drop_names_the_check_that_fell_and_not_one_that_always_failed(crew, writer):
    writer(SHORT, POLITE)
    run_all(crew, *["no"] * 3)
    role = writer(SHORT, POLITE, edition=2)
    run_all(crew, *["no, and at length"] * 3)
    drop = scores.drop_after_edit(role)
    assert (drop.worst, drop.is_clear) == ("too long", True)


def test_a_stricter_or_a_new_check_is_no_drop(crew, writer):
    writer(SHORT)
    run_all(crew, *["no"] * 4)
    role = writer({**SHORT, "check": "size(output) < 1"}, POLITE)
    run_all(crew, *["no"] * 4)
    assert scores.for_role(role).current.percent == 0
    assert scores.drop_after_edit(role) is None


@cache
def is_clear(failed_before, runs_before, failed_after, runs_after):
    fell = failed_after / runs_after - failed_before / runs_before >= drops.MIN_FALL
    limit = drops.max_chance(runs_before, runs_after)
    return fell and drops.chance(failed_before, runs_before, failed_after, runs_after) <= limit


def share_called_a_drop(passes_before, passes_after, runs_before, edits=1000):
    """Of simulated edits with one check, each looked at after every run until its sample is full."""
    draw, called = random.Random(1).random, 0
    for _ in range(edits):
        before, after = sum(draw() > passes_before for _ in range(runs_before)), 0
        for runs in range(1, drops.MAX_RUNS):
            after += draw() > passes_after
            if is_clear(before, runs_before, after, runs):
                called += 1
                break
    return called / edits


def test_an_edit_that_changes_nothing_is_seldom_called_a_drop():
    assert max(share_called_a_drop(rate, rate, runs) for rate in (0.5, 0.8, 0.95) for runs in (5, 50)) < 0.08


def test_a_fall_from_90_to_50_percent_is_found():
    assert share_called_a_drop(0.9, 0.5, runs_before=50) > 0.95
    assert share_called_a_drop(0.9, 0.5, runs_before=5) > 0.5


def test_a_check_that_errs_on_some_runs_is_not_at_100(crew, writer):
    role = writer({"name": "number", "check": "int(output) > 3"})
    run_all(crew, "7", "seven")
    score = scores.for_role(role).current
    assert (score.percent, score.checks.sample) == (50, "1 of 2 checks in 2 runs, 1 ungraded")
    assert score.evals[0].error.endswith("a value cannot be converted, or is out of range.")


def test_a_slow_check_is_left_for_a_worker_outside_the_lock(crew, writer, monkeypatch):
    writer(SHORT)
    monkeypatch.setattr("apps.evals.grading.SECONDS_UNDER_THE_LOCK", 1e-9)
    grades = crew.run("writer", "no").grades.values_list("kind", "status")
    assert grades.get() == ("check", "pending")
    judging.judge_due()
    assert grades.get() == ("check", "passed")
