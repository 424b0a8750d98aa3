"""Indexes the stored passages again, by stems that no longer come from the database."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from apps.knowledge.words import indexed, words

before = import_module("apps.knowledge.migrations.0002_full_text_index")

CREATE = {
    "sqlite": [statement.replace("'porter ascii'", "'ascii'") for statement in before.CREATE["sqlite"]],
    "postgresql": [statement.replace("'english'", "'simple'") for statement in before.CREATE["postgresql"]],
}


def unstemmed(heading: str, content: str) -> tuple[str, str]:
    return " ".join(words(heading)), " ".join(words(content))


def index_again(
    terms: Callable[[str, str], tuple[str, str]],
    create: dict[str, list[str]],
    apps: Apps,
    schema_editor: BaseDatabaseSchemaEditor,
) -> None:
    before.execute(before.DROP, apps, schema_editor)
    passages = apps.get_model("knowledge", "Passage").objects.order_by("id").values_list("id", "heading", "content")
    last = 0
    with schema_editor.connection.cursor() as cursor:
        while batch := list(passages.filter(id__gt=last)[:500]):
            cursor.executemany(
                "UPDATE knowledge_passage SET heading_words = %s, content_words = %s WHERE id = %s",
                [(*terms(heading, content), pk) for pk, heading, content in batch],
            )
            last = batch[-1][0]
    before.execute(create, apps, schema_editor)


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0002_full_text_index")]
    operations = [
        migrations.RunPython(partial(index_again, indexed, CREATE), partial(index_again, unstemmed, before.CREATE))
    ]
