"""What did the most harm comes first, and what did none is no cause."""

import pytest

from apps.dashboard import statuses
from tests.diagnosis.suppliers import briefing, first
from tests.diagnosis.watchlist import found
from tests.support.outside import calls, says, tool

PROBE = calls(tool("memory_read", key="supply/cache"))


def test_a_guess_a_probe_a_refused_note_and_a_made_up_tool_colour_nothing(suppliers, crew):
    untidy = calls(tool("memory_write", key="scratch/plan", value=1), tool("think_aloud"))
    suppliers.with_baselines()

    diagnosis = suppliers.week(PROBE, untidy, suppliers.guess, suppliers.watch, hands=suppliers.news("alpen"))

    assert diagnosis.summary == (
        "The briefing is there: no fault was found on the way. "
        "Checked: 3 of 3 sources read, 1 of 1 finding used, 1 of 1 figure traced."
    )
    codes = ["source_unreachable", "memory_never_written", "memory_denied", "tool_failed"]
    assert [cause.code for cause in diagnosis.incidental] == codes
    assert [statuses.of_run(crew.runs(role)[-1]).tone for role in ("scan", "writer")] == ["good", "good"]


@pytest.mark.parametrize("given_in", ["prompt", "a page", "a reply, as a path"])
def test_a_missing_page_whose_address_was_given_is_a_cause(suppliers, outside, given_in):
    url = f"{outside.url}/alpen/press"
    suppliers.build(scan={"prompt": f"You play scan. See {url}."} if given_in == "prompt" else {})
    suppliers.post("alpen", f"More at {url}" if given_in == "a page" else "")
    outside.serve("/orders", {"more": "/alpen/press" if given_in.endswith("path") else None})

    diagnosis = suppliers.week(suppliers.watch, calls(tool("orders")), suppliers.guess, hands=[])

    assert (found(diagnosis), diagnosis.incidental) == ([("source_unreachable", "scan")], [])


def test_a_guess_that_was_all_that_the_run_tried_is_a_cause(suppliers):
    diagnosis = suppliers.build(scan={"sources": []}).week(suppliers.guess, hands=[])

    assert first(diagnosis) == ("scan", "source_unreachable")


def test_a_key_that_an_upstream_prompt_names_is_laid_at_that_role(suppliers):
    suppliers.with_baselines(scan={"prompt": "You play scan. Store it under supply/{week}."})
    reader = [calls(tool("memory_read", key="supply/{week}")), says("-")]

    diagnosis = suppliers.week(suppliers.watch, hands=suppliers.news("alpen"), writer=reader)

    assert found(diagnosis) == [("memory_never_written", "scan")]


def test_a_refused_write_matters_once_its_entry_is_missed_under_the_right_namespace(suppliers):
    write = calls(tool("memory_write", key="lieferanten/neu", value=1))
    reader = [calls(tool("memory_read", key="supply/neu")), says("-")]

    diagnosis = suppliers.with_baselines().week(suppliers.watch, write, hands=suppliers.news("alpen"), writer=reader)

    assert found(diagnosis) == [("memory_denied", "scan"), ("memory_never_written", "writer")]


def test_a_site_that_is_down_explains_a_missing_handoff_only_if_nothing_else_was_found(suppliers):
    suppliers.with_baselines().post("cuxland", "", status=503)
    assert first(suppliers.week(suppliers.watch, says("Nothing."))) == ("scan", "source_unreachable")

    suppliers.news("alpen")
    diagnosis = suppliers.week(suppliers.watch, says("Alpen has a new price."))

    assert found(diagnosis) == [("handoff_missing", "scan"), ("source_unreachable", "scan")]


def test_a_blank_answer_ranks_before_a_site_that_was_down(suppliers):
    suppliers.with_baselines().post("cuxland", "", status=503)

    diagnosis = suppliers.week(suppliers.watch, hands=suppliers.news("alpen", "borkum"), writer=[says("")])

    assert found(diagnosis) == [("non_answer", "writer"), ("source_unreachable", "scan")]
    assert not diagnosis.causes[0].suspect


def test_a_writer_that_was_handed_only_bad_news_is_not_blamed_for_its_excuse(suppliers):
    suppliers.with_baselines()
    for name in suppliers.sites:
        suppliers.post(name, "", status=503)
    note = [{"supplier": "Nobody", "summary": "Every site was down."}]

    diagnosis = suppliers.week(
        suppliers.watch, hands=note, writer=[says("I have nothing to write about, I am afraid.")]
    )

    assert (diagnosis.state, found(diagnosis)) == ("empty", [("source_unreachable", "scan")])


def test_a_tool_that_keeps_failing_explains_the_loop(suppliers, outside):
    suppliers.build(scan={"sources": []})
    outside.serve("/orders", "", status=500)

    assert found(suppliers.week(calls(tool("orders")))) == [("tool_failed", "scan"), ("loop_detected", "scan")]


def test_an_eval_that_is_not_required_is_mentioned_and_no_cause(suppliers):
    suppliers.with_baselines(writer={"evals": [{"name": "short", "check": "size(output) < 10"}]})
    findings = suppliers.news("alpen")

    diagnosis = suppliers.week(suppliers.watch, hands=findings, writer=[briefing(findings)])

    assert diagnosis.verdict == "healthy"
    assert diagnosis.summary.endswith("The writer failed the eval “short”.")
