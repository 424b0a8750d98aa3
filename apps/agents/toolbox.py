"""Every kind of tool, in the order in which the model is shown them, and those that one run gets."""

from dataclasses import asdict

from apps.agents import prompts
from apps.agents.tools.base import Offer, Tool
from apps.agents.tools.delegation import Delegate
from apps.agents.tools.escalation import Escalate
from apps.agents.tools.handoffs import HandoffTool
from apps.agents.tools.http import HttpTool
from apps.agents.tools.knowledge import SearchKnowledge
from apps.agents.tools.listing import Listings, UnavailableTool
from apps.agents.tools.mcp import McpTool
from apps.agents.tools.memory import MemoryTool
from apps.agents.tools.openapi import OpenApiTool
from apps.agents.tools.pages import FetchPage, WatchPage
from apps.agents.tools.python import ExtensionTool
from apps.agents.tools.web_search import WebSearch
from apps.core.text import digest
from apps.runs.lease import Lease
from apps.runs.models import Setup
from apps.runs.states import Origin

LISTINGS = Listings(McpTool, OpenApiTool)
_OFFERING: tuple[type[Tool] | Listings, ...] = (
    FetchPage,
    WatchPage,
    WebSearch,
    HttpTool,
    ExtensionTool,
    LISTINGS,
    SearchKnowledge,
    MemoryTool,
    Delegate,
    Escalate,
    HandoffTool,
)
KINDS: dict[str, type[Tool]] = {
    tool.kind: tool for tool in (*_OFFERING, *LISTINGS.kinds, UnavailableTool) if not isinstance(tool, Listings)
}


def pin_setup(lease: Lease) -> Setup:
    """Stores the system prompt and the tools, because thinking signatures and the prompt cache depend on them."""
    run = lease.run
    if run.setup is not None:
        return run.setup
    offers = [offer for source in _OFFERING for offer in source.offers(lease)]
    reads_outside_data = any(KINDS[offer.kind].origin in (Origin.WEB, Origin.KNOWLEDGE) for offer in offers)
    system = prompts.system(run, reads_outside_data=reads_outside_data)
    tools = [asdict(offer) for offer in offers]
    setup = Setup(digest=digest(system, tools), system=system, tools=tools)
    Setup.objects.bulk_create([setup], ignore_conflicts=True)
    run.change(setup=setup)
    return setup


def unpack(setup: Setup) -> dict[str, Tool]:
    return {offer["name"]: KINDS[offer["kind"]](Offer(**offer)) for offer in setup.tools}
