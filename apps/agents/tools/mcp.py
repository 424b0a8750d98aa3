"""The tools of MCP servers, listed when a run begins and named `<server>__<tool>`."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from apps.agents import mcp_client
from apps.agents.mcp_client import McpFailure, Server
from apps.agents.schemas.translation import translate
from apps.agents.tools.base import Blocking, Call, Offer, Result, Schema, Tool, ToolError, effects, listed_tools
from apps.core import clock
from apps.core.text import as_text, clip, did_you_mean, digest, storable
from apps.fleets.checks.values import MAX_NAME
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import mask
from apps.runs import spans
from apps.runs.lease import Lease
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault, Origin
from apps.traces.records import Kind

if TYPE_CHECKING:
    from mcp.types import Tool as Listed

MAX_OFFERED_TOOLS = 200  # for each server: every one is paid for in every request
MAX_DESCRIPTION_LENGTH = 4000
MAX_LISTING_SECONDS = 20


class McpTool(Tool):
    kind = "mcp"
    origin = Origin.SERVICE

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        run, started_at = lease.run, clock.now()
        wanted = {
            key: (spec, names)
            for key, spec in run.fleet_spec.tools.items()
            if spec.mcp and (names := [name for name in listed_tools(run) if f"{name}__".startswith(f"{key}__")])
        }
        for key, (spec, _) in wanted.items():
            server = _server(spec)
            patience = min(server.timeout, MAX_LISTING_SECONDS)
            lease.plan(
                (cls.kind, key), partial(mcp_client.list_tools, replace(server, timeout=patience), lease.secrets)
            )
        waiting = {(cls.kind, key) for key in wanted}
        while waiting:
            waiting -= set(lease.commit_and_wait(waiting))
        # No wait follows, so what is recorded from here on is committed together with the run's setup.
        for position, (key, (spec, names)) in enumerate(wanted.items(), 1):
            try:
                offers = _choose(key, spec, names, lease.take((cls.kind, key)))
            except McpFailure as failure:
                problem = f"The tools of the MCP server {key} could not be listed: {failure}."
                offers = [UnavailableTool.stand_in(key, name, problem) for name in names]
            _record_listing(run, key, offers, position, started_at)
            yield from offers

    @property
    def read_only(self) -> bool:
        return self.offer.config.get("read_only", False)  # an older setup does not say

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    @property
    def runs_in_trials(self) -> bool:
        """Writing or deleting a file is idempotent too."""
        return self.idempotent and self.read_only

    @property
    def schema(self) -> Schema:
        """A schema that cannot be applied here is left to the server."""
        return translate(super().schema).checkable or {"type": "object"}

    def begin(self, call: Call) -> Blocking:
        return Blocking(lambda: self._send(call))

    def _send(self, call: Call) -> Any:
        name, server = self.offer.name, Server(**self.offer.config["server"])
        server = replace(server, headers={"Idempotency-Key": call.effect_key, **server.headers})
        try:
            result = mcp_client.call_tool(server, call.secrets, self.offer.config["tool"], call.input)
        except McpFailure as failure:
            raise ToolError(f"{name} failed: {failure}.", brief=str(failure)) from failure
        if result.is_error:
            said = clip(mask(as_text(result.output)), 2000) or "no reason given"
            raise ToolError(f"{name} answered with an error: {said}", brief=clip(said, 300))
        return result.output


class UnavailableTool(Tool):
    """Takes the place of tools that could not be listed, so that the model knows of them and why they are missing."""

    kind = "mcp_unavailable"
    origin = Origin.FLEETDASH

    @classmethod
    def offers(cls, lease: Lease) -> list[Offer]:
        return []  # McpTool offers them

    @classmethod
    def stand_in(cls, key: str, name: str, problem: str) -> Offer:
        problem = storable(problem)
        description = f"Not available in this run. {problem} If your task needs it, say so in your answer."
        config = {"server": key, "problem": problem, "whole_server": name == key}
        return Offer(cls.kind, f"{key}__unavailable" if name == key else name, description, {"type": "object"}, config)

    def answers_to(self, name: str) -> bool:
        # A prompt or an earlier turn may have given the model the real tools' names.
        return self.offer.config["whole_server"] and name.startswith(f"{self.offer.config['server']}__")

    def subject(self, call: Call) -> str:
        return self.offer.config["server"]

    def begin(self, call: Call) -> Result:
        raise ToolError(self.offer.config["problem"], subjects=[self.offer.config["server"]])


def names_for(key: str, own_names: list[str]) -> dict[str, str]:
    """Each tool's name as the Messages API accepts it. One that is too long or taken ends in a fingerprint."""
    fitted = {own: f"{key}__{re.sub(r'[^A-Za-z0-9_-]', '_', own)}" for own in own_names}
    taken = list(fitted.values())
    return {
        own: name
        if own and len(name) <= MAX_NAME and (name == f"{key}__{own}" or taken.count(name) == 1)
        else f"{name[: MAX_NAME - 7]}_{digest(own)[:6]}"
        for own, name in fitted.items()
    }


def _server(spec: ToolSpec) -> Server:
    assert spec.mcp
    return Server(spec.mcp.url, spec.mcp.headers, spec.timeout.total_seconds())


def _choose(key: str, spec: ToolSpec, wanted: list[str], listed: "list[Listed]") -> list[Offer]:
    names = names_for(key, [tool.name for tool in listed])
    by_name = {names[tool.name]: tool for tool in listed}
    chosen = sorted({*by_name, *wanted} - {key} if key in wanted else wanted)  # one order, for the prompt cache
    if len(chosen) > MAX_OFFERED_TOOLS:
        raise McpFailure(f"there are {len(chosen)}, and a role can have {MAX_OFFERED_TOOLS}. Name those it needs")
    return [
        _offer(name, spec, by_name[name])
        if name in by_name
        else UnavailableTool.stand_in(key, name, f"The MCP server has no tool {name}.{did_you_mean(name, by_name)}")
        for name in chosen
    ]


def _offer(name: str, spec: ToolSpec, tool: "Listed") -> Offer:
    hints = tool.annotations
    config = {"server": asdict(_server(spec)), "tool": tool.name} | effects(
        spec, read_only=bool(hints and hints.read_only_hint), idempotent=bool(hints and hints.idempotent_hint)
    )
    description = mask(storable("\n\n".join(filter(None, [tool.description, spec.description]))))
    schema = mask(storable(tool.input_schema)) | {"type": "object"}
    return Offer.translated(McpTool.kind, name, clip(description, MAX_DESCRIPTION_LENGTH), schema, config)


def _record_listing(run: Run, key: str, offers: list[Offer], position: int, started_at: datetime) -> None:
    """A failure counts as a failed call, before the first turn: the model may never try the tools that it lacks."""
    missing = [offer for offer in offers if offer.kind == UnavailableTool.kind]
    error = " ".join(dict.fromkeys(offer.config["problem"] for offer in missing))
    attributes = {
        "mcp.method.name": "tools/list",
        "fleetdash.tool.subject": key,
        "fleetdash.mcp.tools": [offer.name for offer in offers if offer not in missing],
        "error.type": Fault.TOOL_FAILED.value if error else None,
    }
    span_id = spans.record(run, Kind.OTHER, f"tools/list {key}", attributes, started_at=started_at, error=error)
    if error:
        run.calls.create(
            turn=0,
            position=position,
            name=key,
            subject=key,
            state=ToolCall.State.ERROR,
            fault=Fault.TOOL_FAILED,
            fault_subjects=[key],
            error=clip(error, 2000),
            span_id=span_id,
            started_at=started_at,
            ended_at=clock.now(),
        )
