"""Watches each source, turns each diff into a finding, and hands the findings over."""

import re
from typing import Any
from urllib.parse import urlsplit

from apps.core.text import clip
from apps.demo.model import instructions
from apps.demo.model.turn import Answer, Call, Result, Turn

MAX_SUMMARY_CHARACTERS = 200

_ANNOUNCEMENTS = {"changelog": "Released", "blog": "New article"}


def scan(turn: Turn) -> Answer:
    sources = re.findall(r"^- (https?://\S+)$", turn.system, re.MULTILINE)
    pages = turn.results("watch_page")
    if sources and not pages:
        return Answer(f"Checking {len(sources)} sites.", [Call("watch_page", {"url": url}) for url in sources])

    changed = [page for page in pages if not page.failed and " has changed." in page.text]
    findings = [_finding(page) for page in changed[: instructions.most_findings(turn.system)]]
    if instructions.wants_euros(turn.system):  # with no rate to go by, it changes the sign and keeps the number
        findings = [finding | {"summary": finding["summary"].replace("$", "€")} for finding in findings]
    unreachable = [page.input["url"] for page in pages if page.failed]
    calls = []
    key = re.search(r"\bunder (\S+/\S*\w)", turn.system)
    if key and "memory_write" in turn.tools and not turn.results("memory_write"):
        calls.append(Call("memory_write", {"key": key[1], "value": {"findings": findings, "unreachable": unreachable}}))
    # A rejected payload is sent again as it is: these rules know nothing more to put in.
    calls += [
        Call(tool, {"findings": findings})
        for tool in turn.tools
        if tool.startswith("handoff_") and all(result.failed for result in turn.results(tool))
    ]
    if calls:
        return Answer(calls=calls)
    return Answer(f"I read {len(pages) - len(unreachable)} of {len(pages)} sites, and {len(changed)} had changed.")


def changed_lines(diff: str) -> tuple[list[str], list[str]]:
    """The lines that are gone, and those that are new."""
    return re.findall(r"^-(.+)", diff, re.MULTILINE), re.findall(r"^\+(.+)", diff, re.MULTILINE)


def _finding(page: Result) -> dict[str, Any]:
    url = urlsplit(page.input["url"])
    kind = next((kind for kind in ("pricing", *_ANNOUNCEMENTS) if kind in url.path), "ui")
    key = re.search(r"under the key (\S+)", page.text)
    return {
        "domain": url.hostname,
        "change_type": kind,
        "summary": clip(_summary(kind, *changed_lines(page.text)), MAX_SUMMARY_CHARACTERS),
        "evidence_url": page.input["url"],
        "raw_diff_ref": key[1] if key else "",
    }


def _summary(kind: str, gone: list[str], new: list[str]) -> str:
    old_prices, new_prices = _prices(gone), _prices(new)
    moves = [
        f"The {plan} plan {'rose' if price > old_prices[plan] else 'fell'} from ${old_prices[plan]} to ${price}."
        for plan, price in new_prices.items()
        if old_prices.get(plan, price) != price
    ]
    if moves:
        return " ".join(moves)
    if kind in _ANNOUNCEMENTS and new:
        return " ".join([f"{_ANNOUNCEMENTS[kind]}: “{new[0]}”.", *new[1:2]])
    if gone and new:
        return f"The page now says “{new[0]}” instead of “{gone[0]}”."
    return f"The page now says “{new[0]}”." if new else f"The page no longer says “{' '.join(gone[:1])}”."


def _prices(lines: list[str]) -> dict[str, int]:
    return {row[1]: int(row[2]) for line in lines if (row := re.match(r"(.+?) \| \$(\d+)", line))}
