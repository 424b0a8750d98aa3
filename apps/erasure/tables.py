"""Every column that can hold a fleet's words, with its rule. A test fails for one that is not here.

What runs copy from comes first, and the spans late, since cancelling a run writes some.
"""

from apps.accounts.models import AuditEntry
from apps.alerts.models import Incident
from apps.approvals.models import Approval
from apps.diagnosis.models import Dismissal, StoredVerdicts
from apps.erasure import definitions, journals, span_bodies
from apps.erasure.definitions import unless_still_defined
from apps.erasure.models import Kind
from apps.erasure.rules import data, keep, memory_key, name, record, text
from apps.erasure.special_tables import Decisions, Edits, Journals, Messages, Passages, Setups, Spans
from apps.erasure.table import Table
from apps.evals.models import Grade, Rating, Trial
from apps.fleets.models import ContractVersion, Fleet, RoleVersion
from apps.handoffs.models import Handoff, Join
from apps.knowledge.models import Document, Passage
from apps.memory.models import Entry, Event, Snapshot, Version
from apps.outbox.models import Attempt, Message
from apps.replay.models import Case
from apps.runs.models import Conversation, Replay, Run, Setup, Step, ToolCall
from apps.traces.models import HourlyUsage, ObservedRole, Span, SpanLog, SpanPayload, Trace, TraceSession

_label_sources = record("through", strings=name)

SETUPS = Setups(Kind.VERSIONS, Setup, system=unless_still_defined(text), tools=definitions.schema)

TABLES = [
    Table(Kind.MEMORY, Version, to_run="run", key=memory_key, value=data, label_sources=_label_sources),
    Table(Kind.MEMORY, Entry, key=memory_key),
    Table(Kind.MEMORY, Event, to_run="run", key=memory_key, detail=text),
    Table(Kind.DOCUMENTS, Document, to_fleet="collection__fleet", name=text, uploaded_by=keep),
    Passages(Kind.DOCUMENTS, Passage, to_fleet="document__collection__fleet", heading=text, content=text),
    Table(
        Kind.PAGES,
        Snapshot,
        to_fleet="role__fleet",
        to_run="holder",
        url=text,  # it is found by a digest of its address, which stays
        text=text,
        details=record(strings=keep, url=text, selection=record()),
    ),
    Journals(Kind.JOURNALS, Step, to_fleet="run__fleet", to_run="run", content=journals.content, value=data),
    Table(
        Kind.JOURNALS,
        ToolCall,
        to_fleet="run__fleet",
        to_run="run",
        name=name,
        subject=name,
        fault_subjects=name,
        error=text,
        label_sources=_label_sources,
    ),
    Table(
        Kind.RUNS,
        Run,
        to_run="pk",
        input=text,
        output=text,
        error=text,
        item=text,
        fault_subjects=name,
        evidence=record("harmless", "requests", strings=name),
        requested_by=text,
        idempotency_key=text,
        label_sources=_label_sources,
        input_label_sources=_label_sources,
        reply_to=record(strings=keep, user=name),
    ),
    Table(Kind.CONVERSATIONS, Conversation, name=text),
    Table(Kind.HANDOFFS, Handoff, to_run="producer_run", payload=data, errors=record(), missing_keys=name),
    Table(Kind.HANDOFFS, Join, to_fleet="role__fleet", missing=record()),
    Table(
        Kind.APPROVALS,
        Approval,
        to_run="run",
        input=data,
        correction=data,
        corrected_input=data,
        summary=record(),
        note=text,
        private_note=text,
        decided_by=keep,
    ),
    Messages(
        Kind.DELIVERIES,
        Message,
        to_run="run",
        address=text,
        only_for=keep,
        subject=text,
        text=text,
        warning=text,
        error=text,
    ),
    Table(Kind.DELIVERIES, Attempt, to_fleet="message__fleet", error=text),
    Table(Kind.ALERTS, Incident, title=text, text=text, acknowledged_by=keep),
    Table(Kind.ALERTS, Dismissal, to_fleet="role__fleet", topics=name, by=keep),
    Table(Kind.ALERTS, StoredVerdicts, outcomes=record(strings=keep, headline=text, held_answer=text)),
    Table(Kind.EVALS, Grade, to_fleet="run__fleet", to_run="run", name=name, reason=text),
    Table(Kind.EVALS, Rating, to_fleet="run__fleet", to_run="run", note=text),
    Table(Kind.CASES, Case, name=text, expect=definitions.expectations, author=keep),
    Table(
        Kind.CASES,
        Replay,
        to_run="runs",
        results=record(value=data, shown=data),
        evals=definitions.evals,
        definition=definitions.of_fleet,
        recorded_definition=definitions.of_fleet,
        later_definition=definitions.of_fleet,
    ),
    Table(Kind.CASES, Trial, to_fleet="role__fleet", definition=definitions.of_role),
    Table(Kind.VERSIONS, Fleet, to_fleet="pk", last_applied=definitions.of_fleet),
    Table(Kind.VERSIONS, RoleVersion, to_fleet="role__fleet", definition=definitions.of_role, note=text, author=keep),
    Table(
        Kind.VERSIONS,
        ContractVersion,
        to_fleet="contract__fleet",
        definition=definitions.of_contract,
        schema=definitions.schema,
        note=text,
        author=keep,
    ),
    SETUPS,
    Spans(Kind.SPANS, SpanPayload, to_fleet="span__fleet", to_run="span__run_id", body=span_bodies.body),
    Spans(Kind.SPANS, Span, to_run="run_id", name=span_bodies.label, error=text, role=name, stated_role=name),
    Table(Kind.SPANS, SpanLog, body=span_bodies.body),
    Table(Kind.SPANS, Trace, name=span_bodies.label),
    Table(Kind.SPANS, TraceSession, session=text),
    Table(Kind.SPANS, ObservedRole, name=name),
    Table(Kind.SPANS, HourlyUsage, role=name),
    Edits(
        Kind.VERSIONS,
        AuditEntry,
        subject=unless_still_defined(text),
        before=definitions.of_fleet,
        after=definitions.of_fleet,
        note=text,
        actor=keep,
    ),
    Decisions(Kind.AUDIT, AuditEntry, subject=name, before=data, after=data, note=text, actor=keep),
]
BY_NAME = {table.name: table for table in TABLES}
