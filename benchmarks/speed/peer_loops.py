"""The same agent on each peer. In their environment, `peer_loops.py PEER` runs it once for each line of input."""

import sqlite3
import sys
import uuid
from collections.abc import Callable
from typing import Any

import anthropic

MODEL, SYSTEM = "claude-sonnet-5-5", "You play counter."
TOOL = {
    "name": "double",
    "description": "Doubles a number.",
    "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}
client = anthropic.Anthropic(max_retries=0, open_telemetry=False)


def double(n: int) -> str:
    """Doubles a number."""
    return str(2 * n)


def ask(messages: list[Any]) -> list[dict[str, Any]]:
    with client.messages.stream(model=MODEL, max_tokens=1000, system=SYSTEM, tools=[TOOL], messages=messages) as stream:
        return [block.model_dump(exclude_none=True) for block in stream.get_final_message().content]


def loop(ask: Callable[..., Any], tool: Callable[..., str]) -> None:
    messages: list[Any] = [{"role": "user", "content": "Go."}]
    while (content := ask(messages))[-1]["type"] == "tool_use":
        uses = [block for block in content if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": use["id"], "content": tool(**use["input"])} for use in uses]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def bare() -> Callable[[], object]:
    return lambda: loop(ask, double)


def dbos() -> Callable[[], object]:
    from dbos import DBOS

    place = {"name": "bench", "system_database_url": "sqlite:///dbos.sqlite"}
    DBOS(config=place | {"run_admin_server": False, "log_level": "WARNING"})
    ask_step, double_step = DBOS.step()(ask), DBOS.step()(double)

    @DBOS.workflow()
    def agent() -> None:
        loop(ask_step, double_step)

    DBOS.launch()
    return agent


def langgraph() -> Callable[[], object]:
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver = SqliteSaver(sqlite3.connect("checkpoints.sqlite", check_same_thread=False))
    model = ChatAnthropic(model=MODEL, max_tokens=1000, streaming=True)
    agent = create_agent(model, [double], system_prompt=SYSTEM, checkpointer=saver)
    return lambda: agent.invoke(
        {"messages": [{"role": "user", "content": "Go."}]},
        {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 100},
        durability="sync",
    )


if __name__ == "__main__":
    run = {"bare": bare, "dbos": dbos, "langgraph": langgraph}[sys.argv[1]]()
    for _ in sys.stdin:
        run()
