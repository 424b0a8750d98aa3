"""The backup file: lines of JSON in gzip, whose checksum covers them all.

A header comes first. Each table is an object that names its columns, and then an array for each row. END closes it.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import IO, Any
from uuid import UUID

from django.db.models import DurationField, Field
from pydantic import TypeAdapter

from apps.core.errors import Invalid

BEGINNING = b'{"fleetdash_backup":1}\n'
END = b'{"end":true}\n'
MICROSECOND = timedelta(microseconds=1)

Row = list[Any]


@dataclass(frozen=True)
class Header:
    version: str
    made_at: str
    migrations: list[tuple[str, str]]
    secret_key: str
    simulated: bool  # its runs were the demo's, and stay labelled so


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]


def write(file: IO[bytes], header: Header, tables: Iterable[tuple[Table, Iterable[tuple[Any, ...]]]]) -> int:
    """Returns the number of rows."""
    count = 0
    with gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=3) as packed:
        packed.write(BEGINNING + _line(asdict(header)))
        for table, rows in tables:
            packed.write(_line(asdict(table)))
            for row in rows:
                packed.write(_line(row))
                count += 1
        packed.write(END)
    return count


def verify(file: IO[bytes]) -> Header:
    """Reads the file to its end."""
    entries = read(file)
    header = next(entries)
    assert isinstance(header, Header)
    for _ in entries:
        pass
    return header


def read(file: IO[bytes]) -> Iterator[Header | Table | Row]:
    file.seek(0)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            if packed.read(len(BEGINNING)) != BEGINNING:
                raise ValueError("it does not begin as one")
            yield TypeAdapter(Header).validate_python(json.loads(packed.readline()))
            while (line := packed.readline()) != END:
                entry = json.loads(line)
                yield entry if isinstance(entry, list) else Table(**entry)
            if packed.read(1):  # reaching the end is also what checks the checksum
                raise ValueError("more follows its end")
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise Invalid(f"The file is damaged, cut short, or no fleetdash backup ({cause}).") from error


def as_python(field: "Field[Any, Any]", value: Any) -> Any:
    """The opposite of `_as_json`."""
    if value is None:
        return None
    return value * MICROSECOND if isinstance(field, DurationField) else field.to_python(value)


def _as_json(value: Any) -> Any:
    # Django's own encoder would drop the microseconds, by which runs and spans are ordered.
    if isinstance(value, timedelta):
        return value // MICROSECOND
    if isinstance(value, date | Decimal | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_json).encode


def _line(value: Any) -> bytes:
    return f"{_encode(value)}\n".encode()
