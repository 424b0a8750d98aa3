"""Runs as the API and the command line show them."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from apps.runs.models import Run

Used = tuple[int, int, Decimal | None]


def usage(*parts: Used) -> dict[str, Any]:
    costs = [cost for _, _, cost in parts if cost is not None]
    return {
        "input_tokens": sum(part[0] for part in parts),
        "output_tokens": sum(part[1] for part in parts),
        "cost_usd": float(sum(costs)) if len(costs) == len(parts) else None,
    }


def describe(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Load the runs with `select_related("fleet", "role", "role_version", "conversation")`."""
    below: defaultdict[str, list[Used]] = defaultdict(list)
    sub_agents = Run.objects.filter(root_id__in={run.root_id for run in runs}, parent__isnull=False)
    for sub_agent in sub_agents.only("ancestor_ids", "input_tokens", "output_tokens", "cost"):
        for ancestor_id in sub_agent.ancestor_ids:
            below[ancestor_id].append((sub_agent.input_tokens, sub_agent.output_tokens, sub_agent.cost))
    return [_describe(run, below[str(run.id)]) for run in runs]


def _describe(run: Run, sub_agents: list[Used]) -> dict[str, Any]:
    own = (run.input_tokens, run.output_tokens, run.cost)
    return {
        "id": run.id,
        "fleet": run.fleet.slug,
        "role": run.role.name,
        "role_version": run.role_version.number,
        "status": run.status,
        "trigger": run.trigger,
        "trial": run.is_trial,
        "replay_id": run.replay_id,
        "parent_id": run.parent_id,
        "retry_of": run.retry_of_id,
        "item": run.item or None,
        "replaced": run.replaced,
        "conversation": run.conversation.name if run.conversation else None,
        "trace_id": run.trace_id,
        "input": run.input,
        "output": run.output,
        "payloads_expired": run.payloads_expired,
        "error": run.error or None,
        "cause": run.cause or None,
        "labels": run.labels,
        "label_sources": run.label_sources,
        "usage": usage(own),
        "total_usage": usage(own, *sub_agents),
        "created_at": run.created_at,
        "started_at": run.started_at,
        "ended_at": run.ended_at,
    }
