"""One call to the model on a run's behalf: its span, its ledger row, its journal entry, and what a failure means."""

from datetime import datetime, timedelta
from decimal import Decimal
from itertools import takewhile
from typing import Any

from apps.budgets import ledger
from apps.budgets.models import Spend
from apps.core import clock
from apps.core.text import digest
from apps.llm import client, hosts
from apps.llm.prices import has_price
from apps.llm.replies import ModelFailure, Reply
from apps.llm.usage import Usage
from apps.runs import spans
from apps.runs.journal import Journal, text_blocks
from apps.runs.lease import Lease
from apps.runs.models import Step
from apps.runs.vocabulary import Ending, Fault, Reason, Suspension
from apps.traces.records import Kind

MAX_ATTEMPTS = 5
FAILED = "error"  # the tag of a discarded step for a call that gave no reply


class ModelCall:
    def __init__(self, lease: Lease, journal: Journal, body: dict[str, Any], purpose: Spend.Purpose) -> None:
        self.lease, self.journal, self.run = lease, journal, lease.run
        self.body, self.purpose = body, purpose
        self.turn = journal.next_turn
        # Derived, so that picking the step up again after a database outage completes the same span.
        self.span_id = digest(str(self.run.id), lease.attempt, self.turn)[:16]
        self.started_at: datetime = clock.now()

    def make(self) -> Reply:
        """Leaves a reply for the caller to journal. A failure is journalled, and raised."""
        self._record_span(running=True)
        timeout, abandoned = max(self.lease.seconds_left, 0) + 1, self.lease.abandoned
        try:
            reply = self.lease.call(
                ("model", self.turn), lambda: client.ask(self.body, timeout=timeout, abandoned=abandoned)
            )
        except ModelFailure as failure:
            cost = self._charge(self.body["model"], failure.usage)
            self._record_span(error=str(failure), usage=failure.usage, cost=cost)
            self.journal.append(Step.Kind.DISCARDED, text_blocks(str(failure)), tag=FAILED, span_id=self.span_id)
            raise
        # The model that answered is the one billed, unless a gateway gave it a name of its own.
        cost = self._charge(reply.model if has_price(reply.model) else self.body["model"], reply.usage)
        error = "" if reply.is_usable else f"The reply stopped with {reply.stop_reason}."
        self._record_span(reply=reply, error=error, usage=reply.usage, cost=cost)
        return reply

    def _charge(self, model: str, usage: Usage | None) -> Decimal | None:
        return ledger.charge(self.run, model, usage, self.purpose) if usage else None

    def _record_span(self, *, reply: Reply | None = None, usage: Usage | None = None, **outcome: Any) -> None:
        model = self.body["model"]
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": hosts.provider_name(),
            "gen_ai.request.model": model,
            "gen_ai.request.max_tokens": self.body["max_tokens"],
            "fleetdash.purpose": self.purpose.value,
            "fleetdash.step": f"{self.turn}.0",
        }
        if reply:
            attributes["gen_ai.response.model"] = reply.model
            attributes["gen_ai.response.finish_reasons"] = [reply.stop_reason]
            attributes["fleetdash.stop_details"] = reply.stop_details or None
        if usage:
            attributes["gen_ai.usage.input_tokens"] = usage.input
            attributes["gen_ai.usage.output_tokens"] = usage.output
            attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cache_read
            attributes["gen_ai.usage.cache_write.input_tokens"] = usage.cache_write_5m + usage.cache_write_1h
        place: dict[str, Any] = {"span_id": self.span_id, "started_at": self.started_at}
        spans.record(self.run, Kind.MODEL, f"chat {model}", attributes, model=model, usage=usage, **place, **outcome)


def after_failure(lease: Lease, journal: Journal, failure: ModelFailure) -> Ending | Suspension:
    """A passing fault is waited out, without a slot: for 1, 2, 4 and 8 seconds, or as long as the service asks."""
    model = lease.run.role_version.spec.model
    if not failure.retryable:
        return Ending.failure(Fault.MODEL_ERROR, str(failure), model)
    failures = len(list(takewhile(lambda step: step.tag == FAILED, reversed(journal.steps))))
    if failures >= MAX_ATTEMPTS:
        return Ending.failure(Fault.MODEL_ERROR, f"{failure} (Tried {failures} times.)", model)
    lease.check_deadline()
    delay = max(2 ** (failures - 1), failure.retry_after)
    if delay >= lease.seconds_left:
        return Ending.failure(Fault.MODEL_ERROR, f"{failure} (No time was left to wait {delay:.0f} s.)", model)
    return Suspension(Reason.RETRY, until=clock.now() + timedelta(seconds=delay))
