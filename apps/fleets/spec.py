"""The fleet file as typed objects: every key, with its default.

These only give values their types, so that a stored definition always loads, and quickly. See `checks` for the rest.
"""

from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from apps.fleets.fields import (
    INHERIT_OR_LIST,
    Amount,
    Channel,
    Count,
    Cron,
    Duration,
    Email,
    Emails,
    JsonSchema,
    KeepFor,
    NewValue,
    OneOrMany,
    Text,
    Word,
)
from apps.fleets.shorthand import compile_shorthand
from apps.fleets.tool_names import belongs_to
from apps.web.addresses import identity
from apps.web.content import Selection

DEFAULT_MODEL = "claude-sonnet-5-5"
GUARD = "guard"  # the hook that the guard's rulings appear as
LISTABLE_TOOLS = ("fetch_page", "watch_page", "web_search", "escalate")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, serialize_by_alias=True
    )

    @classmethod
    def known_keys(cls) -> dict[str, Any]:
        """Each key as the file spells it, with its type."""
        return {field.alias or name: field.annotation for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None or key not in cls.known_keys()}
        return {} if data is None else data

    def as_written(self) -> dict[str, Any]:
        """The keys that were set, also those that were set to their default."""
        return self.model_dump(mode="json", exclude_unset=True)

    def as_meant(self) -> dict[str, Any]:
        """With every default filled in, so that two spellings of one thing are equal."""
        return self.model_dump(mode="json", exclude_none=True)


class Limits(Section):
    max_parallel_runs: Count = 3
    max_parallel_runs_per_role: Count = 2
    queue_timeout: Duration = timedelta(seconds=60)
    max_delegation_depth: int = Field(default=3, ge=0, le=100)
    approval_timeout: Duration = timedelta(days=3)
    busy_reply: Text = "I'm busy right now. Please ask again in a minute."


class Retention(Section):
    payloads: KeepFor = timedelta(days=30)
    runs: KeepFor = timedelta(days=400)


class BudgetSpec(Section):
    usd: Amount | None = Field(default=None, gt=0, le=10**9)
    tokens: Count | None = None
    per: Literal["run", "day", "week", "month"]
    role: str | None = None


class Destination(Section):
    slack: Channel | None = None
    email: Email | None = None
    webhook: Word | None = None
    secret: Text | None = None  # signs a webhook


class DeliverySpec(Destination):
    subject: Word | None = None
    approval: bool = False
    approvers: Emails = []
    confidential: bool = False  # it may receive a confidential answer

    @property
    def address(self) -> str:
        return self.slack or self.email or self.webhook or ""


class TriggerSpec(Section):
    cron: Cron | None = None
    slack: Channel | None = None
    webhook: Word | None = None
    secret: Text | None = None  # verifies a webhook
    verify: Literal["standard", "token", "github"] | None = None
    input: str = ""  # what a cron run is asked
    confidential: bool = False  # the Slack channel may receive a confidential answer


class Grants(Section):
    read: OneOrMany = []
    write: OneOrMany = []


class EvalSpec(Section):
    name: str
    check: str | None = None
    judge: Text | None = None
    model: Word | None = None
    sample: Amount = Field(default=1, ge=0, le=1)
    required: bool = False


class SourceSpec(Section):
    """In a file it is a plain address, unless it has more to say."""

    url: Word
    select: Word | None = None
    ignore: OneOrMany = []
    render: bool = False

    def __str__(self) -> str:
        return self.url

    @property
    def selection(self) -> Selection:
        return Selection(self.select or "", tuple(self.ignore), self.render)

    @model_serializer(mode="wrap")
    def _plain_where_possible(self, as_mapping: SerializerFunctionWrapHandler) -> Any:
        if self.selection == Selection():
            return self.url
        return {key: value for key, value in as_mapping(self).items() if value}


class ObservedSpec(Section):
    """In a file it is `true`, unless the spans know the agent by another name than its role's."""

    agent: Word | None = None

    @model_serializer(mode="wrap")
    def _true_where_possible(self, as_mapping: SerializerFunctionWrapHandler) -> Any:
        return as_mapping(self) if self.agent else True


class RoleSpec(Section):
    prompt: str = ""  # only a role that runs elsewhere has none
    observed: ObservedSpec | None = None
    description: str = ""
    owner: Email | None = None
    model: Word = DEFAULT_MODEL
    fallback_model: Word | None = None
    timeout: Duration = timedelta(minutes=10)
    max_turns: Count = 50
    max_tokens: Count | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    sources: list[SourceSpec] = []
    tools: Annotated[list[str] | Literal["inherit"], INHERIT_OR_LIST] = []
    memory: Grants = Grants()
    delegates: OneOrMany = []
    join: Literal["all", "available"] | None = None
    knowledge: OneOrMany = []
    triggers: list[TriggerSpec] = []
    deliver: list[DeliverySpec] = []
    evals: list[EvalSpec] = []
    paused: bool = False

    def source(self, url: str) -> SourceSpec | None:
        """The source at this address. A model may drop a final slash."""
        alike = [source for source in self.sources if identity(source.url) == identity(url)]
        return min(alike, key=lambda source: source.url != url, default=None)

    @field_validator("observed", mode="before")
    @classmethod
    def _true_as_a_mapping(cls, observed: Any) -> Any:
        if observed is None or isinstance(observed, dict):
            return observed
        try:
            return {} if TypeAdapter(bool).validate_python(observed) else None
        except ValidationError:
            raise ValueError("is neither true nor a mapping such as {agent: NAME}") from None

    @field_validator("sources", mode="before")
    @classmethod
    def _addresses_as_mappings(cls, sources: Any) -> Any:
        listed = sources if isinstance(sources, list) else [sources]
        return [source if isinstance(source, dict) else {"url": source} for source in listed]

    @field_validator("sources")
    @classmethod
    def _each_source_once(cls, sources: list[SourceSpec]) -> list[SourceSpec]:
        unique: dict[str, SourceSpec] = {}
        for source in sources:
            if unique.setdefault(source.url, source).selection != source.selection:
                raise ValueError(f"lists {source.url} twice. To read two parts, join their selectors with a comma")
        return list(unique.values())


class HandoffSpec(Section):
    handoff: str
    producer: str
    consumer: OneOrMany
    description: str = ""
    optional: bool = False
    approval: bool = False
    approvers: Emails = []
    not_before: Cron | None = None
    each: Word | None = None  # the payload's list, for each of whose items a consumer starts
    when: str | None = None
    shorthand: dict[str, Any] | None = Field(default=None, alias="schema")  # pydantic has a `schema` of its own
    json_schema: JsonSchema | None = None

    @cached_property
    def compiled_schema(self) -> dict[str, Any]:
        return _compiled(self.shorthand or {}, self.json_schema) if self.has_schema else {}

    @property
    def has_schema(self) -> bool:
        """A hand-off between roles that run elsewhere needs none."""
        return self.shorthand is not None or self.json_schema is not None

    @property
    def tool_name(self) -> str:
        return handoff_tool_name(self.handoff)


class NamespaceSpec(Section):
    ttl: Duration | None = None
    max_entries: Count | None = None
    confidential: bool = False


class CollectionSpec(Section):
    confidential: bool = False


class OutcomeSpec(Section):
    role: str
    due: Cron | None = None
    expect: str | None = None
    hold: bool = False
    sourced: bool = False


class OAuthSpec(Section):
    token_url: Word
    client_id: Word
    client_secret: Text
    scope: Word | None = None
    audience: Word | None = None


class HttpSpec(Section):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    url: str
    headers: dict[str, str] = {}
    oauth: OAuthSpec | None = None


class McpSpec(Section):
    url: str
    headers: dict[str, str] = {}
    oauth: OAuthSpec | None = None


class OpenApiSpec(Section):
    url: str
    operations: OneOrMany = []  # none means all
    server: Word | None = None  # in place of the one that the document names
    headers: dict[str, str] = {}
    oauth: OAuthSpec | None = None


class ToolSpec(Section):
    description: str = ""
    input: dict[str, Any] = {}
    json_schema: JsonSchema | None = None
    http: HttpSpec | None = None
    mcp: McpSpec | None = None
    openapi: OpenApiSpec | None = None
    python: Word | None = None  # the name of a tool registered through fleetdash.extend
    read_only: bool | None = None
    fails_when: str | None = None  # for the diagnosis alone
    idempotent: bool | None = None
    untrusted: bool = False  # outsiders write what it returns
    confidential: bool = False  # it returns such data, and may be sent it
    timeout: Duration = timedelta(seconds=60)

    @cached_property
    def compiled_schema(self) -> dict[str, Any]:
        return _compiled(self.input, self.json_schema)

    @property
    def lists_its_tools(self) -> bool:
        """Whether it stands for several, each named `<its name>__<tool>`."""
        return bool(self.mcp or self.openapi)


class HookSpec(Section):
    name: str
    event: Literal["pre_tool_use", "post_tool_use"]
    tool: OneOrMany = []  # names or patterns such as crm__*; none means every tool
    when: str | None = None
    decision: Literal["allow", "ask", "deny"] | None = None
    reason: str = ""
    trust: bool = False  # beside `allow`: a run that has read untrusted text may make these calls
    approvers: Emails = []
    set: dict[str, NewValue] = {}
    python: Word | None = None  # the name of a hook registered through fleetdash.extend

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tool or ["*"])


class FleetSpec(Section):
    fleet: str
    title: str = Field(default="", max_length=100)
    description: str = ""
    timezone: str = "UTC"
    team: Word | None = None
    owner: Email | None = None
    backup_owner: Email | None = None
    guard: Literal["off", "ask", "deny"] = "off"
    limits: Limits = Limits()
    retention: Retention = Retention()
    budgets: list[BudgetSpec] = []
    alerts: list[Destination] = []
    roles: dict[str, RoleSpec]
    handoffs: list[HandoffSpec] = []
    memory: dict[str, NamespaceSpec] = {}
    knowledge: dict[str, CollectionSpec] = {}
    outcomes: dict[str, OutcomeSpec] = {}
    tools: dict[str, ToolSpec] = {}
    hooks: list[HookSpec] = []

    @field_validator("guard", mode="before")
    @classmethod
    def _false_as_off(cls, guard: Any) -> Any:
        """A program that turns YAML into JSON reads `off` as false."""
        return "off" if guard is False else guard

    @property
    def namespaces(self) -> list[str]:
        """Those that a role may read or write, and those with a policy."""
        granted = (name for role in self.roles.values() for name in (*role.memory.write, *role.memory.read))
        return list(dict.fromkeys([*granted, *self.memory]))

    @property
    def marks_confidential(self) -> bool:
        parts = (self.tools, self.memory, self.knowledge)
        return any(part.confidential for named in parts for part in named.values())

    @cached_property
    def observed_agents(self) -> dict[str, str]:
        """The roles that run elsewhere, by the name that each has in the spans."""
        return {role.observed.agent or name: name for name, role in self.roles.items() if role.observed}

    @property
    def only_watches(self) -> bool:
        """Whether all of its roles run elsewhere, so that it has no queue and nothing to pause."""
        return bool(self.roles) and len(self.observed_agents) == len(self.roles)

    @property
    def needs_no_model(self) -> bool:
        return self.only_watches and not any(each.judge for role in self.roles.values() for each in role.evals)

    def is_observed(self, role: str) -> bool:
        return role in self.roles and self.roles[role].observed is not None

    @cached_property
    def approvers(self) -> set[str]:
        parts: list[Any] = [*self.hooks, *self.handoffs, *(to for role in self.roles.values() for to in role.deliver)]
        return {address for part in parts for address in part.approvers}

    def tool(self, name: str) -> ToolSpec | None:
        """The one that defines or lists the tool which a model calls by this name."""
        found = (spec for key, spec in self.tools.items() if belongs_to(name, key, listing=spec.lists_its_tools))
        return next(found, None)

    def handoff(self, name: str) -> HandoffSpec | None:
        return next((handoff for handoff in self.handoffs if handoff.handoff == name), None)


def handoff_tool_name(name: str) -> str:
    return "handoff_" + name.replace("-", "_")


def _compiled(shorthand: dict[str, Any], json_schema: dict[str, Any] | None) -> dict[str, Any]:
    return compile_shorthand(shorthand) if json_schema is None else {"type": "object", **json_schema}
