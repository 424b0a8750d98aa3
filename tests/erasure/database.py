"""Looks through every table that the database has, whatever the models and the erasure believe."""

import html
import re
import unicodedata
from urllib.parse import unquote_plus

from django.db import connection


def dump():
    with connection.cursor() as cursor:
        tables = {}
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in cursor.description]
            tables[table] = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
        return tables


def decoded(value):
    text = bytes(value).decode(errors="replace") if isinstance(value, bytes | memoryview) else str(value)
    text = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    return unicodedata.normalize("NFC", html.unescape(unquote_plus(text))).casefold()


def columns_holding(*words):
    return {
        f"{table}.{column}"
        for table, rows in dump().items()
        for row in rows
        for column, value in row.items()
        if any(word.casefold() in decoded(value) for word in words)
    }
