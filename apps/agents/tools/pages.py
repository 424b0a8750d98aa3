"""`fetch_page` and `watch_page`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from apps.agents.tools.base import (
    Blocking,
    Call,
    Offer,
    Result,
    Tool,
    ToolError,
    from_outside,
    listed_tools,
    object_schema,
    text_field,
    text_input,
)
from apps.core.errors import Forbidden, Refused
from apps.core.text import clip, digest
from apps.memory import access, baselines
from apps.runs import placeholders
from apps.runs.labels import Label, SourceKind
from apps.runs.lease import Lease
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault, Origin
from apps.web import pages
from apps.web.content import Page, PageUnreadable, Selection, Wall

MAX_SHOWN_CHARACTERS = 60_000
MAX_STORED_DIFF_CHARACTERS = 150_000

_SAVED_UNDER = re.compile(r"in memory under the key (.+)$")
_OFFSET = {"type": "integer", "minimum": 0, "description": "Only to read on, where a result says that it was cut."}


@dataclass(frozen=True)
class Reading:
    page: Page
    diff: str | None = None  # None where there was nothing to compare with
    had_baseline: bool = False

    @property
    def text(self) -> str:
        return self.page.text if self.diff is None else self.diff


class FetchPage(Tool):
    kind = "fetch_page"
    origin = Origin.WEB
    description = "Fetches a web page, feed, JSON file or PDF and returns its readable text."

    def __init__(self, offer: Offer) -> None:
        super().__init__(offer)
        self.reader = pages.PageReader()
        self._cut: dict[str, Reading] = {}  # so that the rest belongs to the same visit as the start

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        if cls.kind in listed_tools(lease.run):
            schema = object_schema({"url": text_field("The page's full address.")}, {"offset": _OFFSET})
            yield Offer(cls.kind, cls.kind, cls.description, schema)

    @property
    def read_only(self) -> bool:
        return True

    def subject(self, call: Call) -> str:
        return text_input(call, "url")

    def begin(self, call: Call) -> Blocking:
        url = call.input["url"]
        if _offset(call) and (reading := self._cut.get(url)):
            return Blocking(lambda: reading)
        selection, baseline = _selection(call.run, url), self._baseline(call)

        def visit() -> Reading:
            try:
                page = self.reader.read(url, selection, baseline)
                if objection := pages.objection(page, baseline):
                    raise _unreadable(url, objection, page)
                return self._compare(page, baseline)
            except PageUnreadable as error:
                raise _unreadable(url, str(error)) from error

        return Blocking(visit)

    def label(self, call: Call) -> None:
        call.is_source_of(Label.UNTRUSTED, SourceKind.PAGE, _bare(text_input(call, "url")))

    def finish(self, call: Call, reading: Reading) -> Result:
        text, start = reading.text, _offset(call)
        if start and start >= len(text):
            raise ToolError(f"There is nothing at offset {start}: the text ends at {len(text)}.", Fault.BAD_CALL)
        end = start + MAX_SHOWN_CHARACTERS
        shown = from_outside(text[start:end])
        if end < len(text):
            self._cut[call.input["url"]] = reading
            shown += f"\n{len(text) - end:,} more characters were left out. To read on, call again with offset {end}."
        value = {"text": text[start:end], "is_diff": reading.diff is not None, "offset": start, "length": len(text)}
        return self.result(call, value, shown=self._introduced(call, reading, shown))

    def _introduced(self, call: Call, reading: Reading, shown: str) -> str:
        return shown

    def _baseline(self, call: Call) -> Page | None:
        return baselines.published(call.run, call.input["url"])

    def _compare(self, page: Page, baseline: Page | None) -> Reading:
        return Reading(page)


class WatchPage(FetchPage):
    kind = "watch_page"
    description = (
        "Fetches a web page, feed, JSON file or PDF and returns what changed since your last successful run, as a "
        "diff: lines that begin with - are gone, lines with + are new, and @@ names the heading above them. ✓ and ✗ "
        "are icons, and ~~text~~ is struck out. The raw diff is saved in shared memory, under the key in the result."
    )

    def _introduced(self, call: Call, reading: Reading, shown: str) -> str:
        url = call.input["url"]
        if reading.diff == "":
            return f"No changes on {url} since the last run."
        if _offset(call):
            return shown
        if reading.diff:
            key = _diff_key(call, reading.diff)
            saved = f" The raw diff is in memory under the key {key}" if key else ""
            return f"{url} has changed.{saved}\n{shown}"
        occasion = f"{url} is now read in another way" if reading.had_baseline else f"First visit to {url}"
        return f"{occasion}: a baseline was saved, and changes will show from the next run on. It says:\n{shown}"

    def save(self, call: Call, reading: Reading) -> None:
        if _offset(call):  # only a call that showed the start may move the baseline
            return
        url = call.input["url"]
        if reading.diff and (key := _diff_key(call, reading.diff)):
            _save_diff(call, key, reading.diff)
        baselines.stage(call.run, url, reading.page)

    def save_again(self, call: Call, recorded: ToolCall, shown: str) -> None:
        if _offset(call) or not (saved := _SAVED_UNDER.search(shown.partition("\n")[0])):
            return
        if version := recorded.run.memory_writes.filter(key=saved[1]).first():
            with suppress(Forbidden):  # the replay has taken the grant away
                access.write(call.run, version.key, version.value, below_span=call.record.span_id)

    def save_other(self, call: Call, shown: str) -> None:
        first_line, _, rest = shown.partition("\n")
        if saved := _SAVED_UNDER.search(first_line):
            diff = rest.removeprefix("<outside_data>\n").partition("\n</outside_data>")[0]
            with suppress(Refused):  # a person wrote this key
                _save_diff(call, saved[1], diff)

    def _baseline(self, call: Call) -> Page | None:
        baseline = super()._baseline(call)
        if baseline or _offset(call):
            return baseline
        return baselines.staged(call.run, call.input["url"])

    def _compare(self, page: Page, baseline: Page | None) -> Reading:
        if baseline is None:
            return Reading(page)
        diff = self.reader.changes(baseline, page, first_characters=MAX_SHOWN_CHARACTERS)
        return Reading(page, diff, had_baseline=True)


def _unreadable(url: str, reason: str, page: Page | None = None) -> ToolError:
    message = f"Could not read {url}: {reason}"
    if page and page.wall == Wall.COLLAPSED:  # what is left may be the news itself, such as "We have shut down"
        message += f". It may be an error page, or a real notice. It now says:\n{from_outside(clip(page.text, 1000))}"
    return ToolError(message, Fault.SOURCE_UNREACHABLE, brief=reason)


def _bare(url: str) -> str:
    """Without a password or a query, since it is quoted in approvals and alerts."""
    return re.sub(r"//[^/]*@", "//", re.split(r"[?#]", url)[0], count=1)


def _offset(call: Call) -> int:
    return int(call.input.get("offset", 0))


def _selection(run: Run, url: str) -> Selection:
    """As the role's sources have it, or else those of the run that delegated to it."""
    if source := run.role_version.spec.source(url):
        return source.selection
    return _selection(run.parent, url) if run.parent else Selection()


def _save_diff(call: Call, key: str, diff: str) -> None:
    value = {"url": call.input["url"], "diff": clip(diff, MAX_STORED_DIFF_CHARACTERS)}
    access.write(call.run, key, value, below_span=call.record.span_id)


def _diff_key(call: Call, diff: str) -> str:
    namespaces = call.run.role_version.spec.memory.write
    if not namespaces:
        return ""
    url = call.input["url"]
    address = urlsplit(url)
    page = re.sub(r"[^a-z0-9.]+", "-", f"{address.hostname}{address.path}".lower()).strip("-.")[:80]
    # The digest keeps a second change in the same week from overwriting the evidence for the first.
    return f"{namespaces[0]}/diffs/{placeholders.expand('{week}', call.run)}/{page}-{digest(url, diff)[:8]}"
