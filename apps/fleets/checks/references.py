"""Rules about names that must exist, or must be there only once."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from apps.core.text import did_you_mean
from apps.fleets.checks.select import keys, sections, texts
from apps.fleets.checks.values import MAX_NAME
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import LISTABLE_TOOLS, handoff_tool_name
from apps.fleets.tool_names import names_for
from apps.validation.schemas import field_name, show

MAX_SERVER_NAME = 40

# Fleets could define a `web_search` before there was a built-in one, and theirs wins.
_RESERVED = set(LISTABLE_TOOLS) - {"web_search"}
_GRANTED_BY = {
    "memory_read": "`memory: {read: [NAMESPACE]}`",
    "memory_list": "`memory: {read: [NAMESPACE]}`",
    "memory_write": "`memory: {write: [NAMESPACE]}`",
    "delegate": "`delegates: [ROLE]`",
    "search_knowledge": "`knowledge: [COLLECTION]`",
}
_LISTING = ("tools.*.mcp", "tools.*.openapi")
_NAMING_A_ROLE = (
    "handoffs.*.producer",
    "handoffs.*.consumer.*",
    "roles.*.delegates.*",
    "outcomes.*.role",
    "budgets.*.role",
)


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    if isinstance(roles := data.get("roles"), dict):
        for path, name in texts(data, *_NAMING_A_ROLE):
            if name not in roles:
                yield Problem(path, f"{show(name)} is not a role of this fleet.{did_you_mean(name, roles)}")
    yield from _tools(data)
    yield from _repeats(texts(data, "handoffs.*.handoff"), identity=handoff_tool_name)
    for pattern in ("hooks.*.name", "roles.*.triggers.*.slack", "roles.*.triggers.*.webhook"):
        yield from _repeats(texts(data, pattern))
    for path, role in sections(data, "roles.*"):
        for pattern in ("evals.*.name", "triggers.*.cron", "tools.*"):
            yield from _repeats(((*path, *rest), name) for rest, name in texts(role, pattern))


def _repeats(found: Iterable[tuple[Path, str]], identity: Callable[[str], str] = str) -> Iterator[Problem]:
    first: dict[str, Path] = {}
    for path, name in found:
        if (earlier := first.setdefault(identity(name), path)) != path:
            yield Problem(path, f"{show(name)} is already used by {field_name(earlier)}, and may be used only once.")


def _tools(data: dict[str, Any]) -> Iterator[Problem]:
    own = {name for _, name in keys(data, "tools")}
    prefixes = tuple(f"{path[1]}__" for path, _ in sections(data, *_LISTING))
    handoffs = {handoff_tool_name(name) for _, name in texts(data, "handoffs.*.handoff")}
    granted = _GRANTED_BY | dict.fromkeys(handoffs, "being that hand-off's `producer`")
    listable = {*LISTABLE_TOOLS, *own}

    for path, name in keys(data, "tools"):
        if name in _RESERVED or name in granted or name.startswith("handoff_"):
            yield Problem(path, f"{show(name)} is kept for a built-in tool. Choose another name.")
        elif name.startswith(prefixes):
            yield Problem(
                path,
                f"{show(name)} could be taken for a tool of an MCP server or an OpenAPI document. Choose another name.",
            )

    for path, _ in sections(data, *_LISTING):
        if len(str(path[1])) > MAX_SERVER_NAME:
            yield Problem(
                path[:2], f"{show(path[1])} begins its tools' names, so {MAX_SERVER_NAME} characters is the most."
            )

    for path, name in texts(data, "roles.*.tools.*"):
        if name in granted:
            yield Problem(path, f"{show(name)} is not listed under tools: a role gets it by {granted[name]}.")
        elif name not in listable and (path[-1], name) != ("tools", "inherit") and not _is_listed_tool(name, prefixes):
            hint = did_you_mean(name, listable) or f" The tools are {', '.join(sorted(listable)[:20])}."
            yield Problem(path, f"{show(name)} is not a tool.{hint}")

    yield from _operations(data)

    callable_tools = {name for name in (*listable, *granted) if f"{name}__" not in prefixes}
    for path, pattern in texts(data, "hooks.*.tool.*"):
        if f"{pattern}__" in prefixes:
            yield Problem(path, f"{show(pattern)} stands for several tools. For all of them, write '{pattern}__*'.")
        elif not _may_match(pattern, callable_tools, prefixes):
            yield Problem(path, f"{show(pattern)} matches no tool.{did_you_mean(pattern, callable_tools)}")


def _operations(data: dict[str, Any]) -> Iterator[Problem]:
    """A role can have only those of a document's operations that the tool picks."""
    for path, document in sections(data, "tools.*.openapi"):
        picked = list(names_for(str(path[1]), [name for _, name in texts(document, "operations.*")]).values())
        for place, name in texts(data, "roles.*.tools.*"):
            if picked and name.startswith(f"{path[1]}__") and name not in picked:
                hint = did_you_mean(name, picked)
                yield Problem(place, f"{show(name)} is not among the operations of {path[1]}.{hint}")


def _is_listed_tool(name: str, prefixes: tuple[str, ...]) -> bool:
    return name.startswith(prefixes) and name not in prefixes and len(name) <= MAX_NAME


def _may_match(pattern: str, tools: set[str], prefixes: tuple[str, ...]) -> bool:
    head = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
    if pattern in tools or head.startswith(prefixes):
        return True
    if head == pattern or len(pattern) > MAX_NAME:
        return False
    # Only a server knows its tools, so any pattern that can begin as their names do may match.
    return any(prefix.startswith(head) for prefix in prefixes) or bool(fnmatch.filter(tools, pattern))
