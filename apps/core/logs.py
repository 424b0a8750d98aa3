import logging

from apps.core.secrets import mask


class MaskingFormatter(logging.Formatter):
    """Libraries and extensions quote addresses, headers and answers in their messages and tracebacks."""

    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))
