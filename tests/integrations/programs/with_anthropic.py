"""One agent on the bare SDK, with its tool runner. The recipe's code calls `write`."""

import os
from urllib.request import urlopen

import anthropic


@anthropic.beta_tool
def search_news(query: str) -> str:
    """Searches the news."""
    with urlopen(os.environ["SEARCH_URL"]) as answer:
        return answer.read().decode()


def write():
    anthropic.Anthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-5",
        max_tokens=1000,
        system="You play writer.",
        tools=[search_news],
        messages=[{"role": "user", "content": "What is new at Acme?"}],
    ).until_done()


# The recipe's code goes here.
