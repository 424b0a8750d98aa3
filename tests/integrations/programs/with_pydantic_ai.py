"""Researcher, analyst and writer as three agents of Pydantic AI."""

import os
from urllib.request import urlopen

from opentelemetry import trace
from pydantic_ai import Agent

# The recipe's code goes here.

MODEL = "anthropic:claude-sonnet-5-5"
researcher, analyst, writer = (
    Agent(MODEL, name=name, instructions=f"You play {name}.") for name in ("researcher", "analyst", "writer")
)


@researcher.tool_plain
def search_news(query: str) -> str:
    """Searches the news."""
    with urlopen(os.environ["SEARCH_URL"]) as answer:
        return answer.read().decode()


with trace.get_tracer(__name__).start_as_current_span("weekly-briefing"):
    text = "What is new at Acme?"
    for agent in (researcher, analyst, writer):
        text = agent.run_sync(text).output
