"""What one run was given, what it found and what it passed on, read from its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from apps.agents import toolbox
from apps.agents.schemas.translation import original_input
from apps.agents.tools.pages import FetchPage, WatchPage
from apps.evidence import lists, terms
from apps.evidence.records import Evidence, Yield
from apps.evidence.terms import Terms
from apps.fleets.spec import OutcomeSpec
from apps.handoffs.models import Handoff
from apps.memory.models import Event, Version
from apps.runs import placeholders, transcript
from apps.runs.models import Run, Step, ToolCall
from apps.runs.states import Gap, Mode, Origin, Status, Trigger
from apps.web import json_values

MAX_EARLIER_RUNS = 12
PAGE_TOOLS = (FetchPage.kind, WatchPage.kind)
OUTSIDE = (Origin.WEB, Origin.SERVICE, Origin.KNOWLEDGE)


@dataclass(frozen=True)
class Call:
    record: ToolCall
    input: Any
    result: Step | None

    @property
    def value(self) -> Any:
        return self.result.value if self.result else None

    @property
    def worked(self) -> bool:
        """A search that the model's service made has no result of its own, nor has a call that was not recorded."""
        return self.record.state == ToolCall.State.OK and self.result is not None

    @property
    def page(self) -> dict[str, Any] | None:
        """What a page tool read, unless a hook put something else in its place."""
        is_page = self.record.name in PAGE_TOOLS and isinstance(self.value, dict) and "is_diff" in self.value
        return self.value if is_page else None

    @cached_property
    def reply(self) -> Any:
        """What a service answered, also where `fetch_page` read its JSON. None for any other page."""
        if self.record.name not in PAGE_TOOLS:
            return self.value
        return json_values.parse(self.page["text"]) if self.page and self.record.name == FetchPage.kind else None

    @property
    def service(self) -> str:
        """The tool, or the address without its query, which often holds a date."""
        if self.record.name in PAGE_TOOLS:
            return self.record.subject.partition("?")[0]
        return self.record.name


class Work:
    def __init__(self, run: Run) -> None:
        self.run, self.role = run, run.role_version.spec

    @cached_property
    def steps(self) -> list[Step]:
        return list(self.run.steps.order_by("turn", "position"))

    @cached_property
    def calls(self) -> list[Call]:
        records = list(self.run.calls.order_by("turn", "position"))
        steps = {(step.turn, step.position): step for step in self.steps} if records else {}
        return [Call(it, self._input(steps.get((it.turn, 0)), it), steps.get((it.turn, it.position))) for it in records]

    def _input(self, reply: Step | None, record: ToolCall) -> Any:
        uses = transcript.tool_uses(reply) if reply else []
        if not 0 < record.position <= len(uses):
            return None
        use = uses[record.position - 1]
        return original_input(use, self.run.setup) if self.run.setup else use["input"]

    def results(self, *origins: Origin) -> list[Call]:
        return [call for call in self.calls if call.worked and call.record.origin in origins]

    @cached_property
    def replies(self) -> list[Call]:
        """The last call for each input that a service or a search answered, since it makes the earlier ones good."""
        calls = (it for it in self.results(*OUTSIDE) if it.record.name not in PAGE_TOOLS or it.reply is not None)
        return list({(call.service, call.record.request_digest): call for call in calls}.values())

    @cached_property
    def effects(self) -> list[Call]:
        """The calls that changed something outside, or asked a person. A POST that gives a table is a search."""
        calls = [call for call in self.results(Origin.SERVICE, Origin.PERSON) if not lists.is_a_table(call.value)]
        tools = toolbox.unpack(self.run.setup) if calls and self.run.setup else {}
        return [call for call in calls if (tool := tools.get(call.record.name)) and not tool.read_only]

    @cached_property
    def prompt(self) -> str:
        if self.run.is_observed:
            return self.run.observed_prompt
        return placeholders.expand(self.role.prompt, self.run)

    @cached_property
    def received(self) -> list[Handoff]:
        if self.run.parent_id:
            return []
        return list(self.run.received_handoffs.select_related("contract", "contract_version"))

    @cached_property
    def attempts(self) -> list[Handoff]:
        """Every payload that it submitted, the first one first."""
        if not self.is_producer:
            return []
        return list(self.run.handoffs.select_related("contract").order_by("created_at"))

    @cached_property
    def handed_over(self) -> list[Handoff]:
        accepted = {it.contract_id: it for it in self.attempts if it.status != Handoff.Status.REJECTED}
        return list(accepted.values())

    @cached_property
    def handed_over_an_empty_list(self) -> bool:
        return any(lists.items_of(handoff.payload) == [] for handoff in self.handed_over)

    @cached_property
    def is_producer(self) -> bool:
        return any(handoff.producer == self.run.role.name for handoff in self.run.fleet_spec.handoffs)

    @cached_property
    def outcomes(self) -> dict[str, OutcomeSpec]:
        return {name: it for name, it in self.run.fleet_spec.outcomes.items() if it.role == self.run.role.name}

    @property
    def has_an_answer(self) -> bool:
        """The spans of a run elsewhere may not hold it."""
        return self.run.status == Status.SUCCEEDED and Gap.NO_ANSWER not in self.run.gaps

    @property
    def is_chat(self) -> bool:
        return self.run.conversation_id is not None or self.run.first_trigger in (Trigger.CHAT, Trigger.SLACK)

    @cached_property
    def written(self) -> dict[str, Any]:
        """What the model stored. The diffs that `watch_page` saves are not its doing."""
        stored = (call for call in self.results(Origin.MEMORY) if call.record.name == "memory_write" and call.input)
        return {call.record.subject: call.input.get("value") for call in stored}

    @cached_property
    def read(self) -> list[Version]:
        """The entries that it read and another role had written."""
        if not self.results(Origin.MEMORY):
            return []
        reads = self.run.memory_events.filter(op=Event.Op.READ).values("version")
        versions = Version.objects.filter(pk__in=reads).exclude(run__role=self.run.role_id)
        return list(versions.select_related("run").defer("run__input", "run__output").order_by("id"))

    @cached_property
    def sub_agent_ids(self) -> list[UUID]:
        """At any depth."""
        if not any(call.record.child_id for call in self.calls):
            return []
        family = Run.objects.filter(root_id=self.run.root_id).values_list("id", "ancestor_ids")
        return [run_id for run_id, ancestors in family if str(self.run.id) in ancestors]

    @cached_property
    def earlier(self) -> dict[UUID, Evidence]:
        """Of the role's successes in earlier chains, the newest first. A replay has its original's past."""
        run = self.run.replay.original if self.run.replay else self.run
        runs = Run.objects.filter(role=self.run.role_id, created_at__lt=run.created_at).exclude(trace_id=run.trace_id)
        runs = runs.filter(mode=Mode.REAL, conversation=None, evidence__isnull=False).order_by("-created_at")
        rows = runs.values_list("id", "status", "evidence")[:MAX_EARLIER_RUNS]
        return {key: Evidence.model_validate(stored) for key, status, stored in rows if status == Status.SUCCEEDED}

    def usual(self, service: str) -> tuple[UUID, Yield] | None:
        """The newest run in which it gave something, unless it gives nothing half the time."""
        earlier = {run_id: it.yields[service] for run_id, it in self.earlier.items() if service in it.yields}
        full = [(run_id, it) for run_id, it in earlier.items() if it.is_something]
        return full[0] if 2 * len(full) > len(earlier) else None

    @cached_property
    def task(self) -> Terms:
        """What it was told to do. To repeat that is not to pass anything on."""
        return Terms(self.prompt if self.received or self.run.predecessor_ids else f"{self.prompt}\n{self.run.input}")

    @cached_property
    def answer(self) -> Terms:
        """A role that hands off is judged by its payload, never by its closing words."""
        if self.handed_over and not self.outcomes:
            return Terms(terms.text_of([handoff.payload for handoff in self.handed_over]))
        return Terms(self.run.output)
