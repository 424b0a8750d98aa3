"""Why a trace failed. One from elsewhere has only its spans to go by, so this finds where, and quotes the error."""

from apps.core.text import clip, counted
from apps.diagnosis.assessment import State, Verdict
from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.explain import EXPIRED, Diagnosis, explain_run
from apps.diagnosis.steps import Step
from apps.diagnosis.wording import sentence
from apps.fleets.models import Fleet
from apps.runs.vocabulary import Status
from apps.traces.failures import origin_of_failure
from apps.traces.models import Span
from apps.traces.reading import get_trace
from apps.traces.records import Kind

MAX_STEPS = 30


def explain_trace(fleet: Fleet, trace_id: str) -> Diagnosis:
    trace = get_trace(fleet.pk, trace_id)
    runs = fleet.runs.filter(trace_id=trace.trace_id, parent=None).order_by("-created_at")
    if own := runs.exclude(status=Status.SUCCEEDED).first() or runs.first():
        return explain_run(own)
    failure = origin_of_failure(trace)
    set_aside = [f"The error in {span.name} did not end the trace." for span in failure.recovered[:MAX_STEPS]]
    if failure.origin is None:
        got_over = f": it got over {counted(len(failure.recovered), 'error')}" if failure.recovered else ""
        headline = f"No failure reached the top of this trace{got_over}."
        return Diagnosis(Verdict.HEALTHY, headline, headline=headline, state=State.GOOD, ruled_out=set_aside)
    cause = _cause(failure.origin, failure.path)
    climbed = [
        Step(f"The error reached {span.name}.", span.ended_at, [_link(span)])
        for span in failure.path[-2::-1][:MAX_STEPS]
    ]
    return Diagnosis(
        Verdict.EXPLAINED,
        f"{cause.text} {EXPIRED}" if trace.payloads_expired else cause.text,
        [cause],
        headline=sentence(cause.clause),
        state=State.MISSING,
        steps=[Step(cause.text, cause.at, cause.evidence, cause=cause), *climbed],
        ruled_out=set_aside,
        evidence_expired=trace.payloads_expired,
    )


def _cause(origin: Span, path: list[Span]) -> Cause:
    agents = (span.role or span.name for span in reversed(path) if span.role or span.kind == Kind.AGENT)
    return Cause(
        code=Code.MODEL_ERROR if origin.kind == Kind.MODEL else Code.TOOL_FAILED,
        role=next(agents, ""),
        span_id=origin.span_id,
        at=origin.ended_at or origin.started_at,
        subjects=[origin.name],
        clause=f"the failure began in {origin.name}",
        aside=clip(origin.error, 300),
        fix="Open that span for its input and its error, and mend it in the program that sent the trace.",
        evidence=[_link(origin)],
    )


def _link(span: Span) -> Link:
    return Link("The span", Page.SPAN, (span.trace_id, span.span_id))
