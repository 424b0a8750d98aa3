"""Which spans of one trace hold some text."""

from django.db.models import TextField
from django.db.models.functions import Cast

from apps.privacy import confidential
from apps.privacy.personal_data import redact
from apps.runs.models import Run, Step
from apps.traces import reading, search
from apps.traces.models import Trace

MAX_MATCHES = 1000


def matching_spans(trace: Trace, text: str) -> set[str]:
    """Whole words from the index, and parts of words in names. Our runs' messages are in their journals."""
    indexed = search.search_spans(trace.fleet_id, text, trace_id=trace.trace_id, limit=MAX_MATCHES)
    named = reading.scan_of_trace(trace).filter(name__icontains=text).order_by("started_at")
    if (hidden := search.hidden_spans(trace.fleet_id)) is not None:
        named = named.exclude(hidden)
    found = {span.span_id for span in indexed} | set(named.values_list("span_id", flat=True)[:MAX_MATCHES])
    if not trace.ingested and redact(text) == text:  # the journal is not masked, and a match would tell
        runs = Run.objects.filter(trace_id=trace.trace_id, fleet=trace.fleet_id).values("id")
        if (hidden_runs := confidential.hidden_runs(trace.fleet_id)) is not None:
            runs = runs.exclude(id__in=hidden_runs)
        steps = Step.objects.filter(run__in=runs).exclude(span_id="").alias(text=Cast("content", TextField()))
        found.update(steps.filter(text__icontains=text).values_list("span_id", flat=True)[:MAX_MATCHES])
    return found
