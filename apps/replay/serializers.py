"""A replay as the API and the command line show it."""

from typing import Any

from apps.diagnosis.assessment import State
from apps.replay.report import Report


def describe(report: Report) -> dict[str, Any]:
    replay = report.replay
    runs = [
        {
            "role": pair.role,
            "run_id": pair.after.run.id,
            "original_id": pair.after.run.original_id,
            "status": pair.after.run.status,
            "output": pair.after.run.output,
            "error": pair.after.run.error or None,
            "changed": pair.changed,
        }
        for pair in report.pairs
        if pair.after
    ]
    live_calls = [
        {"role": it.run.role.name, "run_id": it.run_id, "span_id": it.span_id, "tool": it.name, "subject": it.subject}
        for it in report.live_tool_calls
    ]
    return {
        "id": replay.id,
        "fleet": replay.fleet.slug,
        "original_id": replay.original_id,
        "status": "done" if report.is_done else "running",
        "runs": runs,
        "model_calls": report.model_calls,
        "live_tool_calls": live_calls,
        "outcomes": {name: it.state if report.is_done else State.PENDING for name, it in report.outcomes.items()},
        "cost_usd": None if report.cost is None else float(report.cost),
    }
