"""Log lines, as text or JSON, that say which run they are about."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from apps.privacy.secrets import mask

_subject: ContextVar[dict[str, str]] = ContextVar("subject")


@contextmanager
def about(**labels: object) -> Iterator[None]:
    """Every line that is logged meanwhile carries these labels, whichever library logs it."""
    token = _subject.set({name: str(value) for name, value in labels.items()})
    try:
        yield
    finally:
        _subject.reset(token)


class MaskingFormatter(logging.Formatter):
    """Libraries and extensions quote addresses, headers and answers in their messages and tracebacks."""

    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))

    def formatMessage(self, record: logging.LogRecord) -> str:
        return super().formatMessage(record) + "".join(f" {name}={value}" for name, value in _subject.get({}).items())


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_subject.get({}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(mask(line))
