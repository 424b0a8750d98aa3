"""The fields that hold content give a placeholder to a reader from whom their row is hidden.

So no page, route or export has to remember it. `values()`, annotations, filters and raw SQL pass by these fields, and
have to ask `apps.privacy.confidential` themselves.
"""

from collections.abc import Callable
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models.query_utils import DeferredAttribute

from apps.core.verbatim import VerbatimJSONField
from apps.privacy import confidential
from apps.privacy.confidential import HIDDEN

_IDS = {"trace_id", "span_id", "parent_span_id"}

# The texts and JSON that say nothing of the content. Any other is content, unless it has choices: also a new one.
PLAIN: dict[str, set[str]] = {
    "runs.Run": {
        *("requested_by", "reply_to", "ancestor_ids", "predecessor_ids", "linked_span", "labels"),
        *("branch", "once_key", "effect_key", "worker", "gaps", "cause"),
    },
    "runs.Step": {"tag", "request_digest", "labels"},
    "runs.ToolCall": {"name", "request_digest", "result_digest"},
    "runs.Conversation": {"inherited_run_ids"},
    "runs.Replay": {"recorded_definition", "later_definition", "definition"},
    "traces.Span": {"role", "model", "stated_role", "same_as"},
    "handoffs.Handoff": {"chosen"},
    "handoffs.Join": {"mode", "feeders"},
    "approvals.Approval": {"tool", "hooks", "digest", "decided_by"},
    "memory.Version": set(),
    "memory.Entry": set(),
    "memory.Event": {"detail"},
    "knowledge.Document": {"uploaded_by"},
    "outbox.Message": {"key", "address", "thread", "only_for", "secret", "link", "buttons", "post"},
    "outbox.Attempt": set(),
    "evals.Grade": {"model"},
    "evals.Rating": set(),
    "diagnosis.Dismissal": {"code", "by"},
    "replay.Case": {"author"},
}

Placeholder = Callable[[Any, Any], Any]  # from the row and the stored value


def _blocks(_step: Any, blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Which tools were called, and which calls failed, is no content."""
    kept = []
    for block in blocks:
        if block["type"] == "tool_use":
            kept.append({"type": "tool_use", "id": block["id"], "name": block["name"], "input": {"input": HIDDEN}})
        elif block["type"] == "tool_result":
            kept.append({name: block[name] for name in ("type", "tool_use_id", "is_error")} | {"content": HIDDEN})
    said = not kept or any(block["type"] == "text" for block in blocks)
    return [{"type": "text", "text": HIDDEN}, *kept] if said else kept


def _span_name(span: Any, name: str) -> str:
    """Ours name a role, a model or a tool, or else a key of memory or what a judge looks for."""
    if span.run_id is None:
        return HIDDEN
    operation = name.partition(" ")[0]
    return f"{operation} {HIDDEN}" if span.kind == "memory" or operation == "judge" else name


# Where those who read the field rely on its shape.
PLACEHOLDERS: dict[str, Placeholder] = {
    "runs.Run.follow_up_errors": lambda _run, errors: dict.fromkeys(errors, HIDDEN),
    "runs.Step.content": _blocks,
    "runs.Replay.results": lambda _replay, _results: {},
    "runs.Replay.evals": lambda _replay, _evals: {},
    "traces.Span.name": _span_name,
    "handoffs.Handoff.errors": lambda _handoff, _errors: [{"field": "", "message": HIDDEN}],
    "handoffs.Join.missing": lambda _join, lost: [
        {"role": it["role"], "run_id": it["run_id"], "error": HIDDEN} for it in lost
    ],
    "approvals.Approval.summary": lambda _approval, _summary: {
        "customer": None,
        "cause": HIDDEN,
        "amount": None,
        "recommendation": HIDDEN,
    },
    "evals.Grade.name": lambda grade, name: HIDDEN if grade.run.replay_id else name,  # a case's quotes the answer
    "replay.Case.expect": lambda _case, expect: dict.fromkeys(expect, HIDDEN),
}


class Content(DeferredAttribute):
    def __init__(self, field: Any, placeholder: Placeholder) -> None:
        super().__init__(field)
        self.name, self.placeholder = field.attname, placeholder

    def __get__(self, row: Any, cls: Any = None) -> Any:
        if row is None:
            return self
        if self.name not in row.__dict__:
            with confidential.unrestricted():  # or the placeholder would be loaded in its place
                super().__get__(row, cls)
        value = row.__dict__[self.name]
        if value in (None, "", [], {}) or not confidential.hides(row):
            return value
        return self.placeholder(row, value)

    def __set__(self, row: Any, value: Any) -> None:
        row.__dict__[self.name] = value

    def __delete__(self, row: Any) -> None:
        del row.__dict__[self.name]


def install() -> None:
    for label in PLAIN:
        model = apps.get_model(label)
        for field in content_of(model):
            default = _emptied if isinstance(field, models.JSONField) else _replaced
            setattr(model, field.attname, Content(field, PLACEHOLDERS.get(f"{label}.{field.name}", default)))


def content_of(model: type[models.Model]) -> list[Any]:
    kinds = (models.CharField, models.TextField, models.JSONField, VerbatimJSONField)
    plain = PLAIN[model._meta.label] | _IDS
    texts = [field for field in model._meta.fields if isinstance(field, kinds)]
    return [field for field in texts if not field.choices and field.name not in plain]


def _emptied(_row: Any, value: Any) -> Any:
    return type(value)()


def _replaced(_row: Any, _value: Any) -> str:
    return HIDDEN
