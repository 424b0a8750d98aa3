"""Written by hand. PostgreSQL would try to compress each payload over 2 KB, which takes longer than storing it."""

from typing import Any

from django.db import migrations


def on_postgresql(statement: str) -> Any:
    def run(apps: Any, editor: Any) -> None:
        if editor.connection.vendor == "postgresql":
            editor.execute(statement)

    return run


class Migration(migrations.Migration):
    dependencies = [("traces", "0003_pending_export")]
    operations = [
        migrations.RunPython(
            on_postgresql("ALTER TABLE traces_spanpayload SET (toast_tuple_target = 8160)"),
            on_postgresql("ALTER TABLE traces_spanpayload RESET (toast_tuple_target)"),
        )
    ]
