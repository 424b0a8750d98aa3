"""The tools of MCP servers."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from apps.agents import mcp_client
from apps.agents.mcp_client import McpFailure, Server
from apps.agents.tools.base import ToolError, effects
from apps.agents.tools.listing import Listed, ListedTool, ListingFailure
from apps.agents.tools.service import Reply
from apps.core.text import as_text, clip
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import Secrets, mask

if TYPE_CHECKING:
    from mcp.types import Tool


class McpTool(ListedTool):
    kind = "mcp"
    lister = "MCP server"

    @classmethod
    def listing(cls, spec: ToolSpec, secrets: Secrets, timeout: float) -> list[Listed]:
        assert spec.mcp
        server = Server(**spec.mcp.model_dump(), timeout=spec.timeout.total_seconds())
        try:
            tools = mcp_client.list_tools(replace(server, timeout=timeout), secrets)
        except McpFailure as failure:
            raise ListingFailure(str(failure)) from failure
        return [_listed(tool, server, spec) for tool in tools]

    def send(self, input: dict[str, Any], secrets: Secrets, effect_key: str) -> Reply:
        name, server = self.offer.name, Server(**self.offer.config["server"])
        server = replace(server, headers={"Idempotency-Key": effect_key, **server.headers})
        try:
            result = mcp_client.call_tool(server, secrets, self.offer.config["tool"], input)
        except McpFailure as failure:
            raise ToolError(f"{name} failed: {failure}.", brief=str(failure)) from failure
        if result.is_error:
            said = clip(mask(as_text(result.output)), 2000) or "no reason given"
            raise ToolError(f"{name} answered with an error: {said}", brief=clip(said, 300))
        return Reply(result.output)


def _listed(tool: "Tool", server: Server, spec: ToolSpec) -> Listed:
    hints = tool.annotations
    config: dict[str, Any] = {"server": asdict(server), "tool": tool.name}
    config |= effects(
        spec, read_only=bool(hints and hints.read_only_hint), idempotent=bool(hints and hints.idempotent_hint)
    )
    return Listed(tool.name, tool.description or "", tool.input_schema, config)
