"""Full-text search over spans' names, errors and content."""

from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, Q
from django.db.models.expressions import RawSQL

from apps.privacy import confidential
from apps.traces.indexing import index_backlog
from apps.traces.models import Span
from apps.traces.words import scope, words

MAX_QUERY_WORDS = 16
CATCH_UP_SECONDS = 2  # a search first indexes what no worker has got to yet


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
    wanted.append(scope(fleet_id, "".join(words(trace_id))[:32]) if trace_id else scope(fleet_id))
    if connection.vendor == "sqlite":
        key = "traces_search.rowid"
        matches = "SELECT rowid FROM traces_search WHERE traces_search MATCH %s AND rowid < %s"
        terms = " ".join(f'"{word}"' for word in wanted)
    else:
        key = "traces_spanwords.span_id"
        matches = (
            "SELECT span_id FROM traces_spanwords"
            " WHERE array_to_tsvector(string_to_array(words, ' ')) @@ %s::tsquery AND span_id < %s"
        )
        terms = " & ".join(f"'{word}'" for word in wanted)
    if of_runs is not None:  # before the limit, or one kind would crowd out the other
        run = f"(SELECT run_id FROM traces_span WHERE id = {key})"
        matches += f" AND {run} IS NOT NULL" if of_runs else f" AND {run} IS NULL"
    parameters: list[Any] = [terms, before or 2**63 - 1]
    if (hidden := hidden_spans(fleet_id)) is not None:
        is_hidden = Span.objects.filter(hidden, pk=RawSQL(key, ())).values("pk")
        sql, values = is_hidden.query.sql_with_params()
        matches += f" AND NOT EXISTS ({sql})"
        parameters += values
    found = (
        "SELECT id, fleet_id, kind, trace_id, span_id, run_id, name FROM traces_span"
        f" WHERE id IN ({matches} ORDER BY 1 DESC LIMIT %s) ORDER BY id DESC"
    )
    return list(Span.objects.raw(found, [*parameters, limit]))


def hidden_spans(fleet_id: int) -> Q | None:
    """Those that the reader may not find, if there can be any. A span that has outlived its run may have been one."""
    runs = confidential.hidden_runs(fleet_id)
    if runs is None:
        return None
    gone = Q(~Exists(runs.model.objects.filter(id=OuterRef("run_id"))), run_id__isnull=False)
    return gone | Q(run_id__in=runs.values("id")) | Q(run_id=None, trace_id__in=runs.values("trace_id"))
