"""Puts stored spans into the search index. That costs more than storing them, so it follows the write."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import connection
from django.db.backends.utils import CursorWrapper

from apps.core.db import write_transaction
from apps.traces import logs
from apps.traces.models import SearchBacklog
from apps.traces.store import sql
from apps.traces.words import INGESTED, OWN, scope, words

MAX_INDEXED_CHARACTERS = 100_000  # of each span
BATCH = 500


def newest_waiting() -> int | None:
    """A number that changes whenever spans join the backlog, or nothing when it is empty."""
    return SearchBacklog.objects.values_list("pk", flat=True).order_by("-pk").first()


def index_backlog(seconds: float = math.inf) -> None:
    """Indexes waiting spans, the newest first, for about that long. With none waiting, it only reads."""
    deadline = time.monotonic() + seconds
    while newest_waiting() and time.monotonic() < deadline:
        _index_batch()


def _index_batch() -> None:
    with write_transaction("search"), connection.cursor() as cursor:
        if connection.vendor != "sqlite":  # one indexer at a time, or old words could replace newer ones
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('traces.search'))")
        taken, pks = [], set()
        for entry, span_pks in SearchBacklog.objects.order_by("-pk").values_list("pk", "span_pks")[:100]:
            taken.append(entry)
            pks.update(json.loads(span_pks))
            if len(pks) >= BATCH:
                break
        rows = [row for some in sql.chunks(sorted(pks)) for row in _words_of(cursor, some)]
        replace = "ON CONFLICT (span_id) DO UPDATE SET words = excluded.words"
        sql.insert(cursor, "traces_spanwords", ("span_id", "words"), rows, replace)
        SearchBacklog.objects.filter(pk__in=taken).delete()


def _words_of(cursor: CursorWrapper, span_pks: Sequence[int]) -> Iterator[tuple[int, str]]:
    cursor.execute(
        "SELECT id, fleet_id, trace_id, traces_span.span_id, run_id, name, role, model, error, body"
        " FROM traces_span JOIN traces_spanpayload ON traces_spanpayload.span_id = id"
        f" WHERE id IN ({sql.marks(len(span_pks))}) ORDER BY id",
        span_pks,
    )
    spans = []
    addresses: defaultdict[int, dict[int, list[str]]] = defaultdict(dict)
    for pk, fleet_id, trace_id, span_id, run_id, *labels, error, body in cursor.fetchall():
        payload = json.loads(body)
        spans.append((pk, fleet_id, trace_id, OWN if run_id else INGESTED, labels, error, payload))
        if not run_id:
            addresses[fleet_id][pk] = logs.addresses_of(trace_id, span_id, labels[0], payload["attributes"])
    logged = {fleet_id: logs.events_of(fleet_id, of_fleet) for fleet_id, of_fleet in addresses.items()}

    for pk, fleet_id, trace_id, kind, labels, error, payload in spans:
        events = payload.get("otlp", {}).get("events", []) + logged.get(fleet_id, {}).get(pk, [])
        content = sorted(_texts([payload["attributes"], [event["attributes"] for event in events]]), key=len)
        text = " ".join([*labels, payload.get("error", error), *content])[:MAX_INDEXED_CHARACTERS]
        yield pk, " ".join([scope(fleet_id, kind), scope(fleet_id, trace_id), *words(text)])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
