"""Every kind of tool, in the order in which the model is shown them, and those that one run gets."""

from dataclasses import asdict

from apps.agents import prompts
from apps.agents.tools.base import Offer, Tool, listed_tools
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
from apps.core import rows
from apps.core.text import digest
from apps.fleets.spec import FleetSpec
from apps.runs.lease import Lease
from apps.runs.models import Run, Setup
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
    listed = _listed_for_original(run)
    if run.original and listed is not None and _has_same_setup(run, run.original):
        run.change(setup=run.original.setup)  # also if this release words it otherwise
        return pin_setup(lease)
    offers: list[Offer] = []
    for source in _OFFERING:
        offers += listed if source is LISTINGS and listed is not None else source.offers(lease)
    reads_outside_data = any(KINDS[offer.kind].origin in (Origin.WEB, Origin.KNOWLEDGE) for offer in offers)
    system = prompts.system(run, reads_outside_data=reads_outside_data)
    tools = [asdict(offer) for offer in offers]
    setup = Setup(digest=digest(system, tools), system=system, tools=tools)
    Setup.objects.bulk_create([setup], ignore_conflicts=True)
    run.change(setup=setup)
    return setup


def _listed_for_original(run: Run) -> list[Offer] | None:
    """In a replay, the servers have the tools that they had then. A listing that failed counts again."""
    replay, original = run.replay, run.original
    if replay is None or original is None or original.setup is None:
        return None
    if _servers(run, replay.spec) != _servers(original, replay.recorded_spec):
        return None
    for failed in original.calls.filter(turn=0):
        failed.pk, failed.run = None, run
        rows.insert(failed)
    return [
        Offer(**offer) for offer in original.setup.tools if KINDS[offer["kind"]] in (*LISTINGS.kinds, UnavailableTool)
    ]


def _servers(run: Run, spec: FleetSpec) -> dict[str, object]:
    """The tools that it lists and that are not plain requests or functions, each with its definition."""
    named = {name: spec.tools.get(name.partition("__")[0]) for name in listed_tools(run)}
    return {name: tool for name, tool in named.items() if tool and not (tool.http or tool.python)}


def _has_same_setup(run: Run, original: Run) -> bool:
    assert run.replay
    now, then = run.replay.spec, run.replay.recorded_spec
    same_role = run.role_version_id == original.role_version_id and listed_tools(run) == listed_tools(original)
    descriptions = [{name: role.description for name, role in spec.roles.items()} for spec in (now, then)]
    same_fleet = (now.handoffs, now.tools, now.timezone) == (then.handoffs, then.tools, then.timezone)
    return same_role and same_fleet and descriptions[0] == descriptions[1]


def unpack(setup: Setup) -> dict[str, Tool]:
    return {offer["name"]: KINDS[offer["kind"]](Offer(**offer)) for offer in setup.tools}
