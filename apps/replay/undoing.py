"""The change that undoes a cause, where the record allows it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.agents.recording import RecordedCall
from apps.diagnosis.causes import Cause, Code, Page
from apps.fleets import saving
from apps.replay import changes, originals
from apps.replay.changes import Changes, OtherResult
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault, Mode

MAX_RUNS_SEARCHED = 50

_FAULTS = {Code.SOURCE_UNREACHABLE: Fault.SOURCE_UNREACHABLE, Code.TOOL_FAILED: Fault.TOOL_FAILED}
_NOT_TRIED_IN_A_REPLAY = {"description", "deliver", "triggers"}
# What a role does of its own accord, which an edit of that role may have brought about.
OWN_DOING = (
    Code.ROLE_CHANGED,
    Code.CONTRACT_VIOLATED,
    Code.EVAL_FAILED,
    Code.FINDINGS_DROPPED,
    Code.HANDOFF_MISSING,
    Code.LOOP_DETECTED,
    Code.MAX_TURNS,
    Code.MODEL_REFUSED,
    Code.NON_ANSWER,
    Code.OUTPUT_TRUNCATED,
    Code.RATED_BAD,
    Code.REPEATED_ANSWER,
    Code.SOURCES_SKIPPED,
    Code.UNSUPPORTED_FIGURE,
)


@dataclass(frozen=True)
class Undo:
    changes: Changes
    how: str  # "with version 3 of the writer"
    good: Run | None  # a run of a chain that was without the cause


def of(cause: Cause, last_good: Run | None) -> Undo | None:
    undo = _UNDOERS.get(cause.code)
    if undo is None or cause.run is None or originals.obstacle(cause.run):
        return None
    return undo(cause, cause.run, last_good)


def _with_earlier_role(cause: Cause, run: Run, last_good: Run | None) -> Undo | None:
    numbers = [link.target[1] for link in cause.remedies if link.to == Page.RESTORE_ROLE]
    if last_good and not numbers:
        numbers = list(
            originals.chain_of(last_good).filter(role=run.role_id).values_list("role_version__number", flat=True)
        )
    earlier = run.role.versions.filter(draft=False, number__in=numbers[-1:]).exclude(pk=run.role_version_id).first()
    if earlier is None:
        return None
    keys = changes.keys_between(*(saving.version_definition(it.spec) for it in (run.role_version, earlier)))
    if keys.keys() <= _NOT_TRIED_IN_A_REPLAY:
        return None
    how = _("with version {number} of {role}, from before its edit").format(number=earlier.number, role=run.role)
    return Undo(Changes(roles={run.role.name: keys}), how, last_good)


def _with_earlier_contract(cause: Cause, run: Run, last_good: Run | None) -> Undo | None:
    rejected = run.handoffs.filter(fitted_version__isnull=False).defer("payload").order_by("created_at").first()
    if rejected is None or (earlier := rejected.fitted_version) is None:
        return None
    how = _("with version {number} of the contract {name}").format(number=earlier.number, name=rejected.contract)
    keys = changes.keys_between(rejected.contract_version.definition, earlier.definition)
    return Undo(Changes(handoffs={rejected.contract.name: keys}), how, last_good)


def _with_last_good_results(cause: Cause, run: Run, last_good: Run | None) -> Undo | None:
    spans = {cause.span_id, *(link.target[1] for link in cause.evidence if link.to == Page.SPAN)}
    spans |= {call.span_id for call in faults.unrecovered(run.calls.all()) if call.fault == _FAULTS.get(cause.code)}
    failed = [call for call in changes.replaceable_calls(run) if call.span_id in spans]
    good = {call.span_id: recorded for call in failed if (recorded := _last_good_call(call))}
    results = {span_id: OtherResult(it.text, it.result.value) for span_id, it in good.items() if it.result}
    if not results:
        return None
    how = ngettext(
        "with the last good result of the call", "with the last good results of {count:,} calls", len(failed)
    )
    if len(results) < len(failed):
        how = _("with the last good results of {found:,} of the {count:,} calls")
    how = how.format(found=len(results), count=len(failed))
    return Undo(Changes(results=results), how, last_good or next(iter(good.values())).call.run)


def _last_good_call(failed: ToolCall) -> RecordedCall | None:
    """The same call by the same role, in a run in which the diagnosis found no silent fault."""
    earlier = Run.objects.filter(role=failed.run.role_id, mode=Mode.REAL, created_at__lt=failed.run.created_at)
    recent = earlier.order_by("-created_at").values_list("id", flat=True)[:MAX_RUNS_SEARCHED]
    equal = ToolCall.objects.filter(run__in=list(recent), request_digest=failed.request_digest, state=ToolCall.State.OK)
    good = equal.filter(run__payloads_expired=False).exclude(run__cause__in=[Code.TOOL_FAILED, Code.EMPTY_RESULT])
    call = good.exclude(result_digest=failed.result_digest).order_by("started_at").last()
    return RecordedCall.of(call) if call else None


_UNDOERS = {
    **dict.fromkeys(OWN_DOING, _with_earlier_role),
    Code.CONTRACT_CHANGED: _with_earlier_contract,
    Code.SOURCE_UNREACHABLE: _with_last_good_results,
    Code.TOOL_FAILED: _with_last_good_results,
    Code.EMPTY_RESULT: _with_last_good_results,
}
