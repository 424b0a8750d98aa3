import json
import re
from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.core import clock
from apps.diagnosis.traces import explain_trace
from apps.engine import claims
from apps.runs.models import Run
from apps.traces import retention
from apps.traces.otlp.receive import ingest
from apps.traces.writer import write_spans
from tests.support.crew import claim_next, drain
from tests.support.outside import api_error, calls, says, tool
from tests.support.watchlist import FINDINGS, run_watchlist
from tests.traces.spans import TRACE, record, sid, summary

INGESTED = f"/fleets/crew/traces/{TRACE}/"


def page_of(run):
    return f"/runs/{run.id}/"


def tone(reader, url):
    return re.search(r'class="notice verdict (\w+)"', reader.html(url))[1]


def shown(reader, url=INGESTED, **query):
    return [int(span_id, 16) for span_id in reader.ids("span", url, **query)]


def selected(reader, url=INGESTED, **query):
    return re.search(r'data-selected="(\w*)"', reader.html(url, **query))[1]


def poll(reader, url, region):
    return reader.client.get(url, headers={"HX-Request": "true", "X-Live-Region": region})


@pytest.fixture
def small_tree(fleet):
    failed = {"status": "error", "error": "No route."}
    spans = [record(1), record(2, 1), record(3, 2, **failed), record(4, 1), record(5, 4), record(6, 1, **failed)]
    spans[4].attributes = {"input.value": '{"task": "Pr\\u00fcfung"}'}
    write_spans(fleet.pk, spans)


def test_one_waterfall_holds_every_role_and_opens_at_the_runs_span(reader, crew, outside):
    scan, writer = run_watchlist(crew, outside)
    everything = {span.span_id for run in Run.objects.all() for span in crew.spans(run)}
    assert set(reader.ids("span", page_of(writer))) == everything
    assert selected(reader, page_of(writer)) == writer.span_id
    assert "is there: no fault was found on the way." in reader.text(page_of(scan))
    assert tone(reader, page_of(scan)) == "good"


def test_a_chain_with_a_lasting_error_is_not_green_and_opens_at_that_call(reader, crew, outside):
    scan, writer = run_watchlist(crew, outside, site_down=True)
    text = reader.text(page_of(writer))
    assert re.search(r"something went wrong: the scan could not reach 1 of 2 sites \(\S+/globex: HTTP 404\)", text)
    assert f"/runs/{scan.id}/retry/" in reader.html(page_of(writer))
    assert f"/runs/{writer.id}/why/" in reader.html(page_of(scan))
    assert "its input may be incomplete" in text
    assert tone(reader, page_of(writer)) == "warn"
    failing = scan.calls.get(fault="source_unreachable")
    assert selected(reader, f"/fleets/crew/traces/{scan.trace_id}/") == failing.span_id


def test_a_failed_run_gives_its_reason_and_leads_to_its_retry(reader, crew, outside):
    crew.apply({"a": outside.role("a", api_error(400, "invalid_request_error", "No such model."))})
    run = crew.run("a")
    assert re.search(r"The a got no usable answer from the model.*No such model", reader.text(page_of(run)))
    assert f"/runs/{run.id}/retry/" in reader.html(page_of(run))
    reader.client.post(f"/runs/{run.id}/retry/")
    assert reader.link(page_of(run), "Retried") == page_of(run.retries.get())


@pytest.mark.parametrize("ending", [says("Done."), says("", "refusal")])
def test_the_page_and_why_agree_on_the_branch_that_is_worst_off(reader, crew, outside, ending):
    refused = calls(tool("fetch_page", url=outside.serve("/closed", "", status=403)))
    roles = {
        "scan": outside.role("scan", calls(tool("handoff_findings", items=[])), says("Done.")),
        "first": outside.role("first", refused, ending, tools=["fetch_page"]),
        "second": outside.role("second"),
    }
    crew.apply(roles, handoffs=[FINDINGS | {"consumer": ["first", "second"]}])
    scan = crew.run("scan")
    why = explain_trace(crew.fleet, scan.trace_id)
    assert why.run.role.name == "first"
    assert why.summary in reader.text(page_of(scan))
    assert tone(reader, page_of(scan)) != "good"


def test_the_verdict_is_masked(reader, crew, outside, settings):
    settings.FLEETDASH_MASK = ("email",)
    crew.apply({"a": outside.role("a", api_error(400, "invalid_request_error", "Ask kim@example.org."))})
    text = reader.text(page_of(crew.run("a")))
    assert re.search(r"no usable answer from the model \([^)]*Ask \[email\]", text)
    assert "kim@example.org" not in text


def test_a_held_hand_off_keeps_the_page_live(reader, crew, outside):
    scan = outside.role("scan", calls(tool("handoff_findings", items=[])), says("Done."))
    crew.apply({"scan": scan, "writer": outside.role("writer")}, handoffs=[FINDINGS | {"approval": True}])
    run = crew.run("scan")
    assert "The hand-off findings is held." in reader.text(page_of(run))
    assert poll(reader, page_of(run), "summary").status_code == 200


def test_a_dead_worker_is_named_and_nothing_spins(reader, crew, fleet):
    run = crew.start("a")
    assert "No worker has picked up the a (none is running)." in reader.text(page_of(run))
    claim_next()
    assert "icon-spinner" in reader.html(page_of(run))
    Run.objects.update(lease_expires_at=clock.now() - timedelta(seconds=1))
    assert "The worker that ran the a has stopped responding." in reader.text(page_of(run))
    assert "icon-spinner" not in reader.html(page_of(run)) + reader.html("/fleets/crew/runs/")
    claims.expire(run)
    assert "No worker has picked up the a" in reader.text(page_of(run))
    drain()
    assert tone(reader, page_of(run)) == "good"
    assert "Workers lost 1" in " ".join(re.sub("<[^>]*>", " ", reader.html(page_of(run))).split())


@pytest.mark.parametrize("region", ["summary", "waterfall"])
def test_polling_stops_when_the_trace_has_ended(reader, crew, fleet, region):
    run = crew.start("a")
    assert poll(reader, page_of(run), region).status_code == 200
    drain()
    assert poll(reader, page_of(run), region).status_code == 286


def test_an_ingested_trace_is_watched_for_a_while_if_its_root_is_missing(reader, fleet):
    recently = clock.now() - timedelta(minutes=1)
    write_spans(fleet.pk, [record(2, 1, started_at=recently, ended_at=recently)])
    assert "Its root span has not arrived" in reader.text(INGESTED)
    assert poll(reader, INGESTED, "waterfall").status_code == 200
    write_spans(fleet.pk, [record(1, started_at=recently, ended_at=recently)])
    assert poll(reader, INGESTED, "waterfall").status_code == 286


def test_an_ingested_failure_opens_where_it_began(reader, fleet):
    write_spans(fleet.pk, [record(n, n - 1, status="error", error=f"Error {n}.") for n in (1, 2, 3)])
    assert "The failure began in span 3 (Error 3)." in reader.text(INGESTED)
    assert selected(reader) == sid(3)


def test_errors_that_an_ingested_trace_went_on_after_are_not_green(reader, small_tree):
    assert "it recovered from 2 errors." in reader.text(INGESTED)
    assert tone(reader, INGESTED) == "warn"


def test_folding_hides_what_is_below_unless_the_link_points_there(reader, small_tree):
    root = f"{INGESTED}spans/{sid(1)}/"
    assert shown(reader, root, fold=sid(2)) == [1, 2, 4, 5, 6]
    assert shown(reader, root, fold="all") == [1, 2, 4, 6]
    assert shown(reader, root, fold=f"all,{sid(2)}") == [1, 2, 3, 4, 6]
    assert shown(reader, f"{INGESTED}spans/{sid(5)}/", fold="all") == [1, 2, 4, 5, 6]


def test_search_and_errors_only_keep_the_way_to_each_match(reader, small_tree):
    assert shown(reader, q="prüfung") == [1, 4, 5]
    assert shown(reader, q="pan 4") == [1, 4]
    assert shown(reader, failed="on") == [1, 2, 3, 6]
    assert "No span matches" in reader.text(INGESTED, q='nothing" OR *%')


def test_search_finds_what_a_model_said_along_the_way(reader, crew, outside):
    aside = {"type": "text", "text": "Thinking of quokkas."}
    crew.apply({"a": outside.role("a", calls(aside, tool("memory_list")), says("Done."), memory={"read": ["n"]})})
    run = crew.run("a")
    assert reader.ids("span", page_of(run), q="quokka") == [run.span_id, crew.spans(run, kind="model")[0].span_id]


def test_next_and_previous_error_go_round(reader, small_tree):
    def move(start, to):
        return int(selected(reader, f"{INGESTED}spans/{sid(start)}/", move=to), 16)

    assert [move(1, "next"), move(3, "next"), move(6, "next"), move(5, "previous")] == [3, 6, 3, 3]


def test_every_span_of_a_long_trace_is_reachable(reader, fleet):
    write_spans(fleet.pk, [record(1), *(record(n, 1) for n in range(2, 1002))])
    assert "1,001 spans" in reader.text(INGESTED)
    assert [n for row in range(0, 1001, 100) for n in shown(reader, row=row)] == list(range(1, 1002))
    assert reader.link(INGESTED, "Later spans") == "?row=100"
    assert 777 in shown(reader, f"{INGESTED}spans/{sid(777)}/")
    assert selected(reader, move="last") == sid(1001)


def test_spans_whose_parents_form_a_circle_are_shown(reader, fleet):
    write_spans(fleet.pk, [record(1, 2, status="error"), record(2, 1, status="error")])
    assert shown(reader) == shown(reader, failed="on") == [1, 2]


@pytest.mark.parametrize("query", [{"row": "-1"}, {"row": "x"}, {"move": "up"}, {"q": "\0"}, {"q": "x" * 999}])
def test_a_bad_view_gets_a_message_and_the_whole_tree(reader, small_tree, query):
    assert "was ignored" in reader.text(INGESTED, **query)
    assert len(shown(reader, **query)) == 6


def test_unknown_spans_and_traces_are_said_to_be_unknown(reader, small_tree):
    assert "This trace has no such span" in reader.text(f"{INGESTED}spans/%00nope/", 404)
    assert "no trace with that id" in reader.text("/fleets/crew/traces/%00/", 404)
    assert len(shown(reader, row=10**30, zoom="nope", fold="nope")) == 6


def test_a_run_outlives_its_trace(reader, crew, fleet):
    run = crew.run("a")
    retention.delete_traces(fleet.pk, [run.trace_id])
    assert "This run's trace has expired." in reader.text(page_of(run))


def test_the_download_can_be_ingested_again(reader, crew, outside):
    scan, _ = run_watchlist(crew, outside, site_down=True)
    response = reader.client.get(f"/fleets/crew/traces/{scan.trace_id}/otlp.json")
    assert response["Content-Disposition"].startswith("attachment")
    assert "resourceSpans" in json.loads(response.content)
    crew.slug = "copy"
    copy = crew.apply({"a": outside.role("a")})
    ingest(copy.pk, response.content, "application/json")
    ours, theirs = summary(scan.fleet_id, scan.trace_id), summary(copy.pk, scan.trace_id)
    assert (theirs.span_count, theirs.error_count) == (ours.span_count, ours.error_count)


def test_an_outsider_sees_no_part_of_it_and_a_viewer_no_buttons(client, crew, fleet):
    run = crew.start("a")
    user = User.objects.create_user("someone@example.com", None)
    client.force_login(user)
    trace = f"/fleets/crew/traces/{run.trace_id}/"
    parts = ("", "pane/", "attributes/", "messages/?before=9", "download/input/")
    urls = [page_of(run), f"{page_of(run)}compare/", "/fleets/crew/runs/", "/fleets/crew/traces/", f"{trace}otlp.json"]
    urls += [f"{trace}spans/{run.span_id}/{part}" for part in parts]
    assert {client.get(url).status_code for url in urls} == {404}

    fleet.roles.filter(name="b").update(owner=user)
    own = crew.start("b")
    assert {client.get(url).status_code for url in urls} == {200}
    assert not any(f"/runs/{run.id}/cancel/" in client.get(url).text for url in urls)
    assert f"/runs/{own.id}/cancel/" in client.get("/fleets/crew/runs/").text
