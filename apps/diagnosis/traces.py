"""Why a trace failed. An ingested one has only its spans to go by, so this finds where, and quotes the error."""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core.text import clip
from apps.diagnosis import outcomes
from apps.diagnosis.assessment import State, Verdict
from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.explain import EXPIRED, Diagnosis, explain
from apps.diagnosis.steps import Step
from apps.diagnosis.wording import sentence
from apps.fleets.models import Fleet
from apps.traces.failures import origin_of_failure
from apps.traces.models import Span, Trace
from apps.traces.reading import get_trace
from apps.traces.records import Kind

MAX_STEPS = 30


def explain_trace(fleet: Fleet, trace_id: str) -> Diagnosis:
    trace = get_trace(fleet.pk, trace_id)
    if run_id := fleet.runs.filter(trace_id=trace.trace_id).values_list("id", flat=True).first():
        return explain(outcomes.of_trace(fleet, run_id))
    return explain_ingested(trace)


def explain_ingested(trace: Trace) -> Diagnosis:
    failure = origin_of_failure(trace)
    recovered = failure.recovered[:MAX_STEPS]
    set_aside = [_("The error in {span} did not end the trace.").format(span=span.name) for span in recovered]
    if failure.origin is None:
        headline = _("No failure reached the top of this trace.")
        if count := len(failure.recovered):
            headline = ngettext(
                "No failure reached the top of this trace: it recovered from {count:,} error.",
                "No failure reached the top of this trace: it recovered from {count:,} errors.",
                count,
            ).format(count=count)
        return Diagnosis(Verdict.HEALTHY, headline, headline=headline, state=State.GOOD, ruled_out=set_aside)
    cause = _cause(failure.origin, failure.path)
    above = failure.path[-2::-1][:MAX_STEPS]
    climbed = [Step(_("The error reached {span}.").format(span=it.name), it.ended_at, [_link(it)]) for it in above]
    return Diagnosis(
        Verdict.EXPLAINED,
        cause.text + " " + _(EXPIRED) if trace.payloads_expired else cause.text,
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
        clause=_("the failure began in {span}").format(span=origin.name),
        aside=clip(origin.error, 300),
        fix=_("Open that span for its input and its error, and fix it in the program that sent the trace."),
        evidence=[_link(origin)],
    )


def _link(span: Span) -> Link:
    return Link(_("The span"), Page.SPAN, (span.trace_id, span.span_id))
