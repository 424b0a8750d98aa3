"""A diagnosis as the API and the command line show it."""

from typing import Any

from apps.diagnosis.causes import Cause, Page
from apps.diagnosis.explain import Diagnosis
from apps.diagnosis.steps import Step


def serialize(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "verdict": diagnosis.verdict,
        "summary": diagnosis.summary,
        "causes": [_cause(cause) for cause in diagnosis.causes],
        "incidental": [_cause(cause) for cause in diagnosis.incidental],
        "dismissed": [_cause(cause) for cause, _dismissal in diagnosis.dismissed],
        "state": diagnosis.state,
        "outcome": diagnosis.outcome or None,
        "run_id": diagnosis.run.id if diagnosis.run else None,
        "under_way": diagnosis.under_way,
        "steps": [_step(step) for step in diagnosis.steps],
        "last_good_run_id": diagnosis.last_good.id if diagnosis.last_good else None,
        "changes": [{"what": change.what, "before": change.before, "now": change.now} for change in diagnosis.changes],
        "ruled_out": diagnosis.ruled_out,
        "evidence_expired": diagnosis.evidence_expired,
        "choices": [choice._asdict() for choice in diagnosis.choices],
    }


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "code": cause.code,
        "role": cause.role or None,
        "run_id": cause.run.id if cause.run else None,
        "span_id": cause.span_id or None,
        "subjects": cause.subjects,
        "text": cause.text,
        "fix": cause.fix,
        "suspect": cause.suspect,
    }


def _step(step: Step) -> dict[str, Any]:
    run_ids = [str(link.target[0]) for link in step.evidence if link.to == Page.RUN]
    return {"text": step.text, "at": step.at, "code": step.cause.code if step.cause else None, "run_ids": run_ids}
