"""Tools that an MCP server or an OpenAPI document lists when a run begins, named `<service>__<tool>`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, ClassVar

from apps.agents.schemas.translation import translate
from apps.agents.tools.base import Call, Offer, Result, Schema, Tool, ToolError, listed_tools
from apps.agents.tools.service import ServiceTool
from apps.core import clock
from apps.core.text import clip, did_you_mean, storable
from apps.fleets.spec import ToolSpec
from apps.fleets.tool_names import belongs_to, names_for
from apps.privacy.secrets import Secrets, mask
from apps.runs import spans
from apps.runs.lease import Lease
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault, Origin
from apps.traces.records import Kind

MAX_OFFERED_TOOLS = 200  # for each service: every one is paid for in every request
MAX_DESCRIPTION_LENGTH = 4000
MAX_LISTING_SECONDS = 20


class ListingFailure(Exception):
    """The reason is safe to show."""


@dataclass(frozen=True)
class Listed:
    name: str  # the service's own
    description: str = ""
    schema: Schema | None = None
    config: Any = None
    problem: str = ""  # why it cannot be called


class ListedTool(ServiceTool):
    """Its `kind` is also its key in the fleet file."""

    lister: ClassVar[str]

    @classmethod
    def listing(cls, spec: ToolSpec, secrets: Secrets, timeout: float) -> list[Listed]:
        """It blocks, and needs no database. Raises `ListingFailure`."""
        raise NotImplementedError

    @classmethod
    def offers_for(cls, key: str, spec: ToolSpec, wanted: list[str], secrets: Secrets) -> list[Offer]:
        """`wanted` holds `key` for all of them. What cannot be offered has a stand-in."""
        try:
            listed = cls.listing(spec, secrets, min(spec.timeout.total_seconds(), MAX_LISTING_SECONDS))
            names = names_for(key, [tool.name for tool in listed])
            by_name = {names[tool.name]: tool for tool in listed}
            chosen = sorted({*by_name, *wanted} - {key} if key in wanted else wanted)  # one order, for the prompt cache
            if len(chosen) > MAX_OFFERED_TOOLS:
                too_many = f"there are {len(chosen)}, and a role can have {MAX_OFFERED_TOOLS}. Name those it needs"
                raise ListingFailure(too_many)
        except ListingFailure as failure:
            problem = f"The tools of the {cls.lister} {key} could not be listed: {failure}."
            return [UnavailableTool.stand_in(key, name, problem) for name in wanted]
        return [cls._offer(key, name, spec, by_name) for name in chosen]

    @classmethod
    def _offer(cls, key: str, name: str, spec: ToolSpec, by_name: dict[str, Listed]) -> Offer:
        if (tool := by_name.get(name)) is None:
            problem = f"The {cls.lister} has no tool {name}.{did_you_mean(name, by_name)}"
            return UnavailableTool.stand_in(key, name, problem)
        if tool.problem:
            return UnavailableTool.stand_in(key, name, f"{name} cannot be called: {mask(tool.problem)}.")
        description = mask(storable("\n\n".join(filter(None, [tool.description, spec.description]))))
        schema = mask(storable(tool.schema)) | {"type": "object"}
        return Offer.translated(
            cls.kind, name, clip(description, MAX_DESCRIPTION_LENGTH), schema, storable(tool.config)
        )

    @property
    def runs_in_trials(self) -> bool:
        """Writing or deleting a file is idempotent too."""
        return self.idempotent and self.read_only

    @property
    def schema(self) -> Schema:
        """A schema that cannot be applied here is left to the service."""
        return translate(super().schema).checkable or {"type": "object"}


class UnavailableTool(Tool):
    """Takes the place of tools that could not be listed, so that the model knows of them and why they are missing."""

    kind = "mcp_unavailable"
    origin = Origin.FLEETDASH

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


class Listings:
    """Asks the services of all these kinds at once."""

    def __init__(self, *kinds: type[ListedTool]) -> None:
        self.kinds = kinds

    def kind_of(self, spec: ToolSpec) -> type[ListedTool]:
        return next(kind for kind in self.kinds if getattr(spec, kind.kind))

    def offers(self, lease: Lease) -> Iterator[Offer]:
        run, started_at = lease.run, clock.now()
        wanted = {
            key: (spec, names)
            for key, spec in run.fleet_spec.tools.items()
            if spec.lists_its_tools and (names := _named(key, listed_tools(run)))
        }
        for key, (spec, names) in wanted.items():
            lease.plan(("listing", key), partial(self.kind_of(spec).offers_for, key, spec, names, lease.secrets))
        waiting = {("listing", key) for key in wanted}
        while waiting:
            waiting -= set(lease.commit_and_wait(waiting))
        # No wait follows, so what is recorded from here on is committed together with the run's setup.
        for position, (key, (spec, _)) in enumerate(wanted.items(), 1):
            offers = lease.take(("listing", key))
            _record_listing(run, key, spec, offers, position, started_at)
            yield from offers


def _named(key: str, tools: list[str]) -> list[str]:
    return [name for name in tools if belongs_to(name, key, listing=True)]


def _record_listing(
    run: Run, key: str, spec: ToolSpec, offers: list[Offer], position: int, started_at: datetime
) -> None:
    """A failure counts as a failed call, before the first turn: the model may never try the tools that it lacks."""
    missing = [offer for offer in offers if offer.kind == UnavailableTool.kind]
    error = " ".join(dict.fromkeys(offer.config["problem"] for offer in missing))
    attributes = {
        "mcp.method.name": "tools/list" if spec.mcp else None,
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
