"""A span on its way into the store, whether we made it or it was sent to us."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db import models

from apps.llm.usage import Usage

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Kind(models.TextChoices):
    AGENT = "agent"
    MODEL = "model"
    TOOL = "tool"
    HANDOFF = "handoff"
    MEMORY = "memory"
    QUEUE = "queue"
    HOOK = "hook"
    BUDGET = "budget"
    OTHER = "other"


class Status(models.TextChoices):
    OK = "ok"
    ERROR = "error"
    RUNNING = "running"


@dataclass(slots=True, kw_only=True)
class SpanRecord:
    trace_id: str
    span_id: str
    parent_span_id: str = ""
    name: str
    kind: str
    status: str
    started_at: datetime
    ended_at: datetime | None = None
    error: str = ""
    run_id: UUID | None = None  # None for a span from elsewhere
    role: str = ""
    model: str = ""
    usage: Usage | None = None
    cost: Decimal | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)  # (trace id, span id)
    otlp: dict[str, Any] = field(default_factory=dict)  # what else a sender gave: events, resource, scope, kind
    # Only a span from elsewhere has these.
    stated_cost: Decimal | None = None  # it wins over `cost`, which is by our prices
    delegate: str = ""  # the sub-agent that a tool call starts, or that a model call is made for
    response_id: str = ""
    matches_by_usage: bool = False  # with another report of the same call
    sessions: tuple[str, ...] = ()


def new_trace_id() -> str:
    return secrets.token_hex(16)


def new_span_id() -> str:
    return secrets.token_hex(8)
