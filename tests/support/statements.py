from contextlib import contextmanager

from django.db import connection


@contextmanager
def statements():
    """The text of each. `CaptureQueriesContext` has none for those that PostgreSQL prepares."""
    seen = []

    def note(execute, sql, *arguments):
        seen.append(sql)
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        yield seen
