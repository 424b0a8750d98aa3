"""`web_search`: Anthropic's server-side search.

The service searches in the middle of a reply, where no hook could step in. So where a hook or the guard applies, the
model is given an ordinary tool instead, and each call that they let through is a request of its own.
"""

from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase

from apps.agents.model_calls import ModelCall
from apps.agents.tools.base import (
    Blocking,
    Call,
    Offer,
    Result,
    Tool,
    ToolError,
    from_outside,
    listed_tools,
    object_schema,
    text_field,
    text_input,
)
from apps.budgets.models import Spend
from apps.core import clock, rows
from apps.core.text import as_text, clip, digest
from apps.fleets.spec import FleetSpec, HookSpec
from apps.llm import catalog, client, searches
from apps.llm.failures import ModelFailure
from apps.llm.replies import Reply, text_of
from apps.privacy.secrets import mask
from apps.runs import labels, spans, transcript
from apps.runs.journal import Journal
from apps.runs.labels import Label, SourceKind
from apps.runs.lease import Lease
from apps.runs.models import Step, ToolCall
from apps.runs.states import Fault, Origin
from apps.traces.records import Kind, new_span_id

MAX_SEARCHES_PER_REPLY = 10  # budgets are checked only between replies
SERVER_TOOL = searches.definition(max_uses=MAX_SEARCHES_PER_REPLY)

_DESCRIPTION = "Searches the web, and returns what the results say, with their addresses."
_SEARCH = (
    "The message is a search query. Search the web once, for exactly that query. Then report what the results say "
    "about it, with exact names, figures and dates. Add nothing from your own knowledge."
)
_AT_THE_CAP = "max_uses_exceeded"


class WebSearch(Tool):
    kind = searches.NAME
    origin = Origin.WEB

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        run = lease.run
        if cls.kind in listed_tools(run) and cls.kind not in run.fleet_spec.tools:  # a fleet's own tool wins
            yield Offer(cls.kind, cls.kind, _DESCRIPTION, object_schema({"query": text_field("What to search for.")}))

    @property
    def read_only(self) -> bool:
        return True

    def subject(self, call: Call) -> str:
        return text_input(call, "query")

    def begin(self, call: Call) -> Blocking:
        model = Journal(call.run).model
        body = {
            "model": model,
            "max_tokens": catalog.default_max_tokens(model, None),
            "system": _SEARCH,
            "messages": [{"role": "user", "content": call.input["query"]}],
            "tools": [searches.definition(max_uses=1)],
        }
        model_call = ModelCall(call.run, body, Spend.Purpose.SEARCH, new_span_id(), parent=call.record.span_id)

        def ask() -> tuple[ModelCall, Reply | ModelFailure]:
            try:
                return model_call, client.ask(body)
            except ModelFailure as failure:  # it is charged and traced too
                return model_call, failure

        return Blocking(ask)

    def label(self, call: Call) -> None:
        call.is_source_of(Label.UNTRUSTED, SourceKind.SEARCH, self.kind)

    def finish(self, call: Call, returned: tuple[ModelCall, Reply | ModelFailure]) -> Result:
        model_call, reply = returned
        if isinstance(reply, ModelFailure):
            model_call.record_failure(reply)
            raise ToolError(f"The search failed. {reply}")
        model_call.record_reply(reply)
        if not (made := searches.finished(reply.content)):
            raise ToolError("No search was made. This host of the model may have no web search.")
        if made[0].error_code:
            raise ToolError(_failed(made[0]))
        pages = [f"- {page['title']}: {page['url']}" for page in made[0].results]
        text = "\n".join([text_of(reply.content), "", "Pages found:", *(pages or ["None."])])
        return self.result(call, {"text": text_of(reply.content), "pages": made[0].results}, shown=from_outside(text))


def is_hooked(hooks: list[HookSpec]) -> bool:
    patterns = (pattern for hook in hooks for pattern in hook.tool or ["*"])
    return any(fnmatchcase(searches.NAME, pattern) for pattern in patterns)


def is_guarded(specs: list[FleetSpec], run_labels: list[str]) -> bool:
    """From the run's start if it could come by confidential data, since changing its tools discards its reasoning."""
    may_hold_any = Label.CONFIDENTIAL in run_labels or any(spec.marks_confidential for spec in specs)
    return may_hold_any and any(spec.guard != "off" for spec in specs)


def record_searches(journal: Journal, reply: Step, *, started_at: datetime) -> None:
    """Enters the searches that the service made as tool calls, so that the trace and Why know of them."""
    if not any(map(searches.is_result, reply.content)):
        return
    earlier = [block for step in journal.steps if step.kind == Step.Kind.REPLY for block in step.content]
    first_free = len(transcript.tool_uses(reply)) + 1
    for position, search in enumerate(searches.finished(reply.content, earlier), first_free):
        record = ToolCall(
            run=journal.run,
            turn=reply.turn,
            position=position,
            name=searches.NAME,
            subject=mask(search.query),
            origin=Origin.WEB,
            state=ToolCall.State.OK,
            live=True if journal.run.replay_id and not reply.copied_from else None,
            request_digest=digest(searches.NAME, {"query": search.query}),
            result_digest=digest(search.results),
            span_id=new_span_id(),
            started_at=started_at,
            ended_at=clock.now(),
        )
        if search.error_code:
            record.state, record.error = ToolCall.State.ERROR, _failed(search)
            record.fault = "" if search.error_code == _AT_THE_CAP else Fault.TOOL_FAILED
        found = labels.read_by(journal.run, Label.UNTRUSTED, SourceKind.SEARCH, record.name, span_id=record.span_id)
        record.label_sources = found
        labels.add(journal.run, found)
        journal.calls[reply.turn, position] = rows.insert(record)
        _record_span(record, search, below_span=reply.span_id)


def labels_after(journal: Journal, reply: Reply) -> list[str]:
    """The model has read the results of the service's searches by the time that it calls a tool in the same reply."""
    searched = {Label.UNTRUSTED.value} if any(map(searches.is_result, reply.content)) else set()
    return sorted({*journal.run.labels, *searched})


def _failed(search: searches.Search) -> str:
    return f"The search failed with {clip(search.error_code, 100)}."


def _record_span(record: ToolCall, search: searches.Search, *, below_span: str) -> None:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": record.name,
        "gen_ai.tool.call.id": search.id,
        "gen_ai.tool.call.arguments": as_text({"query": search.query}),
        "gen_ai.tool.call.result": record.error or as_text(search.results),
        "error.type": record.fault or None,
        "fleetdash.tool.subject": record.subject or None,
    }
    spans.record(
        record.run,
        Kind.TOOL,
        f"execute_tool {record.name}",
        attributes,
        span_id=record.span_id,
        parent=below_span,
        started_at=record.started_at,
        error=record.error,
    )
