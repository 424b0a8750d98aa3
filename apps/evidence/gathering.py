"""Reads an ended run's payloads for what the diagnosis needs of them. It asks no model, and takes no lock."""

import logging
from collections.abc import Callable

from apps.core.db import OUTAGE
from apps.core.text import digest
from apps.evidence.checks import (
    answers,
    cut_results,
    empty_results,
    failed_calls,
    figures,
    findings,
    harmless,
    repairs,
    sources,
    stale_memory,
)
from apps.evidence.material import Material
from apps.evidence.records import Evidence
from apps.evidence.work import Work
from apps.runs.models import Run

logger = logging.getLogger(__name__)


def _what_it_had(work: Work, material: Material, evidence: Evidence) -> None:
    evidence.found = bool(material.found)
    evidence.input_digest = digest(work.run.input, material.handed, material.found)


# Each may read what those before it noted.
CHECKS: list[Callable[[Work, Material, Evidence], None]] = [
    _what_it_had,
    failed_calls.check,
    empty_results.check,
    cut_results.check,
    sources.check,
    repairs.check,
    stale_memory.check,
    findings.check,
    answers.check,
    figures.check,
    harmless.check,
]


def gather(run: Run) -> Evidence:
    """A check that breaks is noted, so that no answer claims more than was looked at."""
    work, evidence = Work(run), Evidence()
    material = Material(work)
    for check in CHECKS if run.started_at else []:
        try:
            check(work, material, evidence)
        except OUTAGE:
            raise
        except Exception:
            logger.exception("Run %s could not be checked by %s", run.id, check.__module__)
            evidence.incomplete = True
    return evidence


def record_chain(any_run: Run) -> None:
    """For each run of the chain that has ended and has no evidence. To have a run read again, set it to None."""
    chain = any_run.fleet.runs.filter(trace_id=any_run.trace_id)
    waiting = chain.filter(followed_up=False, ended_at__isnull=False, evidence__isnull=True)
    for run in waiting.select_related("role", "role_version").order_by("ended_at"):
        stored = gather(run).model_dump(mode="json", exclude_defaults=True)
        Run.objects.filter(pk=run.pk).update(evidence=stored)


def evidence_of(run: Run) -> Evidence | None:
    """None for a run that is not over, or that ended before evidence was kept."""
    if run.evidence is not None:
        return Evidence.model_validate(run.evidence)
    return gather(run) if run.is_finished and not run.followed_up else None
