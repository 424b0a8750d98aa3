"""How a scenario is written: chains of runs, each run a list of replies, each call with what its service answers."""

from dataclasses import dataclass, field
from typing import Any

from tests.support.outside import Answer, Raw

OUTCOME = "result"
SITE = "$SITE"  # stands for the address of the fake services

Json = dict[str, Any]


@dataclass
class Call:
    name: str
    input: Json
    served: Raw | None = None
    fails: bool = False
    shows: str = ""  # text that the result must hold
    sub_agent: "Run | None" = None


# Text alone is a final answer. In a list, it is what the model says beside its calls.
Reply = str | Call | list[str | Call] | Answer | Raw


@dataclass
class Run:
    role: str
    replies: list[Reply]
    status: str
    task: str = ""  # of a sub-agent

    @property
    def calls(self) -> list[Call]:
        return [call for reply in self.replies for call in calls_in(reply)]


@dataclass
class Chain:
    input: str
    runs: list[Run]  # the first is started, and the others follow by hand-off


@dataclass
class Scenario:
    fleet: Json
    chains: list[Chain]  # the last is diagnosed
    cause: tuple[str, str] | None = None  # role and code
    documents: dict[str, str] = field(default_factory=dict)


def calls_in(reply: Reply) -> list[Call]:
    parts = reply if isinstance(reply, list) else [reply]
    return [part for part in parts if isinstance(part, Call)]


def chain(input: str, *runs: Run) -> Chain:
    return Chain(input, list(runs))


def run(role: str, *replies: Reply, status: str = "succeeded") -> Run:
    return Run(role, list(replies), status)


def http_tool(name: str, description: str, input: Json, method: str = "GET") -> Json:
    return {name: {"description": description, "input": input, "http": {"method": method, "url": f"{SITE}/api/{name}"}}}


def api(name: str, answer: Any, /, *, shows: str = "", **input: Any) -> Call:
    served = answer if isinstance(answer, Raw) else Raw(answer)
    return Call(name, input, served, fails=served.status >= 400, shows=shows)


def html(title: str, *paragraphs: str) -> Raw:
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    page = f"<html><head><title>{title}</title></head><body><main><h1>{title}</h1>{body}</main></body></html>"
    return Raw(page, content_type="text/html; charset=utf-8")


def fetch(path: str, page: Raw, *, shows: str = "") -> Call:
    return Call("fetch_page", {"url": SITE + path}, page, fails=page.status >= 400, shows=shows)


def watch(path: str, page: Raw, *, shows: str = "", fails: bool = False) -> Call:
    return Call("watch_page", {"url": SITE + path}, page, fails=fails, shows=shows)


def look_up(query: str, *, finds: str | None) -> Call:
    return Call("search_knowledge", {"query": query}, shows=finds or "[]")


def read(key: str, *, shows: str = "", fails: bool = False) -> Call:
    return Call("memory_read", {"key": key}, fails=fails, shows=shows)


def list_keys(prefix: str) -> Call:
    return Call("memory_list", {"prefix": prefix})


def write(key: str, value: Any, *, fails: bool = False) -> Call:
    return Call("memory_write", {"key": key, "value": value}, fails=fails)


def hand_off(contract: str, /, *, fails: bool = False, **payload: Any) -> Call:
    return Call(f"handoff_{contract}", payload, fails=fails)


def delegate(role: str, task: str, *replies: Reply, status: str = "succeeded") -> Call:
    sub_agent = Run(role, list(replies), status, task)
    return Call("delegate", {"role": role, "task": task}, fails=status != "succeeded", sub_agent=sub_agent)
