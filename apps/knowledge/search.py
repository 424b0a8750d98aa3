"""Ranking passages with the database's own full-text search.

A match in a heading counts more. Unlike SQLite's BM25, PostgreSQL's `ts_rank` gives a rare word no more weight than a
common one, so the same passages may come in another order.
"""

from dataclasses import dataclass
from typing import Any

from django.db import connection

from apps.fleets.models import Fleet
from apps.knowledge.models import Collection
from apps.knowledge.words import Term, readings
from apps.privacy import confidential

# Both give the mean over the terms, so that the readings of a query can be compared.
_SQLITE = """
    SELECT p.id, p.heading, p.content, p.page, d.name, d.collection_id,
        -bm25(knowledge_index, 2.5, 1.0) / {terms} AS score
    FROM knowledge_index
    JOIN knowledge_passage p ON p.id = knowledge_index.rowid
    JOIN knowledge_document d ON d.id = p.document_id
    WHERE knowledge_index MATCH %s AND d.collection_id IN ({collections})
    ORDER BY score DESC, p.id LIMIT %s
"""
_POSTGRESQL = """
    SELECT p.id, p.heading, p.content, p.page, d.name, d.collection_id, ts_rank(p.vector, query) AS score
    FROM knowledge_passage p
    JOIN knowledge_document d ON d.id = p.document_id
    CROSS JOIN to_tsquery('simple', %s) query
    WHERE p.vector @@ query AND d.collection_id IN ({collections})
    ORDER BY score DESC, p.id LIMIT %s
"""


@dataclass(frozen=True)
class Hit:
    content: str  # the passage, under its heading
    source: str  # "collection/document"
    document: str
    page: int | None  # only a PDF has pages
    score: float  # higher is better; comparable only within one search


def search(fleet: Fleet, collections: list[str], query: str, limit: int = 5) -> list[Hit]:
    """The passages that best match any of the query's words."""
    found = Collection.objects.filter(fleet=fleet, name__in=collections)
    names = {collection.pk: collection.name for collection in found if not confidential.hides(collection)}
    if not names or limit < 1:
        return []
    rows = [row for terms in readings(query) for row in _best_rows(terms, list(names), limit)]
    hits: dict[int, Hit] = {}
    for pk, heading, content, page, document, collection, score in sorted(rows, key=lambda row: (-row[-1], row[0])):
        source = f"{names[collection]}/{document}"
        hits.setdefault(pk, Hit(f"{heading}\n{content}".strip(), source, document, page, score))
    return list(hits.values())[:limit]


def _best_rows(terms: list[Term], collections: list[int], limit: int) -> list[tuple[Any, ...]]:
    # Terms hold only letters and digits, so quoting them leaves nothing that could be read as syntax.
    if connection.vendor == "sqlite":
        sql = _SQLITE
        any_term = " OR ".join(f'"{term.text}"*' if term.is_prefix else f'"{term.text}"' for term in terms)
    else:
        sql = _POSTGRESQL
        any_term = " | ".join(f"'{term.text}':*" if term.is_prefix else f"'{term.text}'" for term in terms)
    sql = sql.format(collections=", ".join(["%s"] * len(collections)), terms=len(terms))
    with connection.cursor() as cursor:
        cursor.execute(sql, [any_term, *collections, limit])
        return list(cursor.fetchall())
