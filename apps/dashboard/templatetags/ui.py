"""The components that pages are made of: `{% load ui %}`. Their HTML is in `templates/components/`."""

import re
from datetime import datetime, tzinfo
from typing import Any

from django import template
from django.forms import BoundField
from django.http import HttpRequest
from django.template import Context
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from apps.core.money import money
from apps.core.text import as_text, clip, storable
from apps.dashboard import formats, icons, live, statuses
from apps.dashboard.pager import Page
from apps.fleets.models import Fleet
from apps.privacy import confidential
from apps.runs.models import Run
from apps.web import diffs

PAYLOAD_CHARACTERS = 20_000
MARKDOWN_CHARACTERS = 100_000
DIFF_LINES = 1000
CHANGE_NOTICE = "change-notice"
_BACKTICKS = re.compile(r"`([^`\n]+)`")

register = template.Library()
register.filter("shown", confidential.shown)
for _format in (formats.duration, formats.tokens, money, formats.percent):
    register.filter(_format)


def _component(name: str, /, **values: Any) -> SafeString:
    return render_to_string(f"components/{name}.html", values)


@register.simple_tag
def icon(name: str) -> SafeString:
    path = icons.PATHS[name]
    return format_html(
        '<svg class="icon icon-{}" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>', name, path
    )


@register.simple_tag
def glyph(name: str, x: int = 0, y: int = 0) -> SafeString:
    """An icon inside a drawing."""
    html = '<g transform="translate({} {})"><path class="glyph icon-{}" d="{}"/></g>'
    return format_html(html, x, y, name, icons.PATHS[name])


@register.filter
def look(subject: Run | statuses.Look | str) -> statuses.Look:
    if isinstance(subject, statuses.Look):
        return subject
    return statuses.of_run(subject) if isinstance(subject, Run) else statuses.of_state(str(subject))


@register.simple_tag
def status(subject: Run | statuses.Look | str, word: str = "", *, pill: bool = False, bare: bool = False) -> SafeString:
    """Give it the run and not `run.status`, which cannot tell a clean success from one with errors."""
    shown = look(subject)
    if bare:
        html = '<span class="status {0}" role="img" title="{2}" aria-label="{2}">{1}</span>'
    else:
        html = '<span class="status {0} pill">{1}{2}</span>' if pill else '<span class="status {0}">{1}{2}</span>'
    return format_html(html, shown.tone, icon(shown.icon), word or shown.word)


@register.simple_tag
def when(moment: datetime | None, zone: tzinfo | None = None, *, exact: bool = False) -> str:
    """Relative, with the exact time on hover. Outside a fleet's page, give it the zone."""
    if not moment:
        return formats.NOTHING
    local = timezone.localtime(moment, zone)
    full = formats.exact(local)
    shown = full if exact else formats.relative(local)
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(timespec="seconds"), full, shown)


@register.filter
def markdown(text: str | None) -> SafeString:
    """Sanitised, and no image loads."""
    text = storable(str(text or ""))
    html = mark_safe(formats.markdown(text[:MARKDOWN_CHARACTERS]))
    return _component("markdown", html=html, shown=MARKDOWN_CHARACTERS, size=len(text))


@register.filter
def with_code(sentence: str) -> SafeString:
    """Sets what stands in backticks as code. All of it stays text."""
    return mark_safe(_BACKTICKS.sub(r"<code>\1</code>", escape(sentence)))


@register.filter
def brief(value: object, limit: int = 200) -> str:
    """The start of any text or JSON value, however large."""
    return formats.NOTHING if value in (None, "") else storable(clip(as_text(value), limit))


@register.simple_tag
def run_link(run: Run, span_id: str = "", fleet: Fleet | None = None) -> SafeString:
    """With a span and the run's fleet, it leads to that span."""
    if span_id and fleet:
        return _component("run_link", run=run, url=reverse("dashboard:span", args=[fleet.slug, run.trace_id, span_id]))
    return _component("run_link", run=run, url=reverse("dashboard:run", args=[run.id]))


@register.simple_tag
def payload(value: object, download: str = "", limit: int = PAYLOAD_CHARACTERS) -> SafeString:
    text = formats.payload(value)
    return _component("payload", text=storable(text[:limit]), shown=limit, size=len(text), download=download)


@register.simple_tag
def diff(before: object, after: object) -> SafeString:
    return unified_diff(diffs.diff(formats.payload(before), formats.payload(after)))


@register.simple_tag
def unified_diff(text: str) -> SafeString:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    lines = storable(text[:MARKDOWN_CHARACTERS]).splitlines()[:DIFF_LINES]
    rows = [(kinds.get(line[:1], "same"), line) for line in lines]
    return _component("diff", rows=rows, cut=len(text) > MARKDOWN_CHARACTERS or text.count("\n") >= DIFF_LINES)


@register.simple_block_tag
def card(content: str, title: str = "", *, hint: str = "", url: str = "", link: str = "", flush: bool = False) -> str:
    """`flush` is for a table or a list. Pad any other part of such a card with `.card-body`."""
    return _component("card", content=content, title=title, hint=hint, url=url, link=link, flush=flush)


@register.simple_block_tag
def table(content: str, label: str) -> SafeString:
    """A wide table scrolls inside its card, and the keyboard can reach the scrolling."""
    return _component("table", content=content, label=label)


@register.simple_block_tag
def notice(content: str, tone: str = "info") -> SafeString:
    symbol = {"good": "check-circle", "warn": "warning", "bad": "x-circle"}.get(tone, "info")
    return _component("notice", content=content, tone=tone, symbol=symbol)


@register.simple_block_tag
def empty(content: str, title: str, icon: str = "circle") -> SafeString:
    return _component("empty", content=content, title=title, symbol=icon)


@register.simple_tag
def stat(
    label: str, value: object, *, of: object = "", hint: str = "", url: str = "", tone: str = "", share: Any = None
) -> SafeString:
    """One figure in a `<div class="stats">`. `share`, from 0 to 1, draws a meter."""
    filled = None if share in (None, "") else f"{min(1, share):.1%}"
    return _component("stat", label=label, value=value, of=of, hint=hint, url=url, tone=tone, filled=filled)


@register.simple_tag(takes_context=True)
def action(
    context: Context, url: str, label: str, *, icon: str = "", style: str = "", confirm: str = "", **fields: object
) -> str:
    """A button that posts `fields` to `url`. Without a URL there is no button."""
    values = {"url": url, "label": label, "symbol": icon, "style": style, "confirm": confirm, "fields": fields.items()}
    return _component("action", csrf_token=context.get("csrf_token"), **values) if url else ""


@register.simple_tag
def field(bound: BoundField) -> SafeString:
    return _component("field", field=bound)


@register.simple_tag
def form_fields(form: Any) -> SafeString:
    return _component("form", form=form)


@register.simple_tag
def tab(url: str, label: str, current: object = False, count: int | None = None) -> SafeString:
    """Inside a `<nav class="tabs">`, or `class="segments"` for a small switch."""
    return _component("tab", url=url, label=label, current=current, count=count)


@register.simple_tag
def pager(page: Page[Any], next_label: str = "Older", first_label: str = "Newest") -> SafeString:
    return _component("pager", page=page, next_label=next_label, first_label=first_label)


@register.simple_block_tag(takes_context=True, name="live")
def live_region(
    context: Context, content: str, id: str, *, every: int = 3, stop: object = False, url: str = ""
) -> SafeString:
    """Polls its own page, or `url` if that has the same tag, and merges the new HTML in place until `stop`.

    Give an `id` to each row that can come, go or move, and to a `<details>` whose neighbours can.
    An element with `data-keep` is left alone, which suits content that was loaded on demand.
    In a list that people work through, keep a finished row in place, so that the next button does not move.
    """
    request = context["request"]
    return _region(request, id, content, live.version_of(request, id, content), every=every, stop=stop, url=url)


@register.simple_tag(takes_context=True)
def change_notice(context: Context, findings: object, headline: str, *, stopped: object) -> str:
    """Inside a live region that stops, so that nothing moves under its reader: says so when `findings` change later."""
    request = context["request"]
    is_polled = live.polled_region(request) == CHANGE_NOTICE
    if not (stopped or is_polled):
        return ""
    version = live.version_of(request, CHANGE_NOTICE, repr(findings))
    has_changed = is_polled and not live.browser_has(request, version)
    content = _component("change_notice", headline=headline, url=request.get_full_path()) if has_changed else ""
    return _region(request, CHANGE_NOTICE, content, version, every=10, stop=has_changed)


def _region(
    request: HttpRequest, id: str, content: str, version: str, *, every: int, stop: object, url: str = ""
) -> SafeString:
    address = url or request.get_full_path()
    html = _component("live", content=content, id=id, every=every, stop=stop, url=address, version=version)
    live.store(request, id, live.Region(html, version, bool(stop)))
    return html


@register.filter
def is_hidden(row: Any) -> bool:
    return confidential.hides(row or None)
