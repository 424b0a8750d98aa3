"""Answers a question from shared memory: the newest findings that fit it and, for one competitor, the raw diff."""

import re
from typing import Any

from apps.demo.model.scan import changed_lines
from apps.demo.model.turn import Answer, Call, Result, Turn

WEEKS_SEARCHED = 4


def answer(turn: Turn) -> Answer:
    listings, reads = turn.results("memory_list"), turn.results("memory_read")
    if not listings:
        return Answer(calls=[Call("memory_list", {})])
    keys: list[str] = listings[0].json.get("keys", [])
    weeks = sorted((key for key in keys if "/findings/" in key), reverse=True)[:WEEKS_SEARCHED]
    if not weeks:
        return Answer("Shared memory holds no findings yet.")
    if not reads:
        return Answer(calls=[Call("memory_read", {"key": key}) for key in weeks])

    found = [(_week(read), finding) for read in reads for finding in read.json.get("findings", [])]
    for message in reversed(turn.said):  # "and what exactly?" is about whoever was named last
        if named := [(week, finding) for week, finding in found if _names(message, finding)]:
            return _quote(turn, *named[0])
        if re.search(r"\b[A-Z]\w+['’]s\b|\b(at|about|did|has) [A-Z]", message):
            return Answer(f"The findings of the last {len(weeks)} weeks hold nothing on that competitor.")
    if not found:
        return Answer(f"The findings of the last {len(weeks)} weeks hold no changes.")
    newest = found[0][0]
    lines = [f"- {finding['domain']}: {finding['summary']}" for week, finding in found if week == newest]
    return Answer("\n".join([f"The newest findings are from {newest}:", "", *lines]))


def _week(read: Result) -> str:
    return read.input["key"].rpartition("/")[2]


def _names(message: str, finding: dict[str, Any]) -> bool:
    return finding["domain"].partition(".")[0] in re.findall(r"\w+", message.lower())


def _quote(turn: Turn, week: str, finding: dict[str, Any]) -> Answer:
    key = finding["raw_diff_ref"]
    diff = next((read for read in turn.results("memory_read") if read.input["key"] == key), None)
    if diff is None:
        return Answer(calls=[Call("memory_read", {"key": key})])
    opening = f"In {week}, on {finding['evidence_url']}: {finding['summary']}"
    if diff.failed:
        return Answer(f"{opening}\n\nThe raw diff is no longer in memory, so I cannot quote the exact lines.")
    gone, new = changed_lines(diff.json["diff"])
    lines = [*(f"- Before: {line}" for line in gone), *(f"- Now: {line}" for line in new)]
    return Answer("\n".join([opening, "", *lines]))
