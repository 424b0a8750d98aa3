"""One role of a generated fleet, and the scripted model that plays it."""

from dataclasses import dataclass, field
from typing import Any

from tests.support.outside import Answer, ModelRequest, Raw, calls, says, tool

NOTHING = "NOTHING"
CACHE = "cache"  # a namespace in which nothing is ever written
_BAD_NEWS = (NOTHING, '"items": []', "gave no answer", "There is no entry")


@dataclass
class ScriptedRole:
    """It fetches its pages, reads its key, delegates, writes, hands over and answers. Bad news makes its work empty."""

    name: str
    definition: dict[str, Any] = field(default_factory=dict)
    pages: list[str] = field(default_factory=list)
    reads: str = ""
    writes: str = ""
    delegates: list["ScriptedRole"] = field(default_factory=list)
    contracts: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=lambda: ["a price rose"])
    answer: str = "A price rose, and here is what that means for us."

    # What faults and noise change
    extra_turns: list[Answer] = field(default_factory=list)
    interruptions: list[Answer | Raw] = field(default_factory=list)  # each answers one request, in position of its turn
    always: Answer | Raw | None = None
    bad_payloads: int = 0
    answers_empty: bool = False
    writes_when_empty: bool = True
    passes_on_junk: bool = False

    def __call__(self, request: ModelRequest) -> Answer | Raw:
        if self.interruptions:
            return self.interruptions.pop(0)
        if self.always:
            return self.always
        news = request.text.replace(f"There is no entry '{CACHE}", "")
        if self.delegated_twice:
            news = news.replace("gave no answer", "", 1)
        turns = self._turns(empty=self.answers_empty or any(sign in news for sign in _BAD_NEWS))
        return turns[min(request.turn, len(turns) - 1)]

    @property
    def delegated_twice(self) -> bool:
        return any(block.get("name") == "delegate" for turn in self.extra_turns for block in turn.content)

    def _turns(self, *, empty: bool) -> list[Answer]:
        first = [tool("fetch_page", url=url) for url in self.pages]
        first += [tool("memory_read", key=self.reads)] if self.reads else []
        turns = [calls(*first), *self.extra_turns]
        if self.delegates:
            turns.append(calls(*(tool("delegate", role=other.name, task="Look into it.") for other in self.delegates)))
        items = [NOTHING] if self.passes_on_junk else [] if empty else self.items
        turns += [self._hand_over(entries=1)] * self.bad_payloads
        last = self._hand_over(items=items).content
        if self.writes and (self.writes_when_empty or not empty):
            last = [tool("memory_write", key=self.writes, value=items), *last]
        answer = says(NOTHING if empty else self.answer)
        return [*turns, *([calls(*last)] if last else []), answer]

    def _hand_over(self, **payload: Any) -> Answer:
        return calls(*(tool(f"handoff_{contract}", **payload) for contract in self.contracts))
