"""One call to the model on a run's behalf: its span, its ledger row, and the journal's entry if it fails."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from apps.budgets import ledger
from apps.budgets.models import Spend
from apps.core import clock
from apps.core.text import digest
from apps.llm import client, hosts
from apps.llm.failures import ErrorKind, ModelFailure
from apps.llm.prices import has_price
from apps.llm.replies import Block, Reply, text_of
from apps.llm.usage import Usage
from apps.runs import spans
from apps.runs.journal import Journal, text_blocks
from apps.runs.lease import Lease
from apps.runs.models import Run, Step
from apps.traces.records import Kind


@dataclass
class ModelCall:
    """Charges and traces what came of one request."""

    run: Run
    body: dict[str, Any]
    purpose: Spend.Purpose
    span_id: str
    parent: str | None = None
    turn: int | None = None
    recorded: Step | None = None  # in a replay, what came of the same request before. It is free
    started_at: datetime = field(default_factory=clock.now)

    @cached_property
    def request_digest(self) -> str:
        return digest(self.body)

    def append(self, journal: Journal, kind: Step.Kind, content: list[Block], *, tag: str, **fields: Any) -> None:
        """Enters what came of it in the journal."""
        fields["copied_from"] = self.recorded.pk if self.recorded else None
        journal.append(kind, content, tag=tag, span_id=self.span_id, request_digest=self.request_digest, **fields)

    def record_start(self) -> None:
        self._record_span({}, running=True)

    def record_reply(self, reply: Reply) -> None:
        # The model that answered is the one billed, unless a gateway gave it a name of its own.
        billed = reply.model if has_price(reply.model) else self.body["model"]
        attributes = {
            "anthropic.request.id": reply.request_id or None,
            "gen_ai.response.id": reply.id or None,
            "gen_ai.response.model": reply.model,
            "gen_ai.response.finish_reasons": [reply.stop_reason],
            "fleetdash.stop_details": reply.stop_details or None,
        }
        error = "" if reply.is_usable else f"The reply stopped with {reply.stop_reason}."
        if self.recorded:
            self._record_span(attributes, error=error)
        else:
            cost = ledger.charge(self.run, billed, reply.usage, self.purpose)
            self._record_span(attributes, usage=reply.usage, cost=cost, error=error)

    def record_failure(self, failure: ModelFailure) -> None:
        attributes = {"anthropic.request.id": failure.request_id or None, "error.type": failure.kind.value}
        cost = ledger.charge(self.run, self.body["model"], failure.usage, self.purpose) if failure.usage else None
        self._record_span(attributes, usage=failure.usage, cost=cost, error=str(failure))

    def _record_span(self, more: dict[str, Any], *, usage: Usage | None = None, **outcome: Any) -> None:
        model, own_model = self.body["model"], self.run.role_version.spec.model
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": hosts.provider_name(),
            "gen_ai.request.model": model,
            "gen_ai.request.max_tokens": self.body["max_tokens"],
            "fleetdash.request.digest": self.request_digest,
            "fleetdash.purpose": self.purpose.value,
            "fleetdash.step": None if self.turn is None else f"{self.turn}.0",
            "fleetdash.fallback_for": None if model == own_model else own_model,
            "fleetdash.replay.recorded": bool(self.recorded) if self.run.replay_id else None,
            **more,
        }
        if usage:
            attributes["gen_ai.usage.input_tokens"] = usage.input
            attributes["gen_ai.usage.output_tokens"] = usage.output
            attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cache_read
            attributes["gen_ai.usage.cache_write.input_tokens"] = usage.cache_write_5m + usage.cache_write_1h
            attributes["fleetdash.usage.web_searches"] = usage.web_searches or None
        place: dict[str, Any] = {"span_id": self.span_id, "parent": self.parent, "started_at": self.started_at}
        spans.record(self.run, Kind.MODEL, f"chat {model}", attributes, model=model, usage=usage, **place, **outcome)


def commit_and_ask(
    lease: Lease, journal: Journal, body: dict[str, Any], purpose: Spend.Purpose, recorded: Step | None
) -> tuple[ModelCall, Reply]:
    """Leaves a reply for the caller to journal. A failure is journalled, and raised."""
    turn = journal.next_turn
    # Derived, so that picking the step up again after a database outage completes the same span.
    span_id = digest(str(lease.run.id), lease.attempt, turn)[:16]
    call = ModelCall(lease.run, body, purpose, span_id, turn=turn, recorded=recorded)
    call.record_start()
    timeout = max(lease.seconds_left, 0) + 1

    def ask() -> Reply:
        if recorded:
            return _as_it_came(recorded, body["model"])
        return client.ask(body, timeout=timeout, abandoned=lease.abandoned)

    try:
        reply = lease.commit_and_call(("model", turn), ask)
    except ModelFailure as failure:
        call.record_failure(failure)
        call.append(journal, Step.Kind.FAILED, text_blocks(str(failure)), tag=failure.kind)
        raise
    call.record_reply(reply)
    return call, reply


def _as_it_came(step: Step, model: str) -> Reply:
    if step.kind == Step.Kind.FAILED:
        raise ModelFailure(text_of(step.content), ErrorKind(step.tag))
    stop_reason = "end_turn" if step.kind == Step.Kind.SUMMARY else step.tag
    # Its size decides when results are cleared.
    return Reply(step.content, stop_reason, {}, model, Usage(fresh_input=step.context_tokens or 0))
