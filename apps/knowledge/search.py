"""Ranking passages with the database's own full-text search."""

from dataclasses import dataclass

from django.db import connection

from apps.fleets.models import Fleet
from apps.knowledge.models import Collection
from apps.knowledge.words import query_words

_SQLITE = """
    SELECT p.heading, p.content, p.page, d.name, d.collection_id, -bm25(knowledge_index, 2.5, 1.0) AS score
    FROM knowledge_index
    JOIN knowledge_passage p ON p.id = knowledge_index.rowid
    JOIN knowledge_document d ON d.id = p.document_id
    WHERE knowledge_index MATCH %s AND d.collection_id IN ({collections})
    ORDER BY score DESC, p.id LIMIT %s
"""
_POSTGRESQL = """
    SELECT p.heading, p.content, p.page, d.name, d.collection_id, ts_rank(p.vector, query) AS score
    FROM knowledge_passage p
    JOIN knowledge_document d ON d.id = p.document_id
    CROSS JOIN to_tsquery('english', %s) query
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
    names = dict(Collection.objects.filter(fleet=fleet, name__in=collections).values_list("id", "name"))
    terms = query_words(query)
    if not names or not terms or limit < 1:
        return []
    # Terms hold only letters and digits, so quoting them leaves nothing that could be read as syntax.
    if connection.vendor == "sqlite":
        sql, any_term = _SQLITE, " OR ".join(f'"{term}"' for term in terms)
    else:
        sql, any_term = _POSTGRESQL, " | ".join(f"'{term}'" for term in terms)
    with connection.cursor() as cursor:
        cursor.execute(sql.format(collections=", ".join(["%s"] * len(names))), [any_term, *names, limit])
        return [
            Hit(f"{heading}\n{content}".strip(), f"{names[collection]}/{document}", document, page, score)
            for heading, content, page, document, collection, score in cursor.fetchall()
        ]
