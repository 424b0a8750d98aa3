"""Copies the verdict onto a chain's runs, so that lists, filters and the map agree with Why and need not ask it."""

from uuid import UUID

from apps.diagnosis.assessment import Assessment
from apps.diagnosis.causes import Cause
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.records import Records
from apps.evidence.gathering import evidence_of
from apps.evidence.records import Evidence
from apps.runs import faults
from apps.runs.creation import passes_on_a_fault
from apps.runs.locking import assert_locked
from apps.runs.models import Run, ToolCall
from apps.runs.states import Status


def store_if_in_doubt(run: Run) -> None:
    """Most runs show no sign of anything, and cost no diagnosis. Of many branches, the last one does it for all."""
    if run.is_observed:  # no worker has counted its errors, and a late span may have changed any run of its trace
        others = run.fleet.runs.filter(trace_id=run.trace_id, trigger=run.trigger, followed_up=False)
        is_due = not others.exclude(pk=run.pk).exists()
    elif run.branch:
        others = run.fleet.runs.filter(trace_id=run.trace_id, followed_up=False).exclude(pk=run.pk)
        is_due = not others.exclude(branch="").exists()
    else:
        is_due = _shows_a_doubt(run) or _follows_a_doubt(run)
    if is_due:
        store(run)


def _shows_a_doubt(run: Run) -> bool:
    evidence = evidence_of(run) or Evidence()
    has_required_evals = any(spec.required for spec in run.role_version.spec.evals)
    return bool(evidence.signs or evidence.harmless or run.cause or has_required_evals)


def _follows_a_doubt(run: Run) -> bool:
    """Its worker may not have known yet, when it started or ended."""
    if run.role_version.spec.delegates and (run.unrecovered or run.children.exclude(cause="").exists()):
        return True
    if not run.was_handed_its_input:
        return False
    producers = Run.objects.filter(handoffs__consumer_runs=run)
    return run.broken_input or producers.exclude(cause="", broken_input=False).exists()


def whole_chain(run: Run) -> Lineage:
    records = Records(run.fleet)
    roots = [it for it in records.chain(records.run(run.id).trace_id) if not (it.parent_id or it.replaced)]
    return Lineage(records, Expectation(run.role.name), results=roots)


def store(run: Run) -> None:
    assert_locked(run.fleet_id)
    lineage = whole_chain(run)
    records, nodes = lineage.records, [node for node in lineage.nodes if node.run.trace_id == run.trace_id]
    harmless = {call.pk for node in nodes for call in node.harmless_calls}
    for call in (call for node in nodes for call in node.calls if call.harmless != (call.pk in harmless)):
        call.harmless = not call.harmless
        ToolCall.objects.filter(pk=call.pk).update(harmless=call.harmless)
    first = _first_causes(Assessment(lineage).faults_by_run)
    for node in nodes:  # upstream first
        fields = {"cause": first.get(node.run.id, ""), "broken_input": _has_broken_input(records, node.run)}
        if node.run.is_finished and not node.run.delivered_again:
            fields["unrecovered"] = _errors(records, node.run)
        if changed := {name: value for name, value in fields.items() if getattr(node.run, name) != value}:
            node.run.change(**changed)
    run.refresh_from_db(fields=["cause", "broken_input", "unrecovered"])


def _first_causes(causes: list[Cause]) -> dict[UUID, str]:
    """A sub-agent's counts for its callers too, as its errors do."""
    first: dict[UUID, str] = {}
    for cause in reversed(causes):
        if cause.run and cause.is_unannounced:
            first.update(dict.fromkeys(map(UUID, cause.run.lineage_ids), cause.code))
    return first


def _errors(records: Records, run: Run) -> int:
    children = [records.runs[call.child_id] for call in records.calls[run.id] if call.child_id in records.runs]
    below = sum(_errors(records, child) for child in children if child.status == Status.SUCCEEDED)
    return len(faults.harmful(records.calls[run.id])) + below


def _has_broken_input(records: Records, run: Run) -> bool:
    # The join of an empty list was handed nothing, and rests on the run that made the list.
    listers = [join.opened_by_id for join in records.joins[run.trace_id] if join.role_id == run.role_id]
    producers = [records.run(producer_id) for producer_id in records.producer_ids[run.id] or listers]
    if records.missing_for(run):
        return True
    return any((it.status != Status.SUCCEEDED and not it.delivered_again) or passes_on_a_fault(it) for it in producers)
