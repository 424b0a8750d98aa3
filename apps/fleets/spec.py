"""The fleet file as typed objects: every key, with its default."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from apps.fleets.fields import Duration, OneOrMany

DEFAULT_MODEL = "claude-sonnet-5-5"
LISTABLE_TOOLS = ("fetch_page", "watch_page", "escalate")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Section):
    max_parallel_runs: int = 3
    max_parallel_runs_per_role: int = 2
    queue_timeout: Duration = timedelta(seconds=60)
    max_delegation_depth: int = 3
    approval_timeout: Duration = timedelta(days=3)
    busy_reply: str = "I'm busy right now. Please ask again in a minute."


class BudgetSpec(Section):
    usd: float | None = None
    tokens: int | None = None
    per: Literal["run", "day", "week", "month"]
    role: str | None = None


class Destination(Section):
    slack: str | None = None
    email: str | None = None
    webhook: str | None = None
    secret: str | None = None  # signs a webhook


class TriggerSpec(Section):
    cron: str | None = None
    slack: str | None = None
    webhook: str | None = None
    secret: str | None = None  # verifies a webhook
    input: str = ""  # what a cron run is asked


class Grants(Section):
    read: OneOrMany = []
    write: OneOrMany = []


class EvalSpec(Section):
    name: str
    check: str | None = None
    judge: str | None = None
    model: str | None = None
    sample: float = 1


class RoleSpec(Section):
    prompt: str
    description: str = ""
    owner: str | None = None
    model: str = DEFAULT_MODEL
    timeout: Duration = timedelta(minutes=10)
    max_turns: int = 50
    max_tokens: int | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    sources: list[str] = []
    tools: list[str] | Literal["inherit"] = []
    memory: Grants = Grants()
    delegates: list[str] = []
    knowledge: list[str] = []
    triggers: list[TriggerSpec] = []
    deliver: list[Destination] = []
    evals: list[EvalSpec] = []
    paused: bool = False


class HandoffSpec(Section):
    handoff: str
    producer: str
    consumer: OneOrMany
    description: str = ""
    optional: bool = False
    approval: bool = False
    not_before: str | None = None


class NamespaceSpec(Section):
    ttl: Duration | None = None
    max_entries: int | None = None


class OutcomeSpec(Section):
    role: str
    due: str | None = None
    expect: str | None = None


class HttpSpec(Section):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    url: str
    headers: dict[str, str] = {}


class McpSpec(Section):
    url: str
    headers: dict[str, str] = {}


class ToolSpec(Section):
    description: str = ""
    input: dict[str, Any] = {}
    json_schema: dict[str, Any] | None = None
    http: HttpSpec | None = None
    mcp: McpSpec | None = None
    python: str | None = None  # the name of a tool registered through fleetdash.extend
    idempotent: bool | None = None
    timeout: Duration = timedelta(seconds=60)


class HookSpec(Section):
    name: str
    event: Literal["pre_tool_use", "post_tool_use"]
    tool: OneOrMany = []  # names or patterns such as crm__*; none means every tool
    when: str | None = None
    decision: Literal["allow", "ask", "deny"] | None = None
    reason: str = ""
    set: dict[str, str] = {}
    python: str | None = None  # the name of a hook registered through fleetdash.extend


class FleetSpec(Section):
    fleet: str
    description: str = ""
    timezone: str = "UTC"
    team: str | None = None
    owner: str | None = None
    backup_owner: str | None = None
    limits: Limits = Limits()
    budgets: list[BudgetSpec] = []
    alerts: list[Destination] = []
    roles: dict[str, RoleSpec]
    handoffs: list[HandoffSpec] = []
    memory: dict[str, NamespaceSpec] = {}
    outcomes: dict[str, OutcomeSpec] = {}
    tools: dict[str, ToolSpec] = {}
    hooks: list[HookSpec] = []
