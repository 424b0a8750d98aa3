"""Spans a second until they can be queried. Both servers commit before they answer."""

import json
import random
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import httpx2
import psycopg
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.speed import spans
from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report, stop_group
from tests.support.product import Product, eventually

SPANS = 20_000
ROUNDS = 3
OBSERVED_RUNS = 100
TABLE = """CREATE TABLE span (trace_id text, span_id text, parent_id text, name text, started bigint, ended bigint,
    attributes text, PRIMARY KEY (trace_id, span_id))"""


def measure(bench: Bench) -> None:
    dice = random.Random(1)
    made = [span for _ in range(SPANS // 10) for span in spans.trace(dice)]
    bodies = spans.batches(made)
    for database in (SQLITE, POSTGRES):
        rounds = [
            (*time_fleetdash(bench, database, bodies, made[-1].trace_id.hex()), _bare(bench, database, bodies))
            for _ in range(ROUNDS)
        ]
        ours, searchable, bare = (SPANS / statistics.median(seconds) for seconds in zip(*rounds, strict=True))
        theirs = SPANS / _mlflow(bench, database, bodies)
        report(
            database,
            f"{ours:,.0f}/s; MLflow {theirs:,.0f}/s ({ours / theirs:.1f}x); bare {bare:,.0f}/s ({ours / bare:.2f})",
        )
        report("", f"{searchable:,.0f}/s until every word is in the search index too")
        observed, runs = _observed(bench, database, bodies)
        report("", f"{observed:,.0f}/s for an observed role ({observed / bare:.2f} of bare), and {runs:.0f} runs/s")


def ingest_headers(product: Product, fleet: str) -> dict[str, str]:
    token = product.api("POST", f"/fleets/{fleet}/tokens", {"name": "bench", "access": "ingest"})["token"]
    return {"Authorization": f"Bearer {token}"}


def post(url: str, headers: dict[str, str], bodies: list[bytes]) -> float:
    headers = headers | {"Content-Type": "application/x-protobuf"}
    with httpx2.Client(timeout=300, trust_env=False, headers=headers) as client:
        began = time.perf_counter()
        for body in bodies:
            client.post(f"{url}/v1/traces", content=body).raise_for_status()
        return time.perf_counter() - began


def _warm_up() -> list[bytes]:
    return spans.batches(list(spans.trace(random.Random(0))))


def time_fleetdash(bench: Bench, database: str, bodies: list[bytes], last_trace: str) -> tuple[float, float]:
    """The seconds until the spans are stored, and until they are indexed."""
    product, headers = _warmed_up(bench, database)
    began = time.perf_counter()
    stored = post(product.url, headers, bodies)
    assert product.api("GET", f"/fleets/bench/traces/{last_trace}")["span_count"] == 10
    wait_for_the_index(product)
    indexed = time.perf_counter() - began
    product.close()
    return stored, indexed


def _observed(bench: Bench, database: str, bodies: list[bytes]) -> tuple[float, float]:
    """When each trace becomes a run: the spans that are stored in a second, and the runs that are made in one."""
    product, headers = _warmed_up(bench, database, helper={"observed": True})
    dice = random.Random(2)
    post(product.url, headers, spans.batches([span for _ in range(OBSERVED_RUNS) for span in spans.trace(dice)]))
    began, waiting = time.perf_counter(), ("traces_changedtraces", "observed_pendingtrace")
    eventually(lambda: not any(_count(product, table) for table in waiting), "the runs", 600)
    making = time.perf_counter() - began
    wait_for_the_index(product)
    stored = post(product.url, headers, bodies)
    product.close()
    return SPANS / stored, OBSERVED_RUNS / making


def _warmed_up(bench: Bench, database: str, **roles: object) -> tuple[Product, dict[str, str]]:
    product = bench.fleetdash(database)
    product.serve()
    product.apply("bench", {"a": bench.outside.role("a"), **roles})
    product.finished(product.start("bench", "a"))
    headers = ingest_headers(product, "bench")
    post(product.url, headers, _warm_up())
    wait_for_the_index(product)
    return product, headers


def wait_for_the_index(product: Product) -> None:
    eventually(lambda: not _count(product, "traces_searchbacklog"), "the search index", 600)


def _count(product: Product, table: str) -> int:
    url = product.environment["DATABASE_URL"]
    connection: Any = psycopg.connect(url, autocommit=True) if url else sqlite3.connect(product.home / "db.sqlite3")
    with closing(connection):
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def _mlflow(bench: Bench, database: str, bodies: list[bytes]) -> float:
    store = (
        bench.postgres.create_database().replace("postgres:", "postgresql+psycopg2:") if database == POSTGRES else ""
    )
    process, url = bench.mlflow(bench.folder(), store)
    post(url, {"x-mlflow-experiment-id": "0"}, _warm_up())
    seconds = post(url, {"x-mlflow-experiment-id": "0"}, bodies)
    stop_group(process)
    return seconds


def _bare(bench: Bench, database: str, bodies: list[bytes]) -> float:
    """No HTTP, no checks and no totals: decode, insert into one table, and commit each batch."""
    connection: Any
    if database == SQLITE:
        connection, marks = sqlite3.connect(bench.folder() / "bare.sqlite3"), "?"
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    else:
        connection, marks = psycopg.connect(bench.postgres.create_database()), "%s"
    with closing(connection):
        connection.execute(TABLE)
        began = time.perf_counter()
        for body in bodies:
            connection.cursor().executemany(f"INSERT INTO span VALUES ({', '.join([marks] * 7)})", list(_rows(body)))
            connection.commit()
        return time.perf_counter() - began


def _rows(body: bytes) -> Iterator[tuple[Any, ...]]:
    for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
        attributes = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}
        ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
        yield *ids, span.name, span.start_time_unix_nano, span.end_time_unix_nano, json.dumps(attributes)
