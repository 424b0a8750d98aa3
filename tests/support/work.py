from itertools import count

from django.db import connection


def sqlite_instructions(action, *arguments):
    """The work of the action's queries, which no clock or busy machine disturbs.

    Each one is counted. In larger steps, a cached statement would carry its remainder over from its last use.
    """
    counted = count()
    connection.connection.set_progress_handler(lambda: next(counted) and 0, 1)
    try:
        action(*arguments)
    finally:
        connection.connection.set_progress_handler(None, 0)
    return next(counted)
