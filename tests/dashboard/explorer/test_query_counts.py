"""Each page makes the same number of queries with few rows and with many."""

from apps.traces.writer import write_spans
from tests.support.outside import calls, says, tool
from tests.support.watchlist import run_watchlist
from tests.traces.spans import TRACE, agent, record


def test_the_runs_list(reader, crew, outside):
    counts = []
    for chains in (1, 4):
        for _ in range(chains):
            run_watchlist(crew, outside, site_down=True)
        counts.append([reader.queries(f"/fleets/crew/runs/{query}") for query in ("", "?q=acme")])
    assert counts == [[12, 15]] * 2


def test_the_ingested_traces(reader, fleet):
    counts = []
    for size in (2, 80):
        write_spans(fleet.pk, [agent(1, f"role {n}", trace_id=f"{n + 1:032x}") for n in range(size)])
        counts.append(reader.queries("/fleets/crew/traces/"))
    assert counts == [7] * 2


def test_an_ingested_trace(reader, fleet):
    counts = []
    for size in (5, 500):
        write_spans(fleet.pk, [record(n, n // 2, status="error" if n % 2 else "ok") for n in range(1, size)])
        counts.append(reader.queries(f"/fleets/crew/traces/{TRACE}/"))
    assert counts == [15] * 2


def test_a_run_its_panes_and_its_comparison(reader, crew, outside):
    counts = []
    for size in (1, 6):
        writes = [tool("memory_write", key=f"n/{n}", value=n) for n in range(size)]
        tasks = [tool("delegate", role="b", task=f"Task {n}") for n in range(size)]
        a = outside.role("a", calls(*writes, *tasks), says("Done."), delegates=["b"], memory={"write": ["n"]})
        crew.apply({"a": a, "b": outside.role("b")}, limits={"max_parallel_runs": 9, "max_parallel_runs_per_role": 9})
        crew.run("a")
        run = crew.run("a")
        spans = crew.spans(run, kind="model")[-1], crew.spans(run, name="execute_tool memory_write")[0]
        panes = [f"/fleets/crew/traces/{run.trace_id}/spans/{span.span_id}/pane/" for span in spans]
        counts.append([reader.queries(url) for url in (f"/runs/{run.id}/", *panes, f"/runs/{run.id}/compare/")])
    assert counts == [[24, 11, 17, 14]] * 2
