"""An agent with a sub-agent, run by the command-line program that comes with the SDK."""

import asyncio
from importlib.resources import files

from claude_agent_sdk import AgentDefinition, ClaudeAgentOptions, query

options = ClaudeAgentOptions(
    cli_path=files("claude_agent_sdk") / "_bundled" / "claude",  # never one that is installed on this computer
    setting_sources=[],
    model="claude-sonnet-5-5",
    system_prompt="You play assistant.",
    tools=["Agent", "Bash", "Read"],
    allowed_tools=["Agent", "Bash(cat:*)", "Read"],
    agents={"tracker": AgentDefinition("Finds parcels.", "You play tracker.", tools=["Bash", "Read"])},
)


async def main():
    async for _ in query(prompt="Where is parcel 77?", options=options):
        pass


asyncio.run(main())
