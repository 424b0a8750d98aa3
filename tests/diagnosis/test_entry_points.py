"""The API and the command line."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from apps.diagnosis.questions import MAX_QUESTION_CHARACTERS
from apps.fleets import tokens
from tests.diagnosis.watchlist import send_failed_trace
from tests.support.crew import TESTER, Crew


@pytest.fixture
def get(client, watchlist, crew):
    watchlist.week([], down=(1,))
    _, secret = tokens.create_token("viewer", access="view", fleet=crew.fleet, actor=TESTER)
    return lambda path, **query: client.get(f"/api/v1/{path}", query, headers={"Authorization": f"Bearer {secret}"})


def why(*arguments):
    out = StringIO()
    call_command("why", *arguments, stdout=out)
    return out.getvalue()


def test_every_way_of_asking_gives_the_same_cause(get, crew, watchlist):
    scan, writer = crew.runs("scan")[0], crew.runs("writer")[0]
    answers = [
        get("fleets/crew/why", q="Pourquoi le briefing est-il vide ?").json(),
        get("fleets/crew/why", q="what is wrong with the writer").json(),
        get("fleets/crew/why", outcome="briefing").json(),
        get("fleets/crew/why").json(),
        get(f"runs/{writer.id}/why").json(),
        get(f"fleets/crew/traces/{writer.trace_id}/why").json(),
        json.loads(why("crew", "why", "is the briefing empty?", "--json")),
        json.loads(why("crew", "--run", str(writer.id), "--json")),
        json.loads(why("crew", "--run", str(writer.id)[:8], "--json")),
    ]

    span_id = scan.calls.get(subject=watchlist.sites[1]).span_id
    expected = ["source_unreachable", "scan", str(scan.id), span_id, [watchlist.sites[1]]]
    for answer in answers:
        (cause,) = answer["causes"]
        assert [cause[field] for field in ("code", "role", "run_id", "span_id", "subjects")] == expected


def test_a_question_that_names_nothing_gets_the_choices(get):
    answer = get("fleets/crew/why", q="why me?\x00").json()

    assert (answer["verdict"], answer["causes"]) == ("unknown", [])
    assert [choice["name"] for choice in answer["choices"]] == ["briefing", "scan", "writer", "responder"]
    assert "the outcome briefing, the role scan" in answer["summary"]


def test_bad_requests_name_their_cause(get, outside):
    other = Crew("other")
    other.apply({"secret": outside.role("secret")})

    assert "Did you mean 'briefing'?" in get("fleets/crew/why", outcome="briefng").json()["detail"]
    assert get("fleets/crew/why", q="x" * (MAX_QUESTION_CHARACTERS + 1)).status_code == 400
    assert get("fleets/other/why").status_code == 404
    assert get(f"runs/{other.start('secret').id}/why").status_code == 404
    assert get("fleets/crew/traces/nonsense/why").status_code == 404


def test_a_failed_trace_from_elsewhere_is_traced_to_its_origin(get, crew):
    answer = get(f"fleets/crew/traces/{send_failed_trace(crew.fleet)}/why").json()

    (cause,) = answer["causes"]
    assert (cause["code"], cause["role"], cause["run_id"]) == ("tool_failed", "planner", None)
    assert answer["summary"] == "The failure began in search (<b>quota</b> used up)."


def test_the_command_prints_the_answer_the_steps_and_the_fix(watchlist):
    watchlist.week([], down=(1,))

    lines = why("crew").splitlines()

    assert lines[0].startswith("The briefing is empty: the scan could not reach 1 of 4 sites")
    assert any(line.strip().startswith("Fix: Run it again") for line in lines)


@pytest.mark.parametrize("arguments", [["crow"], ["crew", "--run", "7"], ["crew", "--run", "0" * 32]])
def test_the_command_exits_2_on_bad_usage(watchlist, arguments):
    watchlist.build()

    with pytest.raises(CommandError) as error:
        why(*arguments)

    assert error.value.returncode == 2
