"""Figures in an outcome's answer that no source holds."""

from apps.evidence.material import Material
from apps.evidence.records import MAX_SUBJECTS, Evidence, Kind, Sign, Tally
from apps.evidence.work import Work
from apps.provenance import tracing
from apps.provenance.tracing import Status as Source


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    """A misquote is a fault in any outcome. Any other figure without a source is one only under `sourced`."""
    if not work.outcomes or not work.has_an_answer:
        return
    figures = tracing.trace(work.run, work.run.output)
    traced = [figure for figure in figures if figure.status in (Source.SOURCED, Source.DERIVED)]
    evidence.figures = Tally(count=len(traced), total=len(figures))
    is_strict = any(outcome.sourced for outcome in work.outcomes.values())
    unsourced = (figure for figure in figures if figure.status == Source.UNSOURCED)
    faulty = {figure.text: figure for figure in unsourced if is_strict or figure.instead_of}
    for figure in list(faulty.values())[:MAX_SUBJECTS]:
        sign = Sign(kind=Kind.UNSUPPORTED_FIGURE, subjects=[figure.text[:100]], span_id=figure.span_id)
        sign.other_run_id, sign.detail, sign.certain = figure.run_id, figure.instead_of or "", is_strict
        sign.topic = figure.subject
        evidence.signs.append(sign)
