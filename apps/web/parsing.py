"""From a site's answer to a page, whatever its format. This runs in a child process."""

import re
from dataclasses import replace

from w3lib.encoding import html_to_unicode

from apps.core.text import storable
from apps.web import feeds, json_values, outline, pdf, readable, selectors, walls
from apps.web.content import Download, Format, Page, PageUnreadable, Selection, Wall
from apps.web.outline import Block

MAX_TEXT_CHARACTERS = 5_000_000

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNDECLARED_TYPES = ("", "application/octet-stream")
_TEXT_TYPE = re.compile(r"text/.+|application/(.+\+|x-)?(json|ndjson|xml|yaml|markdown)")
_HTML_START = re.compile(r"\s*<(!doctype html|!--|html|head|body|div|h1|p)\b", re.IGNORECASE)
_BINARY = re.compile(r"[\x00-\x08]")


def is_pdf(download: Download) -> bool:
    return download.body[:1024].lstrip().startswith(b"%PDF-")


def parse(download: Download, selection: Selection, baseline: Page | None, propose_parts: bool) -> Page:
    if is_pdf(download):
        return _read_pdf(download, baseline)
    text = storable(html_to_unicode(download.content_type, download.body)[1])
    is_html = _is_html(download, text)
    if feeds.is_feed(text):
        title, blocks = feeds.read(text)
        page = _page(download, title, blocks, Format.FEED)
    elif is_html and json_values.parse(text) is None:
        page = _read_html(download, text, selection, baseline, propose_parts)
    else:
        page = _read_text(download, text, baseline)
    if is_html and baseline and baseline.is_legacy:
        page = replace(page, legacy_text=readable.read(readable.parse(text), legacy=True).text)
    if not page.wall and _has_lost_its_format(page, baseline):
        page = replace(page, wall=Wall.COLLAPSED)
    return page


def _is_html(download: Download, text: str) -> bool:
    media_type = download.content_type.partition(";")[0].strip().lower()
    if media_type in _UNDECLARED_TYPES and not _BINARY.search(text[:1024]):
        return bool(_HTML_START.match(text))
    if media_type == "application/pdf":
        raise PageUnreadable("damaged, or not a PDF")
    if not _TEXT_TYPE.fullmatch(media_type):
        raise PageUnreadable("not a text page")
    return media_type in _HTML_TYPES


def _read_html(download: Download, html: str, selection: Selection, baseline: Page | None, propose: bool) -> Page:
    tree = readable.parse(html)
    markup = walls.Markup.of(tree)
    parts = selectors.propose(tree) if propose else []
    # The whole page is judged, since a part of it or what is left of it may well be short.
    read = readable.read(tree)
    visit = walls.Visit(download, read.title, read.blocks, markup, baseline)
    wall = Wall.CONSENT if read.is_consent_wall else visit.wall()
    blocks = read.blocks
    if not wall and (selection.select or selection.ignore):
        selectors.remove(tree, selection.ignore)
        chosen = selectors.find(tree, selection.select or "body")
        blocks = readable.read(tree, chosen).blocks if chosen else []
        if chosen and markup.has_scripts and _is_unfilled(blocks):
            wall = Wall.SHELL
        elif blocks and walls.Visit(download, read.title, blocks, markup, baseline).has_collapsed:
            wall = Wall.COLLAPSED
    page = _page(download, read.title, blocks, Format.HTML)
    return replace(page, wall=wall, has_password_field=markup.has_password_field, parts=parts)


def _is_unfilled(blocks: list[Block]) -> bool:
    return not blocks or walls.by_wording([block.text for block in blocks]) == Wall.SHELL


def _read_pdf(download: Download, baseline: Page | None) -> Page:
    texts = pdf.read(download.body, MAX_TEXT_CHARACTERS)
    lines = [readable.tidy(line) for text in texts for line in text.splitlines()]
    return _judged(download, list(filter(None, lines)), Format.PDF, baseline)


def _read_text(download: Download, text: str, baseline: Page | None) -> Page:
    text = "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")
    value = json_values.parse(text)
    if value is None:
        return _judged(download, text.split("\n"), Format.TEXT, baseline)
    before = json_values.parse(baseline.text) if baseline else None
    is_other = before is not None and json_values.have_nothing_in_common(before, value)
    return Page(download.url, "", text, Format.JSON, wall=Wall.COLLAPSED if is_other else None)


def _judged(download: Download, lines: list[str], format: Format, baseline: Page | None) -> Page:
    """A text with no markup. Only one that is short, or much shorter than it was, can be a wall."""
    page = Page(download.url, "", _joined(lines), format)
    if len(page.text) >= walls.SHORT_PAGE_CHARACTERS:
        return page
    blocks = [Block(line, prose_words=len(line.split())) for line in lines if line]
    wall = walls.Visit(download, "", blocks, walls.Markup(), baseline).wall()
    return replace(page, wall=None if wall == Wall.SHELL else wall)


def _has_lost_its_format(page: Page, baseline: Page | None) -> bool:
    """A feed or JSON has turned into something else, or a feed has no entries left."""
    if baseline is None or baseline.format not in (Format.FEED, Format.JSON):
        return False
    is_emptied = page.format == Format.FEED and len(page.parents) == 1 and len(baseline.parents) > 1
    return page.format != baseline.format or is_emptied


def _page(download: Download, title: str, blocks: list[Block], format: Format) -> Page:
    text = _joined([block.text for block in blocks])
    return Page(download.url, title, text, format, parents=outline.parents_of(blocks))


def _joined(lines: list[str]) -> str:
    if sum(map(len, lines)) > MAX_TEXT_CHARACTERS:
        raise PageUnreadable(f"more than {MAX_TEXT_CHARACTERS:,} characters of text")
    return "\n".join(lines)
