"""The tables as some set of migrations leaves them, which need not be as this release's models describe them."""

from collections.abc import Collection

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from apps.core.errors import Refused

Key = tuple[str, str]


def applied() -> set[Key]:
    return set(MigrationLoader(connection).applied_migrations)


def require_known(migrations: Collection[Key], whose: str) -> None:
    if unknown := sorted(set(migrations) - MigrationLoader(None).disk_migrations.keys()):
        raise Refused(f"{whose} has the migration {'.'.join(unknown[0])}, which this release lacks. Use a later one.")


def models_after(migrations: Collection[Key]) -> dict[str, type[Model]]:
    """By the names of their tables, the tables of many-to-many fields included."""
    graph = MigrationLoader(None).graph
    nodes = [key for key in sorted(migrations) if key in graph.nodes]
    models = graph.make_state(nodes, real_apps=set()).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.managed and not model._meta.proxy}


def migrate_to(migrations: Collection[Key] | None) -> None:
    """Backwards or forwards, until exactly these are applied. None stands for all."""
    for backwards in (True, False):
        executor = MigrationExecutor(connection)
        plan = []
        for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True):
            key = (migration.app_label, migration.name)
            is_applied, is_wanted = key in executor.loader.applied_migrations, migrations is None or key in migrations
            if is_applied == backwards != is_wanted:
                plan.append((migration, backwards))
        if plan:
            executor.migrate([], plan=plan[::-1] if backwards else plan)
