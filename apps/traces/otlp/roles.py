"""The agent that a span names."""

import re
from typing import Any

from apps.traces.messages import decoded
from apps.traces.otlp import conventions
from apps.traces.otlp.wire import WireSpan, text_in

# Such as `agent:custom:tracker` and `agent.builtin.Explore`. Without the details, it ends before the name.
_sub_agent_source = re.compile(r"agent(?:[:.](?:custom|builtin|default))?(?:[:.](.+))?", re.DOTALL).fullmatch


def agent_name(span: WireSpan) -> str:
    if name := text_in(span.attributes, conventions.AGENT_NAME):
        return name
    if span.name.startswith("invoke_agent "):
        return span.name.removeprefix("invoke_agent ")
    service = text_in(span.source.get("resource", {}), ("service.name",))
    return service if service and not service.startswith(conventions.NO_SERVICE) else span.name


def graph_node(span: WireSpan) -> str:
    """The name of the outermost graph's node that this span is. The spans inside a node name it too."""
    attributes = span.attributes
    if name := attributes.get(conventions.GRAPH_NODE):
        place = attributes.get(conventions.GRAPH_PLACE)
    elif "metadata" in attributes and isinstance(metadata := decoded(attributes["metadata"]), dict):
        name, place = metadata.get("langgraph_node"), metadata.get("langgraph_checkpoint_ns")
    else:
        return ""
    if not isinstance(name, str) or name == "__start__" or "|" in str(place):
        return ""
    return name if span.name in (name, f"{name}.task", f"execute_task {name}") else ""


def sub_agent_of_tool(attributes: dict[str, Any]) -> str:
    """Claude's sub-agents have no name on a span of their own."""
    if "subagent_type" not in attributes and text_in(attributes, conventions.TOOL_NAME) in conventions.DELEGATING_TOOLS:
        arguments = text_in(attributes, conventions.TOOL_ARGUMENTS)
        given = decoded(arguments[arguments.find("{") :])  # Claude Code puts a heading first
        attributes = given if isinstance(given, dict) else {}
    name = attributes.get("subagent_type")
    return name if isinstance(name, str) else ""


def sub_agent_of_call(attributes: dict[str, Any]) -> str:
    if not (source := text_in(attributes, conventions.QUERY_SOURCE)):
        return ""
    if found := _sub_agent_source(source):
        return found[1] or ""
    return source if "agent_id" in attributes and source not in conventions.NO_SUB_AGENT else ""
