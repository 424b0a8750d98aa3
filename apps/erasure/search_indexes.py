"""The copies that the database makes by itself: the words in its search indexes, and what its files still hold."""

import time
from collections.abc import Iterator
from urllib.parse import quote

from django.db import connection

from apps.background.batches import PAUSE_SECONDS, in_short_transactions
from apps.core.db import write_transaction
from apps.erasure.needle import Needle
from apps.fleets.models import Fleet
from apps.traces.models import Span, SpanWords
from apps.traces.store.rows import queue_for_search
from apps.traces.store.sql import chunks
from apps.traces.words import words

_FTS_TABLES = ("traces_search", "knowledge_index")
PAGES_IN_A_MERGE = 100


def index_again(span_pk: int) -> None:
    SpanWords.objects.filter(pk=span_pk).delete()
    with connection.cursor() as cursor:
        queue_for_search(cursor, [span_pk])


def forget_logged_words(fleet: Fleet, needle: Needle) -> Iterator[None]:
    """A log record's words are indexed with its span's, and it does not always say which span that is."""
    spellings = [words(needle.text), words(quote(needle.text))]
    for pks in chunks(list(Span.objects.filter(fleet=fleet, run_id=None).values_list("pk", flat=True))):
        indexed = SpanWords.objects.filter(pk__in=pks).values_list("pk", "words")
        stale = [pk for pk, has in indexed if any(all(word in has for word in wanted) for wanted in spellings)]
        in_short_transactions(stale, index_again)
        yield


def compact() -> Iterator[None]:
    """SQLite only notes that a word was deleted, and keeps it until the parts of its index are merged."""
    for table in _FTS_TABLES if connection.vendor == "sqlite" else ():
        pages = -PAGES_IN_A_MERGE  # a negative number begins a merge of all parts, and a positive one goes on with it
        while _merge(table, pages):
            pages = PAGES_IN_A_MERGE
            time.sleep(PAUSE_SECONDS)
            yield


def _merge(table: str, pages: int) -> bool:
    """Whether there was anything to do."""
    with write_transaction(), connection.cursor() as cursor:
        before = connection.connection.total_changes
        cursor.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', %s)", [pages])
        return connection.connection.total_changes - before > 1
