"""The failed calls that a run left standing."""

from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.states import Status


def calls_of(run: Run) -> list[ToolCall]:
    """Those that `run.unrecovered` counts: its own, and those of its sub-agents that succeeded."""
    family = Run.objects.filter(root_id=run.root_id, unrecovered__gt=0).only("status", "ancestor_ids")
    below = [each.id for each in family if each.status == Status.SUCCEEDED and str(run.id) in each.ancestor_ids]
    return sorted(faults.unrecovered(ToolCall.objects.filter(run__in=[run.id, *below])), key=lambda c: c.started_at)
