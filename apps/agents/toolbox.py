"""Every kind of tool, in the order in which the model is shown them."""

from apps.agents.tools.base import Offer, Tool
from apps.agents.tools.delegation import Delegate
from apps.agents.tools.escalation import Escalate
from apps.agents.tools.handoffs import HandoffTool
from apps.agents.tools.http import HttpTool
from apps.agents.tools.knowledge import SearchKnowledge
from apps.agents.tools.mcp import McpTool, UnavailableTool
from apps.agents.tools.memory import MemoryTool
from apps.agents.tools.pages import FetchPage, WatchPage
from apps.agents.tools.python import ExtensionTool
from apps.agents.tools.web_search import WebSearch
from apps.runs.lease import Lease
from apps.runs.models import Setup

KINDS: dict[str, type[Tool]] = {
    tool.kind: tool
    for tool in (
        FetchPage,
        WatchPage,
        WebSearch,
        HttpTool,
        ExtensionTool,
        McpTool,
        UnavailableTool,
        SearchKnowledge,
        MemoryTool,
        Delegate,
        Escalate,
        HandoffTool,
    )
}


def offers(lease: Lease) -> list[Offer]:
    return [offer for kind in KINDS.values() for offer in kind.offers(lease)]


def unpack(setup: Setup) -> dict[str, Tool]:
    return {offer["name"]: KINDS[offer["kind"]](Offer(**offer)) for offer in setup.tools}
