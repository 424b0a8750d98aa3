"""A request as the rules see it, and what they answer with."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

_OUTSIDE_TAG = re.compile(r"</?outside_data>\n?")
_CORRECTION = re.compile(r"\AA person corrected your input .*?\n\n", re.DOTALL)


@dataclass(frozen=True)
class Call:
    tool: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Result(Call):
    text: str
    failed: bool

    @property
    def json(self) -> dict[str, Any]:
        return {} if self.failed else json_object(_CORRECTION.sub("", self.text))


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: list[Call] = field(default_factory=list)


@dataclass(frozen=True)
class Turn:
    system: str
    tools: dict[str, dict[str, Any]]
    said: list[str]  # each message of the user, the newest last
    rounds: list[list[Result]]  # since the newest message: the results of each reply's calls

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Turn":
        said: list[str] = []
        rounds: list[list[Result]] = []
        calls: dict[str, dict[str, Any]] = {}
        for message in body["messages"]:
            blocks = _blocks(message["content"])
            calls |= {block["id"]: block for block in blocks if block["type"] == "tool_use"}
            if results := [_result(block, calls) for block in blocks if block["type"] == "tool_result"]:
                rounds.append(results)
            elif message["role"] == "user":
                said.append(blocks[-1].get("text", ""))  # blocks before it are notes from fleetdash
                rounds = []
        tools = {tool["name"]: tool for tool in body.get("tools", [])}
        return cls(_text(body.get("system", "")), tools, said or [""], rounds)

    @property
    def task(self) -> str:
        return self.said[-1]

    def results(self, tool: str) -> list[Result]:
        return [result for results in self.rounds for result in results if result.tool == tool]


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def untagged(text: str) -> str:
    return _OUTSIDE_TAG.sub("", text).strip()


def words(text: str) -> set[str]:
    """Cut to their beginnings, so that "refunds" meets "refund"."""
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())}


def _result(block: dict[str, Any], calls: dict[str, dict[str, Any]]) -> Result:
    call = calls[block["tool_use_id"]]
    return Result(call["name"], call["input"], _text(block.get("content", "")), bool(block.get("is_error")))


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: str | list[dict[str, Any]]) -> str:
    return "\n".join(block.get("text", "") for block in _blocks(content))
