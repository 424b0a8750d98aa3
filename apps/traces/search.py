"""Full-text search over spans' names, errors and content."""

from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, Q
from django.db.models.expressions import RawSQL

from apps.privacy import confidential
from apps.traces.indexing import index_backlog
from apps.traces.models import Span
from apps.traces.store.sql import Statement
from apps.traces.words import EITHER, INGESTED, OWN, scope, words

MAX_QUERY_WORDS = 16
CATCH_UP_SECONDS = 2  # a search first indexes what no worker has got to yet
LATEST_SPANS = 10_000

_KINDS = {True: [OWN, EITHER], False: [INGESTED, EITHER], None: [OWN, INGESTED, EITHER]}
_LAST_PK = 2**63 - 1

_IN_FTS = "SELECT rowid AS pk FROM traces_search WHERE traces_search MATCH %s"
_HOLDING = "SELECT span_id AS pk FROM traces_spanwords WHERE array_to_tsvector(string_to_array(words, ' ')) @@"
_AMONG_THE_LATEST = (
    f"{_HOLDING} %s::tsquery AND span_id > (SELECT max(span_id) FROM traces_spanwords WHERE span_id < %s) - %s"
)
# The planner cannot judge terms that come from a subquery, and OFFSET hides the limit from it.
_IN_GIN = f"{_HOLDING} (SELECT %s::tsquery) ORDER BY pk DESC OFFSET 0"


def search_spans(
    fleet_id: int,
    query: str,
    *,
    trace_id: str = "",
    of_runs: bool | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[Span]:
    """Spans that hold every word, the last stored first. For the next page, pass the last span's pk as `before`.

    `of_runs` keeps only the spans of our runs, or only the others. Only their ids and names are loaded.
    """
    wanted = list(words(query))[:MAX_QUERY_WORDS]
    if not wanted:
        return []
    with confidential.unrestricted():
        index_backlog(CATCH_UP_SECONDS)
    parts = ["".join(words(trace_id))[:32]] if trace_id else _KINDS[of_runs]
    scopes = [scope(fleet_id, part) for part in parts]
    conditions = _conditions(fleet_id, of_runs, before)
    if connection.vendor == "sqlite":
        terms = " AND ".join([*(f'"{word}"' for word in wanted), f"({' OR '.join(scopes)})"])
        return _newest(_IN_FTS, [terms], conditions, limit)
    # PostgreSQL walks the spans for words that it takes for common, even if they never occur together.
    # So it may choose only among the latest, and must use the index for the rest.
    terms = " & ".join([*(f"'{word}'" for word in wanted), f"({' | '.join(scopes)})"])
    found = _newest(_AMONG_THE_LATEST, [terms, before or _LAST_PK, LATEST_SPANS], conditions, limit)
    return found if len(found) == limit else _newest(_IN_GIN, [terms], conditions, limit)


def _conditions(fleet_id: int, of_runs: bool | None, before: int | None) -> Statement:
    """What else a match must meet. They apply before the limit, or one kind of span would crowd out the other."""
    sql, parameters = ("matches.pk < %s", [before]) if before else ("true", [])
    if of_runs is not None:
        sql += f" AND (SELECT run_id IS {'NOT NULL' if of_runs else 'NULL'} FROM traces_span WHERE id = matches.pk)"
    if (hidden := hidden_spans(fleet_id)) is not None:
        same_span = Span.objects.filter(hidden, pk=RawSQL("matches.pk", ())).values("pk")
        is_hidden, values = same_span.query.sql_with_params()
        sql += f" AND NOT EXISTS ({is_hidden})"
        parameters += values
    return sql, parameters


def _newest(matches: str, parameters: list[Any], conditions: Statement, limit: int) -> list[Span]:
    where, values = conditions
    pks = f"SELECT pk FROM ({matches}) AS matches WHERE {where} ORDER BY pk DESC LIMIT %s"
    spans = f"SELECT id, fleet_id, kind, trace_id, span_id, run_id, name FROM traces_span WHERE id IN ({pks})"
    return list(Span.objects.raw(f"{spans} ORDER BY id DESC", [*parameters, *values, limit]))


def hidden_spans(fleet_id: int) -> Q | None:
    """Those that the reader may not find, if there can be any. A span that has outlived its run may have been one."""
    runs = confidential.hidden_runs(fleet_id)
    if runs is None:
        return None
    gone = Q(~Exists(runs.model.objects.filter(id=OuterRef("run_id"))), run_id__isnull=False)
    return gone | Q(run_id__in=runs.values("id")) | Q(run_id=None, trace_id__in=runs.values("trace_id"))
