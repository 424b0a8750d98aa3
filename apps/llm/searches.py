"""Web searches that the model's service runs itself, in the middle of a reply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.llm.replies import Block

NAME = "web_search"
# Later versions filter results in a code sandbox, which not every model or host has.
_VERSION = "web_search_20250305"


@dataclass(frozen=True)
class Search:
    id: str
    query: str
    results: list[dict[str, str]]  # each page's title and address; its text is encrypted
    error_code: str


def definition(*, max_uses: int) -> dict[str, Any]:
    return {"type": _VERSION, "name": NAME, "max_uses": max_uses}


def finished(content: list[Block], earlier: list[Block] | None = None) -> list[Search]:
    """The searches whose results are in this reply. A search may have been asked for in an earlier one."""
    uses = {str(use.get("id")): use for use in [*(earlier or []), *content] if use["type"] == "server_tool_use"}
    searches = []
    for block in filter(is_result, content):
        use_id, found = str(block.get("tool_use_id")), block.get("content")
        query = _field(uses.get(use_id, {}).get("input"), "query")
        if isinstance(found, list):
            pages = [{"title": _field(page, "title"), "url": _field(page, "url")} for page in found]
            searches.append(Search(use_id, query, pages, ""))
        else:
            searches.append(Search(use_id, query, [], _field(found, "error_code") or "unknown_error"))
    return searches


def is_result(block: Block) -> bool:
    return block["type"] == "web_search_tool_result"


def citations(content: list[Block]) -> list[dict[str, str]]:
    """The passages that a reply rests on, each once."""
    cited = {(_field(each, "url"), _field(each, "cited_text")): each for each in _citations(content)}
    return [{"title": _field(each, "title"), "url": url, "quote": quote} for (url, quote), each in cited.items()]


def _citations(content: list[Block]) -> Iterator[Any]:
    for block in content:
        if isinstance(block.get("citations"), list):
            yield from block["citations"]


def _field(value: Any, name: str) -> str:
    return str(value.get(name) or "") if isinstance(value, dict) else ""
