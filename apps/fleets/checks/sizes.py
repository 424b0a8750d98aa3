"""Limits that keep the other rules quick. Some of those hold each entry against all others, and CEL parses slowly."""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks.select import texts
from apps.fleets.checks.values import EXPRESSIONS
from apps.fleets.problems import Problem

MAX_ENTRIES = 1000
MAX_EXPRESSION_CHARACTERS = 50_000


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    for key in ("roles", "handoffs", "outcomes", "tools", "hooks"):
        if isinstance(entries := data.get(key), dict | list) and len(entries) > MAX_ENTRIES:
            yield Problem((key,), f"has {len(entries):,} entries; a fleet may have {MAX_ENTRIES:,}.")
    total = 0
    for source, path in {source: path for path, source in texts(data, *EXPRESSIONS)}.items():
        total += len(source)
        if total > MAX_EXPRESSION_CHARACTERS:
            yield Problem(path, f"takes the fleet's expressions past {MAX_EXPRESSION_CHARACTERS:,} characters in all.")
            return
