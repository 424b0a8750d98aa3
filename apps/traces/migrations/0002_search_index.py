"""Written by hand: each database's own full-text index over `SpanWords`."""

from typing import Any

from django.db import migrations

ADD = "INSERT INTO traces_search (rowid, words) VALUES (new.span_id, new.words);"
REMOVE = "INSERT INTO traces_search (traces_search, rowid, words) VALUES ('delete', old.span_id, old.words);"

CREATE = {
    "sqlite": [
        "CREATE VIRTUAL TABLE traces_search USING fts5(words, content='traces_spanwords', content_rowid='span_id',"
        " detail=none, columnsize=0, tokenize=\"ascii tokenchars '_'\")",
        f"CREATE TRIGGER traces_search_insert AFTER INSERT ON traces_spanwords BEGIN {ADD} END",
        f"CREATE TRIGGER traces_search_update AFTER UPDATE ON traces_spanwords BEGIN {REMOVE} {ADD} END",
        f"CREATE TRIGGER traces_search_delete AFTER DELETE ON traces_spanwords BEGIN {REMOVE} END",
    ],
    "postgresql": [
        "CREATE INDEX traces_search ON traces_spanwords USING gin (array_to_tsvector(string_to_array(words, ' ')))"
    ],
}
DROP = {
    "sqlite": [
        *(f"DROP TRIGGER traces_search_{event}" for event in ("insert", "update", "delete")),
        "DROP TABLE traces_search",
    ],
    "postgresql": ["DROP INDEX traces_search"],
}


def create(apps: Any, editor: Any) -> None:
    for statement in CREATE[editor.connection.vendor]:
        editor.execute(statement)


def drop(apps: Any, editor: Any) -> None:
    for statement in DROP[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("traces", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
