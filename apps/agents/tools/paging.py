"""Tells the model of a reply's `Link: rel="next"`, and how to get that page.

Where the tool's own fields can ask for it, the model is told their values. Otherwise it gets a value for NEXT_PAGE,
which is signed: a model must not be able to make up an address, or to pass a hook with one input and send another.
"""

import json
import re
from collections.abc import Collection
from typing import Any

import httpx2
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.agents.tools.base import ToolError
from apps.core.text import clip
from apps.privacy.secrets import mask
from apps.runs.states import Fault
from apps.web.http import Response

NEXT_PAGE = "next_page"
MAX_LINK_LENGTH = 4000

# httpx2's own reading ends an address at a semicolon, and the parameters at a second equals sign.
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATION = re.compile(r""";\s*rel\s*=\s*(?:["']([^"']*)|([^\s;,]+))""", re.IGNORECASE)


class Pages:
    """The pages of one call. `url` is the tool's own, with its secrets and without the input's query."""

    def __init__(self, tool: str, input: dict[str, Any], url: str) -> None:
        self.tool, self.input, self.url = tool, input, httpx2.URL(url.strip())

    def address(self, next_page: Any) -> str:
        reference, _, signature = str(next_page).rpartition("#")
        if not constant_time_compare(signature, self._signature(reference)):
            message = f"{NEXT_PAGE} must be exactly as a reply gave it, with the rest of the input unchanged."
            raise ToolError(message, Fault.BAD_CALL)
        path, _, query = reference.partition("?")
        own = [(name, value) for name, value in self.url.params.multi_items() if name not in httpx2.QueryParams(query)]
        query = "&".join(filter(None, [query, str(httpx2.QueryParams(tuple(own)))]))
        return str(self.url.copy_with(raw_path=f"{path or _path(self.url)}?{query}".rstrip("?").encode()))

    def note(self, response: Response, fields: Collection[str], *, may_follow: bool) -> str:
        """`fields` are those of the input that go into the query."""
        if (link := _next_link(response)) is None:
            return ""
        more = f"There is more. The next page is {clip(mask(str(link)), MAX_LINK_LENGTH)}"
        asked = httpx2.URL(response.url).params
        if not may_follow or link.host != self.url.host or len(str(link)) > MAX_LINK_LENGTH:
            return f"{more}, which {self.tool} cannot fetch. Say in your answer that the list is incomplete."
        changed = [name for name in link.params if link.params.get_list(name) != asked.get_list(name)]
        is_plain = all(name in fields and len(link.params.get_list(name)) == 1 for name in changed)
        if changed and is_plain and set(asked) <= {*link.params, *self.url.params}:
            values = ", ".join(f"{name} set to {link.params[name]}" for name in changed)
            return f"{more}\nTo get it, call {self.tool} again with {mask(values)}."
        reference = self._reference(link)
        addition = json.dumps({NEXT_PAGE: f"{reference}#{self._signature(reference)}"})[1:-1]
        return f"{more}\nTo get it, call {self.tool} again with the same input and one more field: {addition}"

    def _reference(self, link: httpx2.URL) -> str:
        """Without what the tool's own URL says, where a secret may stand."""
        own = self.url.params.multi_items()
        pairs = link.query.decode().split("&")
        query = "&".join(pair for pair in pairs if not set(httpx2.QueryParams(pair).multi_items()) & set(own))
        return f"{'' if _path(link) == _path(self.url) else _path(link)}?{query}"

    def _signature(self, reference: str) -> str:
        signed = json.dumps([self.tool, self.input, reference], sort_keys=True)
        return salted_hmac("fleetdash.next_page", signed, algorithm="sha256").hexdigest()[:12]


def _path(url: httpx2.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def _next_link(response: Response) -> httpx2.URL | None:
    for target, parameters in _LINK.findall(response.headers.get("link", "")):
        if (relation := _RELATION.search(parameters)) and "next" in (relation[1] or relation[2] or "").lower().split():
            try:
                return httpx2.URL(response.url).join(target.strip()).copy_with(userinfo=b"", fragment=None)
            except httpx2.InvalidURL:
                return None
    return None
