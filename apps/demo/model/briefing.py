"""Reads each finding's raw diff, and writes up the findings that have one."""

import re
from typing import Any

from apps.demo.model import instructions
from apps.demo.model.turn import Answer, Call, Turn, json_object

Finding = dict[str, Any]

# In the order in which they matter.
_KINDS = {
    "pricing": ("pricing", "Update the comparison page, and tell sales before their next calls."),
    "changelog": ("product", "Expect prospects to ask whether we have this too."),
    "ui": ("positioning", "They are aiming at another buyer. Check that our own message still stands apart."),
    "blog": ("company news", "Nothing to do yet, but it shows where they are heading."),
}


def write(turn: Turn) -> Answer:
    findings: list[Finding] = json_object(turn.task)["findings"]
    if not findings:
        return Answer("There are no findings this week.")
    keys = [finding["raw_diff_ref"] for finding in findings if finding.get("raw_diff_ref")]
    diffs = turn.results("memory_read")
    if keys and not diffs and "memory_read" in turn.tools:
        return Answer("Checking the findings against their diffs.", [Call("memory_read", {"key": key}) for key in keys])

    unconfirmed = {diff.input["key"] for diff in diffs if diff.failed}
    confirmed = sorted((each for each in findings if each.get("raw_diff_ref") not in unconfirmed), key=_rank)
    if not confirmed:
        return Answer(f"None of the {len(findings)} findings could be confirmed, because their raw diffs are missing.")
    week = re.search(r"\d{4}-W\d\d", turn.system)
    title = f"# Competitive briefing{f', {week[0]}' if week else ''}"
    if instructions.wants_less(turn.system):
        return Answer("\n".join([title, "", *map(_bullet, confirmed)]))
    first = confirmed[0]
    count = "One competitor" if len(confirmed) == 1 else f"{len(confirmed)} competitors"
    lead = f"{count} changed something. What matters most is at **{_company(first)}**: {first['summary']}"
    return Answer("\n\n".join([title, lead, *map(_section, confirmed)]))


def _rank(finding: Finding) -> int:
    return list(_KINDS).index(finding["change_type"]) if finding.get("change_type") in _KINDS else len(_KINDS)


def _company(finding: Finding) -> str:
    return finding["domain"].partition(".")[0].title()


def _link(finding: Finding) -> str:
    return f"[{finding['domain']}]({finding['evidence_url']})"


def _bullet(finding: Finding) -> str:
    return f"- {_link(finding)}: {finding['summary']}"


def _section(finding: Finding) -> str:
    topic, advice = _KINDS.get(finding["change_type"], _KINDS["blog"])
    return f"## {_company(finding)}: {topic}\n\n{finding['summary']} See {_link(finding)}.\n\n**For us:** {advice}"
