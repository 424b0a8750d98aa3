"""What a run had to work with: the findings that it could pass on one by one, and all else that it learnt."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from apps.core.text import clip, one_line
from apps.evidence import diffs, failed_replies, lists, terms
from apps.evidence.terms import LONGEST_NAME, Terms
from apps.evidence.work import OUTSIDE, Call, Work
from apps.handoffs.models import Handoff
from apps.runs.states import Origin

MAX_CHARACTERS = 1_000_000
MAX_FINDINGS = 1000


@dataclass(eq=False)
class Finding:
    """A changed page, an item of a payload, or a sub-agent's answer."""

    label: str
    topic: str  # the page, contract or sub-agent role that it came from
    terms: Terms
    names: set[str] = field(default_factory=set)  # beside those in its text
    categories: set[str] = field(default_factory=set)  # what a role may be told to select by
    span_id: str = ""


class Material:
    def __init__(self, work: Work) -> None:
        self.work = work

    @cached_property
    def changes(self) -> list[Finding]:
        pages = [call for call in self.work.calls if call.page]
        urls = {call.record.subject for call in pages}
        common = set.intersection(*map(_words_of_address, urls)) if len(urls) > 1 else set()
        found: dict[str, Finding] = {}
        for call in pages:
            url = call.record.subject
            if call.value["is_diff"] and url not in found and (news := diffs.news(call.value["text"])):
                names = _words_of_address(url) - common
                found[url] = Finding(url, url, Terms(f"{url}\n{news}"), names, span_id=call.record.span_id)
        return list(found.values())

    @cached_property
    def items(self) -> list[Finding]:
        """Those of its payloads, or else of the entries that the chain left for it in memory."""
        schemas = {handoff.contract.name: handoff.contract_version.schema for handoff in self.work.received}
        items = [_item(item, name, _choices(schemas[name])) for name, item in self._handed_items()]
        if not items:
            stored = [version for version in self.work.read if version.trace_id == self.work.run.trace_id]
            items = [_item(item, it.key, set()) for it in stored for item in lists.items_of(it.value) or []]
        return items[:MAX_FINDINGS]

    def _handed_items(self) -> Iterator[tuple[str, Any]]:
        for name, payloads in self.payloads.items():
            for payload in payloads:
                items = lists.items_of(payload)
                is_branch = len(payloads) > 1 and not all(isinstance(it, list) for it in payload.values())
                yield from ((name, item) for item in ([payload] if is_branch else items or []))

    @cached_property
    def payloads(self) -> dict[str, list[Any]]:
        """By contract. One alone is read from the input, where `each` has cut its list down."""
        found: dict[str, list[Any]] = {}
        for handoff in self.work.received:
            found.setdefault(handoff.contract.name, []).append(self._as_received(handoff))
        return found

    def _as_received(self, handoff: Handoff) -> Any:
        if len(self.work.received) == 1 and isinstance(handoff.payload, dict):
            with suppress(ValueError):
                given = json.loads(self.work.run.input)
                if isinstance(given, dict) and given.keys() == handoff.payload.keys():
                    return given
        return handoff.payload

    @cached_property
    def sub_answers(self) -> list[Finding]:
        """Those that state a figure or an address. Any other may be a verdict, or say that nothing was found."""
        answers = [
            Finding(_label(call.value), call.record.subject, Terms(call.value), span_id=call.record.span_id)
            for call in self.work.results(Origin.SUB_AGENT)
            if isinstance(call.value, str)
        ]
        return [it for it in answers if any(not self.work.task.holds(figure) for figure in it.terms.figures)]

    @cached_property
    def found(self) -> list[str]:
        """What its own calls brought."""
        outside = [self._content(call) for call in self.work.results(*OUTSIDE)]
        return [*filter(None, outside), *(change.terms.text for change in self.changes)]

    def _content(self, call: Call) -> str:
        if call.page and call.reply is None:
            return "" if call.page["is_diff"] else call.page["text"]
        reply = call.value if call.reply is None else call.reply
        listing = lists.listed(reply)
        if failed_replies.complaint(reply) is not None or (listing and not listing[1]):
            return ""
        return terms.text_of(reply)

    @cached_property
    def handed(self) -> list[str]:
        """What other roles gave it. A payload with an empty list is nothing, whatever stands beside the list."""
        payloads = [payload for several in self.payloads.values() for payload in several]
        values = [payload for payload in payloads if lists.items_of(payload) != []]
        if self.work.run.predecessor_ids and not payloads:  # it ran elsewhere, with no hand-off declared
            values.append(self.work.run.input)
        values += [version.value for version in self.work.read]
        values += [call.value for call in self.work.results(Origin.SUB_AGENT)]
        return [text for value in values if (text := terms.text_of(value)).strip()]

    @cached_property
    def everything(self) -> Terms:
        return Terms("\n".join([*self.handed, *self.found])[:MAX_CHARACTERS])


def _item(item: Any, topic: str, choices: set[str]) -> Finding:
    texts = [str(leaf) for leaf in terms.leaves(item) if not isinstance(leaf, bool)]
    short = [text for text in texts if 0 < len(terms.words(text)) <= LONGEST_NAME]
    names = [text for text in short if text not in choices and len(text) > 2 and any(map(str.isalpha, text))]
    flags = [name for name, value in item.items() if value is True] if isinstance(item, dict) else []
    stated = [text for text in texts if text not in choices]
    return Finding(
        label=_label(next(iter(names or sorted(stated, key=len, reverse=True)), "")),
        topic=topic,
        terms=Terms("\n".join(stated)),
        names={name for text in names for name in _spellings(text)},
        categories={terms.phrase(text) for text in [*short, *flags]},
    )


def _spellings(name: str) -> set[str]:
    """A briefing says Acme for acme.example, and for Acme Holdings."""
    parts = terms.words(name)
    if "." in name and " " not in name:
        parts = parts[:-1]
    return {terms.phrase(name), *(part for part in parts if len(part) > 2 and part.isalpha())}


def _choices(schema: Any) -> set[str]:
    """The values of a contract's enums, which name a kind of item and not the item."""
    return {
        str(choice) for path, listed in lists.lists_in(schema, depth=12) if path.endswith(".enum") for choice in listed
    }


def _words_of_address(url: str) -> set[str]:
    address = urlsplit(url)
    site = (address.hostname or "").removeprefix("www.").rpartition(".")[0]
    return {word for word in terms.words(f"{site} {address.path}") if len(word) > 2 and word.isalpha()}


def _label(text: str) -> str:
    return clip(one_line(text[:200]), 50)
