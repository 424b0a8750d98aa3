"""Rules about which keys of one section go together."""

from collections.abc import Iterator
from typing import Any

from apps.fleets.checks import observed
from apps.fleets.checks.select import keys, sections, texts
from apps.fleets.checks.values import DESTINATIONS, SERVICES
from apps.fleets.problems import Problem
from apps.fleets.spec import GUARD
from apps.validation.schemas import show

_EXACTLY_ONE = [
    (("roles.*.triggers.*",), ("cron", "slack", "webhook")),
    (DESTINATIONS, ("slack", "email", "webhook")),
    (("budgets.*",), ("usd", "tokens")),
    (("roles.*.evals.*",), ("check", "judge")),
    (("tools.*",), ("http", "mcp", "openapi", "python")),
    (("handoffs.*",), ("schema", "json_schema")),
]
_ONLY_WITH = [
    (("roles.*.triggers.*", *DESTINATIONS), "secret", "webhook"),
    (("roles.*.triggers.*",), "input", "cron"),
    (("roles.*.triggers.*",), "verify", "webhook"),
    (("roles.*.triggers.*",), "confidential", "slack"),
    (("roles.*.evals.*",), "model", "judge"),
    (("handoffs.*",), "approvers", "approval"),
]
_NEVER_TOGETHER = [
    ("tools.*", "json_schema", "input"),
    ("tools.*", "input", "mcp"),
    ("tools.*", "json_schema", "mcp"),
    ("tools.*", "input", "openapi"),
    ("tools.*", "json_schema", "openapi"),
    ("hooks.*", "set", "python"),
    ("hooks.*", "decision", "python"),
]


def problems(data: dict[str, Any]) -> Iterator[Problem]:
    elsewhere = observed.names(data)
    need_no_schema = {path[:2] for path, name in texts(data, "handoffs.*.producer") if name in elsewhere}
    for patterns, kinds in _EXACTLY_ONE:
        for path, section in sections(data, *patterns):
            present = [kind for kind in kinds if section.get(kind) is not None]
            if len(present) != 1 and (present or path not in need_no_schema):
                has = " and ".join(present) or "none"
                yield Problem(path, f"needs exactly one of {', '.join(kinds)}, and has {has}.")
    for patterns, key, kind in _ONLY_WITH:
        for path, section in sections(data, *patterns):
            if _is_on(section.get(key)) and section.get(kind) is None:
                yield Problem((*path, key), f"has an effect only beside {kind}.")
    for pattern, key, other in _NEVER_TOGETHER:
        for path, section in sections(data, pattern):
            if section.get(key) and section.get(other):
                yield Problem((*path, key), f"cannot be used beside {other}.")
    for path, service in sections(data, *SERVICES):
        for place, name in keys(service, "headers"):
            if service.get("oauth") and name.lower() == "authorization":
                yield Problem((*path, *place), "cannot be used beside oauth, which sets that header.")
    for path, hook in sections(data, "hooks.*"):
        if not any(hook.get(action) for action in ("set", "decision", "python")):
            yield Problem(path, "does nothing. Give it set, decision or python.")
        if hook.get("approvers") and hook.get("decision") != "ask" and not hook.get("python"):
            yield Problem((*path, "approvers"), "has an effect only beside decision: ask, or python.")
        if _is_on(hook.get("trust")) and hook.get("decision") != "allow":
            yield Problem((*path, "trust"), "has an effect only beside decision: allow.")
        if hook.get("name") == GUARD and data.get("guard") in ("ask", "deny"):
            yield Problem((*path, "name"), f"{show(GUARD)} is kept for the guard's own rulings. Choose another name.")
        if hook.get("decision") and hook.get("event") == "post_tool_use":
            message = f"{show(hook['decision'])} comes too late once the tool has run. Use the event pre_tool_use."
            yield Problem((*path, "decision"), message)
    for path, handoff in sections(data, "handoffs.*"):
        if handoff.get("consumer") == []:
            yield Problem((*path, "consumer"), "is empty. A hand-off needs at least one consumer.")


def _is_on(value: Any) -> bool:
    """A file gives every value as text."""
    return bool(value) and str(value).lower() not in ("false", "no", "off")
