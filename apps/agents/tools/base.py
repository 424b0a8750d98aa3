"""What every kind of tool has in common."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from apps.agents.schemas.names import GivenTwice, Renaming
from apps.agents.schemas.translation import translate
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import Secrets
from apps.runs import labels
from apps.runs.labels import Label, SourceKind, Sources
from apps.runs.lease import Lease
from apps.runs.models import Run, ToolCall
from apps.runs.states import Fault, Origin
from apps.validation.schemas import Violation, violations

Schema = dict[str, Any]


@dataclass(frozen=True)
class Offer:
    """A tool as it is pinned when a run begins: what the model is shown, and what is needed to execute it."""

    kind: str
    name: str
    description: str
    input_schema: Schema
    config: Any = None
    original_schema: Schema | None = None  # where `input_schema` is a translation
    aliases: dict[str, str] | None = None  # the model's name for each field that has another

    @classmethod
    def translated(cls, kind: str, name: str, description: str, schema: Schema, config: Any) -> "Offer":
        """For a schema that someone else wrote, and that the Messages API may refuse as it is."""
        translation = translate(schema)
        if translation.sent == schema:
            return cls(kind, name, description, schema, config)
        return cls(kind, name, description, translation.sent, config, schema, translation.aliases)


@dataclass
class Call:
    run: Run
    record: ToolCall
    use_id: str
    input: Any  # with the fields' original names, and after any hook has changed it
    effect_key: str  # the same whenever this effect is tried again
    secrets: Secrets
    labels: list[str]  # the run's when the model wrote the call: no result of the same reply can have steered it
    is_corrected: bool = False  # a person changed its input

    @property
    def key(self) -> tuple[str, int, int]:
        return "tool", self.record.turn, self.record.position

    def bring(self, *sources: Sources | None) -> None:
        """Labels the run. Call it before the result is recorded, or anything is stored that follows from it."""
        if brought := labels.merged(self.record.label_sources, *sources):
            self.record.label_sources = brought
            labels.add(self.run, brought)

    def is_source_of(self, label: str, kind: str, subject: str) -> None:
        self.bring(labels.read_by(self.run, label, kind, subject, span_id=self.record.span_id))


class ToolError(Exception):
    """The model sees the message and the run goes on. `brief` is the reason in a few words, for people."""

    def __init__(
        self, message: str, fault: Fault | None = Fault.TOOL_FAILED, *, brief: str = "", subjects: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.fault, self.brief, self.subjects = fault, brief or message, list(subjects)


@dataclass(frozen=True)
class Result:
    """What came of a call that succeeded."""

    value: Any  # JSON, as the tool got it
    shown: Any  # text or JSON, for the hooks and then the model
    subject: str
    origin: Origin
    note: str = ""  # fleetdash's own words to the model, after the result


@dataclass(frozen=True)
class Blocking:
    """Work that may block. It runs in a thread with no database access, and what it returns goes to `Tool.finish`."""

    work: Callable[[], Any]


class Deferred:
    """The result will come from a sub-agent or a person; `Tool.collect` fetches it then."""


class Tool:
    kind: ClassVar[str]
    origin: ClassVar[Origin]
    stays_inside: ClassVar[bool] = False  # it acts on the chain alone, so a replay executes it anew

    def __init__(self, offer: Offer) -> None:
        self.offer = offer

    @classmethod
    def offers(cls, lease: Lease) -> Iterable[Offer]:
        """The tools of this kind that the lease's run may use."""
        raise NotImplementedError

    @property
    def read_only(self) -> bool:
        """Whether it changes nothing."""
        return False

    @property
    def idempotent(self) -> bool:
        """Whether it may run again after a crash without asking."""
        return True

    @property
    def runs_in_trials(self) -> bool:
        return self.idempotent

    @property
    def schema(self) -> Schema:
        """What an input must fit."""
        return self.offer.input_schema if self.offer.original_schema is None else self.offer.original_schema

    def answers_to(self, name: str) -> bool:
        """Whether it takes a call to a tool that was not offered."""
        return False

    def subject(self, call: Call) -> str:
        """The URL, key, contract or role that the call is about."""
        return ""

    def validate(self, call: Call) -> None:
        if broken := violations(self.schema, call.input):
            misfit = f"The input does not fit {self.offer.name}."
            brief = f"{misfit} {_listed(broken)}"
            raise ToolError(f"{misfit} {self.problems_for_model(broken, call)}", Fault.BAD_CALL, brief=brief)

    def restore_names(self, input: Any) -> Any:
        """The model's input, with the fields' original names."""
        try:
            return self._renaming.restore(input) if self.offer.aliases else input
        except GivenTwice as twice:
            name = str(twice)
            message = f"{self._renaming.aliases[name]} and {name!r} are the same field. Give it once."
            raise ToolError(message, Fault.BAD_CALL, brief=f"The field {name!r} was given twice.") from None

    def problems_for_model(self, broken: list[Violation], call: Call) -> str:
        return _listed(self._renaming.retell(broken, call.input) if self.offer.aliases else broken)

    def with_aliases_explained(self, error: ToolError) -> ToolError:
        """A service or a hook calls a field by its original name, which the model does not use."""
        notes = [
            f"The field {name!r} is {alias} in your input."
            for name, alias in (self.offer.aliases or {}).items()
            if name.strip() and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(error))
        ]
        return ToolError("\n".join([str(error), *notes]), error.fault, brief=error.brief, subjects=error.subjects)

    def result(self, call: Call, value: Any, *, shown: str | None = None) -> Result:
        """Unless it is given other words, the model is shown the value itself."""
        return Result(value, value if shown is None else shown, call.record.subject, self.origin)

    def begin(self, call: Call) -> Result | Blocking | Deferred:
        """Runs in the run's transaction. This and the methods below raise `ToolError` for a call that fails."""
        raise NotImplementedError

    def label(self, call: Call) -> None:
        """Once `Blocking` work is back, however it went, since an error may quote what it was told."""

    def finish(self, call: Call, returned: Any) -> Result:
        return self.result(call, returned)

    def save(self, call: Call, returned: Any) -> None:
        """Stores whatever follows from `Blocking` work, unless a hook withheld its result."""

    def save_again(self, call: Call, recorded: ToolCall, shown: str) -> None:
        """In a replay: stores what the recorded call stored for the rest of its chain."""

    def save_other(self, call: Call, shown: str) -> None:
        """In a replay that gives the call another result: stores what that result says was stored."""

    def collect(self, call: Call) -> Result:
        raise NotImplementedError

    @cached_property
    def _renaming(self) -> Renaming:
        assert self.offer.original_schema
        return Renaming(translate(self.offer.original_schema).upgraded, self.offer.aliases or {})


def _listed(broken: Iterable[Violation]) -> str:
    return "; ".join(str(violation) if violation.field else violation.message for violation in broken)


def object_schema(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text_field(description: str) -> Schema:
    return {"type": "string", "description": description}


def text_input(call: Call, field: str) -> str:
    """A field of an input that has not been validated yet."""
    value = call.input.get(field) if isinstance(call.input, dict) else None
    return value if isinstance(value, str) else ""


def listed_tools(run: Run) -> list[str]:
    tools = run.role_version.spec.tools
    if tools == "inherit":
        return listed_tools(run.parent) if run.parent else []
    return list(tools)


def fleet_tools(run: Run) -> dict[str, ToolSpec]:
    """The tools that the fleet defines and the role lists."""
    return {name: spec for name in listed_tools(run) if (spec := run.fleet_spec.tools.get(name))}


def effects(spec: ToolSpec, *, read_only: bool, idempotent: bool = False) -> dict[str, bool]:
    """For an offer's config. What the fleet file says overrules what the tool says of itself."""
    if spec.read_only is not None:
        read_only = spec.read_only
    idempotent = (read_only or idempotent) if spec.idempotent is None else spec.idempotent
    return {"read_only": read_only, "idempotent": idempotent} | dict.fromkeys(_marks(spec), True)


def label_as_marked(call: Call, offer: Offer) -> None:
    """By the marks of the run's start too: it keeps a tool that the fleet drops."""
    specs = filter(None, (fleet.tool(offer.name) for fleet in call.run.fleet_specs))
    marks = {mark for spec in specs for mark in _marks(spec)}
    for label in Label:
        if label in marks or offer.config.get(label):
            call.is_source_of(label, SourceKind.TOOL, offer.name)


def _marks(spec: ToolSpec) -> list[str]:
    return [label.value for label in Label if getattr(spec, label)]


def from_outside(text: str) -> str:
    """Marks text that strangers wrote, in a way that the text itself cannot undo."""
    return f"<outside_data>\n{re.sub(r'(?i)<(?=[ /]*outside_data)', '&lt;', text)}\n</outside_data>"
