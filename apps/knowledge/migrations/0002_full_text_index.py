"""The full-text index over passages, which each database builds in its own way and keeps up to date itself."""

from functools import partial

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CREATE = {
    "sqlite": [
        """CREATE VIRTUAL TABLE knowledge_index USING fts5(
            heading_words, content_words, content=knowledge_passage, content_rowid=id, tokenize='porter ascii')""",
        """CREATE TRIGGER knowledge_index_insert AFTER INSERT ON knowledge_passage BEGIN
            INSERT INTO knowledge_index (rowid, heading_words, content_words)
            VALUES (new.id, new.heading_words, new.content_words);
        END""",
        """CREATE TRIGGER knowledge_index_delete AFTER DELETE ON knowledge_passage BEGIN
            INSERT INTO knowledge_index (knowledge_index, rowid, heading_words, content_words)
            VALUES ('delete', old.id, old.heading_words, old.content_words);
        END""",
        "INSERT INTO knowledge_index (knowledge_index) VALUES ('rebuild')",
    ],
    "postgresql": [
        """ALTER TABLE knowledge_passage ADD COLUMN vector tsvector GENERATED ALWAYS AS (
            setweight(to_tsvector('english', heading_words), 'A') || setweight(to_tsvector('english', content_words), 'B')
        ) STORED""",
        "CREATE INDEX knowledge_index ON knowledge_passage USING gin (vector)",
    ],
}
DROP = {
    "sqlite": [
        "DROP TRIGGER knowledge_index_insert",
        "DROP TRIGGER knowledge_index_delete",
        "DROP TABLE knowledge_index",
    ],
    "postgresql": ["ALTER TABLE knowledge_passage DROP COLUMN vector"],
}


def execute(statements: dict[str, list[str]], apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in statements[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0001_initial")]
    operations = [migrations.RunPython(partial(execute, CREATE), partial(execute, DROP))]
