"""From a record to its rows. All text is made safe here, and nowhere else."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.backends.utils import CursorWrapper
from pydantic_core import PydanticSerializationError, to_json

from apps.core.text import clip, storable
from apps.llm.usage import Usage
from apps.privacy import personal_data, secrets
from apps.traces.models import ERROR_LENGTH, LABEL_LENGTH, NAME_LENGTH, USAGE_COLUMNS
from apps.traces.records import Kind, SpanRecord, Status
from apps.traces.store import sql

SPAN_KEY = ("fleet_id", "trace_id", "span_id")
SPAN_VALUES = (
    *("parent_span_id", "run_id", "name", "kind", "status", "started_at", "ended_at", "role", "model", "error"),
    *("cost", "counted", *USAGE_COLUMNS),
)
NO_USAGE = (0,) * len(USAGE_COLUMNS)
_PLAIN = {value: value for value in (*Kind.values, *Status.values)}  # the drivers take `str` quicker than a subclass


def safe(value: Any) -> Any:
    return storable(_redact(value))


def _redact(value: Any) -> Any:
    return personal_data.redact(secrets.mask(value))


def _to_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", fallback=str).decode()


def _storable_json(value: Any) -> str:
    """Nearly every payload is storable as it is, and its JSON shows that far sooner than a walk through it."""
    try:
        text = _to_json(value)
    except PydanticSerializationError:  # from half a character, or very deep nesting
        return json.dumps(storable(value), ensure_ascii=False, default=str)
    return _to_json(storable(value)) if "\\u0000" in text else text


def counts(usage: Usage) -> tuple[int, ...]:
    return usage.fresh_input, usage.cache_read, usage.cache_write_5m, usage.cache_write_1h, usage.output


@dataclass(slots=True)
class Prepared:
    """A record with its text cleaned and its payload encoded: the slow work, done before any lock is taken."""

    record: SpanRecord
    name: str
    role: str
    model: str
    error: str
    body: str
    counts: tuple[int, ...]
    counted: bool

    def row(self, fleet_id: int, time: Callable[[datetime], Any]) -> sql.Row:
        record = self.record
        return (
            fleet_id,
            record.trace_id,
            record.span_id,
            record.parent_span_id,
            record.run_id and record.run_id.hex,
            self.name,
            _PLAIN[record.kind],
            _PLAIN[record.status],
            time(record.started_at),
            record.ended_at and time(record.ended_at),
            self.role,
            self.model,
            self.error,
            record.cost,
            self.counted,
            *self.counts,
        )


def prepare(records: Sequence[SpanRecord]) -> list[Prepared]:
    # One call for the batch, since each call looks the secrets up anew.
    texts = _redact([(each.name, each.role, each.model, each.error, each.attributes, each.otlp) for each in records])
    prepared = []
    for record, (name, role, model, error, attributes, otlp) in zip(records, texts, strict=True):
        if not (name + role + model + error).isprintable():
            name, role, model, error = storable((name, role, model, error))
        payload = {"attributes": attributes}
        if otlp:
            payload["otlp"] = otlp
        if record.links:
            payload["links"] = record.links
        if len(error) > ERROR_LENGTH:
            payload["error"] = error
        usage = counts(record.usage) if record.usage else NO_USAGE
        labels = clip(name, NAME_LENGTH), clip(role, LABEL_LENGTH), clip(model, LABEL_LENGTH), clip(error, ERROR_LENGTH)
        prepared.append(Prepared(record, *labels, _storable_json(payload), usage, any(usage)))
    return prepared


def queue_for_search(cursor: CursorWrapper, span_pks: Sequence[int]) -> None:
    sql.insert(cursor, "traces_searchbacklog", ["span_pks"], [[_to_json(list(pks))] for pks in sql.chunks(span_pks)])


def queue_for_runs(cursor: CursorWrapper, fleet_id: int, trace_ids: Sequence[str]) -> None:
    """For traces that got spans, or content, from elsewhere. Their runs are made after the sender has its answer."""
    rows = [[fleet_id, _to_json(list(ids))] for ids in sql.chunks(trace_ids)]
    sql.insert(cursor, "traces_changedtraces", ["fleet_id", "trace_ids"], rows)
