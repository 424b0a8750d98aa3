"""`fetch_page` and `watch_page`."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from apps.agents.tools.base import (
    Call,
    Offer,
    Outside,
    Tool,
    ToolError,
    from_outside,
    listed_tools,
    object_schema,
    text_field,
    text_input,
)
from apps.core.secrets import mask
from apps.core.text import clip, digest, storable
from apps.memory import access, baselines
from apps.runs import placeholders
from apps.runs.lease import Lease
from apps.runs.vocabulary import Fault
from apps.web import diffs, pages

MAX_SHOWN_CHARACTERS = 60_000
MAX_STORED_DIFF_CHARACTERS = 150_000


class FetchPage(Tool):
    kind = "fetch_page"
    description = "Fetches a web page and returns its readable text."

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        if cls.kind in listed_tools(lease.run):
            schema = object_schema({"url": text_field("The page's full address.")})
            yield Offer(cls.kind, cls.kind, cls.description, schema)

    def subject(self, call: Call) -> str:
        return text_input(call, "url")

    def begin(self, call: Call) -> Outside:
        return Outside(lambda: _shown(_read(call.input["url"])))


class WatchPage(FetchPage):
    kind = "watch_page"
    description = (
        "Fetches a web page and returns what changed since your last successful run, as a diff: lines that begin "
        "with - are gone and lines with + are new. The raw diff is saved in shared memory, under the key in the result."
    )

    def begin(self, call: Call) -> Outside:
        before = baselines.find(call.run, call.input["url"])

        def compare() -> tuple[str, str | None]:
            text = _read(call.input["url"])
            return text, None if before is None else diffs.diff(before, text)

        return Outside(compare)

    def finish(self, call: Call, result: tuple[str, str | None]) -> str:
        (_, diff), url = result, call.input["url"]
        if diff is None:
            return f"First visit to {url}: a baseline was saved, and changes will show from the next run on."
        if not diff:
            return f"No changes on {url} since the last run."
        saved = f" The raw diff is in memory under the key {key}" if (key := _diff_key(call, diff)) else ""
        return f"{url} has changed.{saved}\n{_shown(diff)}"

    def keep(self, call: Call, result: tuple[str, str | None]) -> None:
        (text, diff), url = result, call.input["url"]
        if diff and (key := _diff_key(call, diff)):
            value = {"url": url, "diff": clip(diff, MAX_STORED_DIFF_CHARACTERS)}
            access.write(call.run, key, value, below_span=call.record.span_id)
        baselines.stage(call.run, url, text)


def _read(url: str) -> str:
    try:
        return mask(storable(pages.fetch_page(url).text))
    except pages.PageUnreadable as error:
        raise ToolError(f"Could not read {url}: {error}", Fault.SOURCE_UNREACHABLE, brief=str(error)) from error


def _shown(text: str) -> str:
    cut = len(text) - MAX_SHOWN_CHARACTERS
    return from_outside(text[:MAX_SHOWN_CHARACTERS]) + (f"\n{cut:,} more characters were left out." if cut > 0 else "")


def _diff_key(call: Call, diff: str) -> str:
    namespaces = call.run.role_version.spec.memory.write
    if not namespaces:
        return ""
    url = call.input["url"]
    address = urlsplit(url)
    page = re.sub(r"[^a-z0-9.]+", "-", f"{address.hostname}{address.path}".lower()).strip("-.")[:80]
    # The digest keeps a second change in the same week from overwriting the evidence for the first.
    return f"{namespaces[0]}/diffs/{placeholders.expand('{week}', call.run)}/{page}-{digest(url, diff)[:8]}"
