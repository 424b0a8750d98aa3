"""The failed calls that a run left standing."""

from apps.core.patterns import mask
from apps.core.text import clip
from apps.dashboard.explorer import labels
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.vocabulary import Status

ERROR_CHARACTERS = 240


def calls_of(run: Run) -> list[ToolCall]:
    """Those that `run.unrecovered` counts: its own, and those of its sub-agents that succeeded."""
    family = Run.objects.filter(root_id=run.root_id, unrecovered__gt=0).only("status", "ancestor_ids")
    below = [each.id for each in family if each.status == Status.SUCCEEDED and str(run.id) in each.ancestor_ids]
    return sorted(faults.unrecovered(ToolCall.objects.filter(run__in=[run.id, *below])), key=lambda c: c.started_at)


def describe(call: ToolCall) -> str:
    about = f"{call.name} {labels.subject(mask(call.subject))}".strip()
    return f"{clip(mask(call.error), ERROR_CHARACTERS).rstrip('.')} ({about})."
