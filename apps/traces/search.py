"""Full-text search over spans' names, errors and content.

Text is split into words here, so both databases match alike, and nothing that a user types is query syntax.
Indexing costs more than storing, so it follows the write: the scheduler works the backlog off, and a search
first takes what is left of it.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from django.db import connection

from apps.core.db import write_transaction
from apps.traces.models import SearchBacklog, Span
from apps.traces.reading import Detail, details_of
from apps.traces.store import sql

MAX_INDEXED_CHARACTERS = 100_000  # of each span
MAX_WORD_LENGTH = 64
MAX_QUERY_WORDS = 16
INDEX_BATCH = 500
CATCH_UP_BEFORE_SEARCH = 2000

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character is a word
_WORD = re.compile(f"[^\\W_{_UNSPACED}]{{1,{MAX_WORD_LENGTH}}}|[{_UNSPACED}]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


def search_spans(
    fleet_id: int, query: str, *, trace_id: str = "", before: int | None = None, limit: int = 50
) -> list[Span]:
    """Spans that hold every word, the last stored first. For the next page, pass the last span's pk as `before`."""
    wanted = list(words(query))[:MAX_QUERY_WORDS]
    if not wanted:
        return []
    index_backlog(CATCH_UP_BEFORE_SEARCH)
    wanted.append(_scope(fleet_id, "".join(words(trace_id))[:32]) if trace_id else _scope(fleet_id))
    if connection.vendor == "sqlite":
        matches = "SELECT rowid FROM traces_search WHERE traces_search MATCH %s AND rowid < %s"
        terms = " ".join(f'"{word}"' for word in wanted)
    else:
        matches = (
            "SELECT span_id FROM traces_spanwords"
            " WHERE array_to_tsvector(string_to_array(words, ' ')) @@ %s::tsquery AND span_id < %s"
        )
        terms = " & ".join(f"'{word}'" for word in wanted)
    with connection.cursor() as cursor:
        cursor.execute(f"{matches} ORDER BY 1 DESC LIMIT %s", [terms, before or 2**63 - 1, limit])
        pks = [pk for (pk,) in cursor.fetchall()]
    return list(Span.objects.filter(pk__in=pks).order_by("-pk"))


def index_backlog(limit: int = 10_000) -> int:
    """Indexes about `limit` waiting spans, the newest first, and says how many. With none waiting, it only reads."""
    done = 0
    while done < limit and SearchBacklog.objects.exists() and (count := _index_some()):
        done += count
    return done


def words(text: str) -> dict[str, None]:
    """Distinct words, in order. Content is often JSON inside a string, so its escapes are read too."""
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", re.sub(r"\\{2,}", r"\\", text))
    return dict.fromkeys(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _index_some() -> int:
    with write_transaction("search"), connection.cursor() as cursor:
        if connection.vendor != "sqlite":  # one indexer at a time, or old words could replace newer ones
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('traces.search'))")
        taken, pks = [], set()
        for entry in SearchBacklog.objects.order_by("-pk")[:100]:
            taken.append(entry.pk)
            pks.update(json.loads(entry.span_pks))
            if len(pks) >= INDEX_BATCH:
                break
        details = details_of(Span.objects.filter(pk__in=pks).order_by("pk"))
        rows = [(detail.span.pk, _words_of(detail)) for detail in details if not detail.expired]
        replace = "ON CONFLICT (span_id) DO UPDATE SET words = excluded.words"
        sql.insert(cursor, "traces_spanwords", ("span_id", "words"), rows, replace)
        SearchBacklog.objects.filter(pk__in=taken).delete()
    return len(pks)


def _words_of(detail: Detail) -> str:
    span = detail.span
    content = sorted(_texts([detail.attributes, [event["attributes"] for event in detail.events]]), key=len)
    text = " ".join([span.name, span.role, span.model, detail.error, *content])[:MAX_INDEXED_CHARACTERS]
    return " ".join([_scope(span.fleet_id), _scope(span.fleet_id, span.trace_id), *words(text)])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _scope(fleet_id: int, trace_id: str = "") -> str:
    """A word that no text yields, so that the index itself narrows a search to a fleet or a trace."""
    return f"_{fleet_id}_{trace_id}"
