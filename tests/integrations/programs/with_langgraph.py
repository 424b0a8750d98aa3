"""Researcher, analyst and writer as the nodes of a graph. Nothing here knows of OpenTelemetry."""

import os
from typing import TypedDict
from urllib.request import urlopen

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

model = ChatAnthropic(model="claude-sonnet-5-5", max_tokens=1000, streaming="STREAM" in os.environ)


class State(TypedDict):
    question: str
    findings: str
    analysis: str
    briefing: str


@tool
def search_news(query: str) -> str:
    """Searches the news."""
    with urlopen(os.environ["SEARCH_URL"]) as answer:
        return answer.read().decode()


def ask(role, text, tools=()):
    messages = [("system", f"You play {role}."), ("user", text)]
    while (reply := model.bind_tools(tools).invoke(messages)).tool_calls:
        messages += [reply, *map(search_news.invoke, reply.tool_calls)]
    return reply.text


def researcher(state):
    return {"findings": ask("researcher", state["question"], [search_news])}


def analyst(state):
    return {"analysis": ask("analyst", state["findings"])}


def writer(state):
    return {"briefing": ask("writer", state["analysis"])}


graph = StateGraph(State).add_sequence([researcher, analyst, writer]).add_edge(START, "researcher").compile()
graph.invoke({"question": "What is new at Acme?"}, {"configurable": {"thread_id": "week-52"}})
