"""What several rules have in common."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Cause, Code, Link, Stage, retry_links, run_link, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.handoffs.models import Handoff
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault


def ended_by(lineage: Lineage, fault: Fault) -> Iterator[Node]:
    return (node for node in lineage.nodes if node.fault == fault)


def in_run(code: Code, run: Run, **fields: Any) -> Cause:
    defaults = {"span_id": run.span_id, "at": run.ended_at, "subjects": run.fault_subjects, "evidence": [run_link(run)]}
    return Cause(code=code, role=run.role.name, run=run, **defaults | fields)


def in_calls(code: Code, run: Run, calls: list[ToolCall], **fields: Any) -> Cause:
    defaults = {
        "span_id": calls[0].span_id,
        "at": min(call.started_at for call in calls),
        "subjects": list(dict.fromkeys(call.subject or call.name for call in calls)),
        "evidence": [span_link(run, call.span_id, call.subject or call.name) for call in calls[:MAX_EVIDENCE_LINKS]],
        "stage": Stage.CALL,
    }
    return in_run(code, run, **defaults | fields)


def retry(lineage: Lineage, run: Run) -> list[Link]:
    """A sub-agent cannot run alone, so it is its root that runs again."""
    return retry_links(lineage.records.root_of(run.id))


def empty_handoff_effect(lineage: Lineage, node: Node) -> str:
    """The effect of a failed call, where the run went on to hand over an empty payload."""
    handoffs = [handoff for handoff in lineage.handoffs_of(node) if handoff.status != Handoff.Status.REJECTED]
    if (empty := next((handoff for handoff in handoffs if handoff.item_count == 0), None)) is None:
        return ""
    fields = empty.contract_version.schema.get("properties", {})
    lists = [name for name, field in fields.items() if isinstance(field, dict) and field.get("type") == "array"]
    if len(lists) == 1:
        return _("it handed over no {field}").format(field=lists[0].replace("_", " "))
    return _("it handed over no items")
