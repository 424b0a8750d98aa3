"""Counts the values of a large body before it is parsed, since two bytes of it can become a hundred in memory."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from apps.core.errors import TooLarge

MAX_JSON_MARKS = 5_000_000  # commas and opening brackets, outside its texts
MAX_PROTOBUF_FIELDS = 1_000_000  # of one span, or of all that lies around the spans

_TEXT_OR_MARK = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([,\[{])', re.DOTALL)
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def check_json(text: str) -> None:
    if sum(map(text.count, ",[{")) > MAX_JSON_MARKS:
        _check((found for found in _TEXT_OR_MARK.finditer(text) if found[1]), MAX_JSON_MARKS)


def check_protobuf(data: bytes, message_type: Any) -> None:
    if len(data) > 2 * MAX_PROTOBUF_FIELDS:  # no field is shorter than two bytes
        _check(_fields(data, message_type.DESCRIPTOR), MAX_PROTOBUF_FIELDS)


def _check(values: Iterator[object], limit: int) -> None:
    if next(islice(values, limit, None), None) is not None:
        raise TooLarge("The request holds too many values. Send smaller batches, or fewer events and attributes.")


def _fields(data: bytes, descriptor: Any) -> Iterator[int]:
    """Each field's tag, at any depth. What is corrupt is left for the parser to refuse."""
    pending = [(0, len(data), descriptor)]
    while pending:
        at, end, descriptor = pending.pop()
        while at < end:
            tag, at = _varint(data, at)
            yield tag
            number, wire_type = divmod(tag, 8)
            if wire_type == _WITH_LENGTH:
                length, at = _varint(data, at)
                field = descriptor.fields_by_number.get(number) if number < 2**29 else None
                if length and field and field.message_type:
                    pending.append((at, min(at + length, end), field.message_type))
                at += length
            elif wire_type == _VARINT:
                _, at = _varint(data, at)
            else:
                at += _FIXED_BYTES.get(wire_type, 0)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where the next thing begins."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return 0, len(data)
