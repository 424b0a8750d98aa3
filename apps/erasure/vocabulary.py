"""The words by which stored JSON is read. Where one stands alone as a key, it is structure and nobody's data."""

from collections.abc import Iterator
from typing import Any

from apps.evidence.records import Form
from apps.fleets.models import ContractVersion, Fleet, RoleVersion
from apps.runs.models import Setup

RECENT_RUNS = 500  # whose tools' fields are known

_OF_MESSAGES = """
    arguments assistant citations content contents developer function functionCall functionResponse function_call
    function_call_output function_response human input input_text isError is_error kwargs message messages model output
    output_text parts reasoning redacted_thinking response result server_tool_use summary system system_instruction
    thinking thought tool-call tool-response tool-result toolCallId toolName toolResult toolUse toolUseId tool_call
    tool_call_id tool_call_response tool_calls tool_result tool_use tool_use_id web_search_tool_result
"""
_OF_JOINS_AND_TOOLS = """
    handoffs missing run_id error field value query is_diff offset length passages source document pages title quote
"""
FORMAT_WORDS = frozenset([*_OF_MESSAGES.split(), *_OF_JOINS_AND_TOOLS.split(), *Form])


def names_of(fleet: Fleet) -> frozenset[str]:
    """What its definition names or has named: roles, contracts, tools, evals, namespaces, and their fields."""
    setups = set(fleet.runs.order_by("-created_at").values_list("setup", flat=True)[:RECENT_RUNS])
    definitions = [
        fleet.definition,
        *RoleVersion.objects.filter(role__fleet=fleet, draft=False).values_list("definition", flat=True),
        *ContractVersion.objects.filter(contract__fleet=fleet).values_list("schema", flat=True),
        *Setup.objects.filter(pk__in=setups).values_list("tools", flat=True),
    ]
    grants = [grant for role in fleet.spec.roles.values() for grant in (*role.memory.read, *role.memory.write)]
    return frozenset(
        [
            *_names_in(definitions),
            *fleet.roles.values_list("name", flat=True),
            *fleet.contracts.values_list("name", flat=True),
            *fleet.spec.observed_agents,
            *(grant.partition("/")[0] for grant in grants),
        ]
    )


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        if isinstance(value.get("name"), str):
            yield value["name"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names_in(item)
