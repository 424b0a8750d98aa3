"""What became of a fault after somebody ran it, or delivered it, again."""

from apps.diagnosis import outcomes
from apps.diagnosis.assessment import Assessment, Verdict
from apps.privacy import confidential
from apps.runs.models import Run

_CHAINS_LOOKED_AT = 5


@confidential.unrestricted()
def latest(assessment: Assessment) -> Assessment | None:
    """The newest retry of its chain, or else the outcome's newest chain if that began with the same input."""
    start, lineage = assessment.start, assessment.lineage
    if start is None or is_fixed(assessment) or lineage.is_under_way:
        return None
    fleet, expectation = lineage.fleet, lineage.expectation
    if assessment.of_one_run and start.replaced:
        attempts = [
            it for it in lineage.records.chain(start.trace_id) if (it.role, it.branch) == (start.role, start.branch)
        ]
        return None if attempts[-1] == start else outcomes.of_run(attempts[-1], lineage.records)
    retry = _last_retry([node.run for node in lineage.nodes if node.run.trace_id == start.trace_id])
    if assessment.of_one_run:
        if retry is None and start.delivered_again:
            sequel = outcomes.of_trace(fleet, start.id, lineage.records)
            return sequel if sequel.run != start else None
        return outcomes.of_trace(fleet, retry.id, lineage.records) if retry else None
    if retry:
        return outcomes.beginning_with(lineage.records, expectation, lineage.records.run(retry.id))
    newest = outcomes.newest(fleet, expectation, lineage.records)
    again = newest.start
    if again and again.created_at > start.created_at and (again.role, again.input) == (start.role, start.input):
        return newest
    return None


@confidential.unrestricted()
def first_sound(assessment: Assessment, rerun: Assessment | None) -> Assessment | None:
    """The chain that fixed it, where the latest did not. Another fault does not undo a fix, but the same one does."""
    start, lineage = assessment.start, assessment.lineage
    if start is None or assessment.of_one_run or is_fixed(assessment) or lineage.is_under_way:
        return None
    causes = {cause.code for cause in assessment.causes[:1]}
    if rerun and (is_fixed(rerun) or causes & {cause.code for cause in rerun.causes}):
        return None
    later = outcomes.repeating(start, lineage.expectation, lineage.records, limit=_CHAINS_LOOKED_AT)
    return next(filter(is_fixed, later), None)


def is_fixed(rerun: Assessment) -> bool:
    return rerun.verdict in (Verdict.HEALTHY, Verdict.NOTHING_TO_REPORT)


def _last_retry(runs: list[Run]) -> Run | None:
    """Of those that began a chain of their own, any run of which may have been retried in turn."""
    new_chains = Run.objects.filter(once_key="")
    last, retries = None, new_chains.filter(retry_of__in=runs)
    while retry := retries.only("trace_id").order_by("created_at").last():
        last, retries = retry, new_chains.filter(retry_of__trace_id=retry.trace_id)
    return last
