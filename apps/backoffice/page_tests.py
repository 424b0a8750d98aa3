"""“Test the pages”: reading sources as the scan will, and the form that narrows one."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from django import forms

from apps.backoffice.editors.fields import Line, Text
from apps.core.db import release_connection
from apps.core.text import digest
from apps.fleets.spec import SourceSpec
from apps.validation.schemas import show
from apps.web import pages, selectors
from apps.web.content import Format, Page, PageUnreadable, Wall

_DOWNLOADS_AT_ONCE = 25
_CHILDREN_AT_ONCE = 3
_ADVICE = {
    Wall.CONSENT: "The site wants its cookies accepted. Look for a feed, or another address with the same content.",
    Wall.BOT_CHECK: "The site turns programs away. Look for a feed, or another address with the same content.",
    Wall.SIGN_IN: "The site wants a password, and the scan cannot sign in. Look for a public address.",
    Wall.SHELL: "Scripts write this page’s content after it has loaded.",
    Wall.NOT_FOUND: "The site says that there is no such page. It may have moved.",
    Wall.MAINTENANCE: "The site says that it is down for now.",
    Wall.COLLAPSED: "It has next to nothing in common with the page as it was last read.",
}


class SourceForm(forms.Form):
    select = Line(
        label="Read only this part",
        example="the whole page",
        max_length=selectors.MAX_LENGTH,
        help_text="A CSS selector.",
    )
    ignore = Text(label="Leave out", rows=1, help_text="CSS selectors, one on each line, such as .advert or footer.")
    in_browser = forms.BooleanField(label="Always run the page’s scripts first", required=False)

    def __init__(self, data: Mapping[str, Any] | None, *, url: str) -> None:
        # Named for its address, so that it stays with its page when the list is edited.
        prefix = f"page-{digest(url)[:8]}"
        super().__init__(data and _with_pressed_button(data, prefix), prefix=prefix)
        self.url = url

    @classmethod
    def filled_in(cls, source: SourceSpec) -> "SourceForm":
        values = {"select": source.select, "ignore": "\n".join(source.ignore), "in_browser": source.render}
        blank = cls(None, url=source.url)
        return cls({blank.add_prefix(name): value for name, value in values.items()}, url=source.url)

    @property
    def source(self) -> SourceSpec:
        """Without what is not valid."""
        self.is_valid()
        typed = self.cleaned_data
        select, ignore = typed.get("select") or None, typed.get("ignore", [])
        return SourceSpec(url=self.url, select=select, ignore=ignore, render=typed["in_browser"])

    def clean_select(self) -> str:
        return _checked(self.cleaned_data["select"]) if self.cleaned_data["select"] else ""

    def clean_ignore(self) -> list[str]:
        return [_checked(line.strip()) for line in self.cleaned_data["ignore"].splitlines() if line.strip()]


def _with_pressed_button(data: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The buttons beside a proposed part fill in its selector."""
    typed = {name: data[name] for name in data}
    if only := typed.get(f"{prefix}-only"):
        typed[f"{prefix}-select"] = only
    if without := typed.get(f"{prefix}-without"):
        typed[f"{prefix}-ignore"] = f"{typed.get(f'{prefix}-ignore', '')}\n{without}".strip()
    return typed


def _checked(selector: str) -> str:
    if len(selector) > selectors.MAX_LENGTH or not selectors.is_valid(selector):
        raise forms.ValidationError(f"{show(selector)} is not a CSS selector. Write one such as #pricing.")
    return selector


@dataclass(frozen=True)
class PageTest:
    form: SourceForm
    page: Page | None
    problem: str

    @property
    def words(self) -> int:
        return len(self.page.text.split()) if self.page else 0

    @property
    def advice(self) -> str:
        if not (self.problem and self.page):
            return ""
        if self.page.wall:
            return _ADVICE[self.page.wall]
        return "Choose one of the parts below, or empty the field." if self.page.selection.select else ""

    @property
    def can_be_narrowed(self) -> bool:
        return self.form.has_changed() or (self.page is not None and self.page.format == Format.HTML)

    @property
    def can_be_accepted(self) -> bool:
        return bool(self.problem and self.page and self.page.wall and self.page.text)


def read_all(sources: list[SourceForm]) -> list[PageTest]:
    reader = pages.PageReader(at_once=_CHILDREN_AT_ONCE)
    release_connection()
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        return list(pool.map(lambda form: _read(reader, form, None), sources))


def read_one(form: SourceForm, baseline: Page | None) -> PageTest:
    release_connection()
    return _read(pages.PageReader(), form, baseline)


def _read(reader: pages.PageReader, form: SourceForm, baseline: Page | None) -> PageTest:
    try:
        page = reader.read(form.url, form.source.selection, baseline, propose_parts=True)
    except PageUnreadable as error:
        return PageTest(form, None, str(error))
    return PageTest(form, page, pages.objection(page, baseline))
