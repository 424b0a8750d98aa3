"""Answers whose figures can be opened to show where they came from."""

from collections import Counter
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.core.errors import Forbidden
from apps.core.text import clip, storable
from apps.dashboard import marks
from apps.dashboard.statuses import Look
from apps.dashboard.templatetags.ui import MARKDOWN_CHARACTERS, icon
from apps.provenance import inquiries, tracing
from apps.provenance.tracing import Status, Traced
from apps.runs.models import Run

_LOOKS = {
    Status.SOURCED: Look("good", "check", gettext_lazy("From a source")),
    Status.DERIVED: Look("idle", "check", gettext_lazy("Worked out")),
    Status.UNSOURCED: Look("warn", "warning", gettext_lazy("No source")),
    Status.UNKNOWN: Look("idle", "why", gettext_lazy("Cannot be traced")),
}

register = template.Library()
register.filter("origin", inquiries.origin)


@register.inclusion_tag("dashboard/sources/answer.html")
def traced_answer(
    run: Run, text: str, name: object = "figure", limit: int = MARKDOWN_CHARACTERS, download: str = ""
) -> dict[str, Any]:
    """`text` is the run's answer, perhaps masked. Where a page shows one answer twice, each needs its own `name`."""
    shown = storable(text[:limit])
    try:
        figures = tracing.trace(run, shown)[: tracing.MAX_TRACED_FIGURES]
    except Forbidden:  # they lead to something confidential
        figures = []
    ids = [f"{name}-{run.short_id}-{number}" for number in range(len(figures))]
    html = marks.marked(shown, figures, lambda number, words: _button(figures[number], ids[number], words))
    counts = Counter(figure.status for figure in figures)
    return {
        "html": mark_safe(html),
        "limit": limit,
        "download": download,
        "size": len(text),
        "figures": list(zip(ids, figures, strict=True)),
        "counts": {str(status): counts[status] for status in Status},
    }


@register.filter
def figure_look(figure: Traced) -> Look:
    return _LOOKS[figure.status]


@register.simple_tag
def passage(excerpt: str, found: str) -> SafeString:
    """With what was found in it highlighted. It stands in the middle, where the same may stand twice."""
    starts = [start for start in range(len(excerpt)) if found and excerpt.startswith(found, start)]
    alone = [start for start in starts if not excerpt[start - 1 : start].isdigit()]
    start = min(alone, key=lambda start: abs(start - len(excerpt) // 2), default=None)
    if start is None:
        return format_html('<blockquote class="passage">{}</blockquote>', excerpt)
    parts = excerpt[:start], found, excerpt[start + len(found) :]
    return format_html('<blockquote class="passage">{}<mark>{}</mark>{}</blockquote>', *parts)


def _button(figure: Traced, target: str, words: str) -> str:
    """`words` have been through the sanitiser."""
    look = _LOOKS[figure.status]
    label = _("%(figure)s: %(status)s") % {"figure": clip(figure.text, 100), "status": look.word}
    if figure.status == Status.UNSOURCED:
        label = _("%(figure)s: no source, first written by %(role)s")
        label %= {"figure": clip(figure.text, 100), "role": figure.role}
    sign = icon(look.icon) if figure.status == Status.UNSOURCED or not words else ""
    html = '<button type="button" class="figure {}" popovertarget="{}" aria-label="{}" title="{}">{}{}</button>'
    return format_html(html, figure.status, target, label, label, mark_safe(words), sign)
