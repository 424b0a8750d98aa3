"""What a check, or an outcome's `expect`, may read of a run that has ended."""

from typing import Any

from django.db.models import Q

from apps.handoffs.models import Handoff
from apps.runs.models import Run, ToolCall


def of_answer(run: Run, expression: str) -> dict[str, Any]:
    """Those that cost a query are left out unless the expression names them."""
    variables: dict[str, Any] = {"output": run.output, "role": run.role.name, "tool": ""}
    if "input" in expression:
        variables["input"] = run.input
    if "labels" in expression:
        variables["labels"] = run.labels
    if "succeeded" in expression:
        calls = ToolCall.objects.filter(run__in=Run.objects.filter(_turns_up_to(run)), state=ToolCall.State.OK)
        variables["succeeded"] = sorted(calls.values_list("name", flat=True).distinct())
    if "handoffs" in expression:
        variables["handoffs"] = accepted_payloads(run)
    return variables


def accepted_payloads(run: Run) -> dict[str, Any]:
    """By contract, the last that the role was told was accepted. It may be held still, or a trial's and rolled back."""
    accepted = Q(parent_span_id__in=run.calls.filter(state=ToolCall.State.OK).values("span_id"))
    passed_on = Q(status__in=(Handoff.Status.DELIVERED, Handoff.Status.HELD))
    return dict(
        run.handoffs.filter(accepted | passed_on).order_by("created_at").values_list("contract__name", "payload")
    )


def _turns_up_to(run: Run) -> Q:
    if run.original and run.original.conversation_id:  # a replay has its original's history
        return Q(pk=run.pk) | (_turns_up_to(run.original) & ~Q(pk=run.original_id))
    if (conversation := run.conversation) is None:
        return Q(pk=run.pk)
    inherited = [] if conversation.restarted else conversation.inherited_run_ids
    return Q(conversation=conversation, conversation_turn__lte=run.conversation_turn) | Q(pk__in=inherited)
