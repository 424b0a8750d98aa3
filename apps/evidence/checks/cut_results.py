"""Results that fleetdash cut, and whose rest the model never asked for."""

from collections import defaultdict
from collections.abc import Iterator

from apps.agents.results import MAX_RESULT_CHARACTERS
from apps.agents.tools.pages import WatchPage
from apps.core.text import as_text
from apps.evidence.material import Material
from apps.evidence.records import Evidence, Kind, Sign
from apps.evidence.work import Call, Work
from apps.runs.models import Step


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    if work.role.observed:
        return
    clearings = (step for step in work.steps if step.kind == Step.Kind.CLEARING)
    # A result that is cleared altogether has been read. One that keeps its start has not.
    kept = {cut["step"]: cut["keep"] for step in clearings for cut in step.content if cut.get("keep")}
    readings: defaultdict[tuple[str, str], list[Call]] = defaultdict(list)
    for call in work.calls:
        if call.worked and not _is_first_visit(call):
            about = call.record.subject if call.page else call.record.request_digest
            readings[call.record.name, about].append(call)
    for (tool, _about), calls in readings.items():
        seen, length = _seen(calls, kept), _length(calls[-1])
        if seen < length:
            subject, span_id = calls[0].record.subject or tool, calls[0].record.span_id
            sign = Sign(kind=Kind.RESULT_TRUNCATED, subjects=[subject], span_id=span_id, count=seen, total=length)
            evidence.signs.append(sign)


def _is_first_visit(call: Call) -> bool:
    """All of the page became the baseline, so nothing is lost."""
    return call.record.name == WatchPage.kind and call.page is not None and not call.page["is_diff"]


def _length(call: Call) -> int:
    return call.page["length"] if call.page else len(as_text(call.value))


def _seen(calls: list[Call], kept: dict[int, int]) -> int:
    """How many characters the model was shown, counted once each."""
    seen = reached = 0
    for start, end in sorted(_stretches(calls, kept)):
        seen += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return seen


def _stretches(calls: list[Call], kept: dict[int, int]) -> Iterator[tuple[int, int]]:
    for call in calls:
        start, size = (call.page["offset"], len(call.page["text"])) if call.page else (0, _length(call))
        limit = kept.get(call.result.pk, MAX_RESULT_CHARACTERS) if call.result else 0
        yield start, start + min(size, limit)
