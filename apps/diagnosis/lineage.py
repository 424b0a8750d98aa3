"""Everything that lies on the way to some runs: producers, callers, sub-agents, and whoever wrote what they read.

A miss in memory leads to the last thing that happened to its key. No message or span body is read, so the answer
outlives them, and a longer history costs no more queries.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import Count
from django.utils.translation import gettext as _

from apps.agents.tools.pages import WatchPage
from apps.approvals.models import Approval
from apps.confidential import sources
from apps.diagnosis import memory_misses
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.memory_misses import MemoryMiss
from apps.diagnosis.nodes import Node
from apps.diagnosis.records import Records
from apps.diagnosis.skipped_starts import SkippedStart
from apps.engine.admission import Admission, decide
from apps.engine.models import Process
from apps.evidence.records import Kind, Sign
from apps.evidence.work import OUTSIDE
from apps.handoffs.models import Handoff
from apps.memory.models import Entry, Event
from apps.privacy import confidential
from apps.runs.models import Run, Step, ToolCall, Wait
from apps.runs.states import Fault, Gap, Mode, Status

MAX_KEYS_COMPARED = 1000


class Lineage:
    """`results` are the runs that were asked about. `others` lie on the way to them, or to where they should be."""

    @confidential.unrestricted()
    def __init__(
        self,
        records: Records,
        expectation: Expectation,
        *,
        results: Iterable[Run] = (),
        others: Iterable[Run] = (),
        towards: set[str] | None = None,
        skips: Iterable[SkippedStart] = (),
    ) -> None:
        self.records, self.fleet, self.expectation = records, records.fleet, expectation
        self.results, self.skips = list(results), list(skips)
        self.misses: defaultdict[UUID, list[MemoryMiss]] = defaultdict(list)  # by the run that missed
        self._towards = towards
        self._nodes: dict[UUID, Node] = {}
        self.seeds = sorted([*others, *self.results], key=lambda run: run.created_at)
        for run in self.seeds:
            self._add(run, None)
        followed: set[UUID] = set()
        while fresh := [node for run_id, node in self._nodes.items() if run_id not in followed]:
            followed.update(self._nodes)
            self._follow_memory(fresh)
        self._blame_refused_notes_that_were_needed()
        self._excuse_what_another_agent_made_good()
        if self.is_quiet:  # with nothing to find, it does not matter that older entries have gone
            for misses in self.misses.values():
                misses[:] = [miss for miss in misses if not miss.listed]

    @cached_property
    def nodes(self) -> list[Node]:
        """The furthest upstream first."""
        seen: set[UUID] = set()

        def visit(run_id: UUID) -> Iterator[Node]:
            if run_id not in seen:
                seen.add(run_id)
                node = self._nodes[run_id]
                for earlier in sorted(node.before, key=lambda other: self.records.runs[other].created_at):
                    yield from visit(earlier)
                yield node
                for later in node.after:
                    yield from visit(later)

        return [node for run in self.seeds for node in visit(run.id)]

    @property
    def result(self) -> Run | None:
        return self.results[-1] if self.results else None

    @cached_property
    def last_good(self) -> "Lineage | None":
        if self.records.narrow:  # the search would be made again for each of a thousand failed branches
            return None
        seeds = (run.replay.original if run.replay else run for run in self.seeds)  # a replay has its original's past
        began = min((run.created_at for run in seeds), default=None)
        run = self.expectation.last_good(self.fleet, began) if began else None
        return Lineage(self.records, self.expectation, results=[self.records.run(run.id)]) if run else None

    @cached_property
    def is_quiet(self) -> bool:
        """Whether the last hand-off held no items, or an optional one was left out."""
        passed = [handoff for handoff in self.handoffs if handoff.status == Handoff.Status.DELIVERED]
        if self.results:
            inbound = [handoff for handoff in passed if handoff.producer_run_id != self.results[-1].id]
            counts = [handoff.item_count for handoff in inbound if handoff.item_count is not None]
            if self.results[-1].once_key and not self.results[-1].branch:  # a join gets many, or none
                producer_ids = set(self.records.producer_ids[self.results[-1].id])
                return all(it.item_count == 0 for it in inbound if it.producer_run_id in producer_ids)
            return bool(counts) and counts[-1] == 0
        if any(handoff.left_out or handoff.chosen == [] for handoff in passed):
            return True
        done = {node.role for node in self.nodes if node.run.status == Status.SUCCEEDED}
        made = {handoff.contract.name for handoff in self.handoffs}
        return any(
            spec.optional and spec.producer in done and spec.handoff not in made and set(spec.consumer) & self.roles
            for spec in self.fleet.spec.handoffs
        )

    @cached_property
    def roles(self) -> set[str]:
        return self._towards or {node.role for node in self._nodes.values()}

    @property
    def is_of_one_branch(self) -> bool:
        return len(self.seeds) == 1 and bool(self.seeds[0].branch)

    @property
    def is_under_way(self) -> bool:
        if any(not node.run.is_finished for node in self.nodes if node.until is None):
            return True
        if self.awaits_spans:
            return True
        return not self.results and any(handoff.status == Handoff.Status.HELD for handoff in self.handoffs)

    @property
    def awaits_spans(self) -> bool:
        """Whether it runs elsewhere, and the rest of it may still arrive."""
        return not self.results and any(Gap.MORE_EXPECTED in node.run.gaps for node in self.nodes)

    @cached_property
    def handoffs(self) -> list[Handoff]:
        return [handoff for node in self.nodes for handoff in self.handoffs_of(node)]

    def handoffs_of(self, node: Node) -> list[Handoff]:
        """The payload that counts for each contract on the way."""
        payloads = self.records.payloads_of(node.run) if node.until is None else []
        return [handoff for handoff in payloads if self._is_on_the_way(node, handoff)]

    def empty_handoff_effect(self, node: Node) -> str:
        """The effect of a failed call, where the run went on to hand over an empty payload."""
        for handoff in self.handoffs_of(node):
            if handoff.status != Handoff.Status.REJECTED and handoff.item_count == 0:
                fields = handoff.contract_version.schema.get("properties", {})
                lists = [name for name, it in fields.items() if isinstance(it, dict) and it.get("type") == "array"]
                items = lists[0].replace("_", " ") if len(lists) == 1 else _("items")
                return _("it handed over no {items}").format(items=items)
        return ""

    def approvals_of(self, node: Node) -> list[Approval]:
        """The approvals that block the run, or whose rejection or expiry it never recovered from."""
        waiting = [call for call in node.calls if call.is_waiting and not call.child_id]
        blocked = {call.pk for call in node.failed(Fault.NOT_APPROVED) + waiting}
        asked = [approval for approval in self._approvals if approval.call_id in blocked] if blocked else []
        return asked + [handoff.approval for handoff in self.handoffs_of(node) if handoff.approval]

    @cached_property
    def _approvals(self) -> list[Approval]:
        return list(Approval.objects.filter(run__in=self._nodes).order_by("created_at"))

    @cached_property
    def waits(self) -> dict[UUID, list[Wait]]:
        found: dict[UUID, list[Wait]] = {run_id: [] for run_id in self._nodes}
        for wait in Wait.objects.filter(run__in=found).order_by("started_at"):
            found[wait.run_id].append(wait)
        return found

    @cached_property
    def keys_written(self) -> dict[UUID | None, int]:
        """How many by each run, with the diffs that `watch_page` saved."""
        writes = Event.objects.filter(run__in=self._nodes, op=Event.Op.WRITE)
        return dict(writes.values_list("run").annotate(Count("key", distinct=True)))

    @cached_property
    def first_visits(self) -> int:
        """How many pages it watched, if none of its roles had watched a page before."""
        watched = [(node.run, call.subject) for node in self.nodes for call in node.calls if _watched_a_page(call)]
        if not watched:
            return 0
        runs = [run for run, _url in watched]
        began = min(run.baseline_at or run.created_at for run in runs)
        earlier = Run.objects.filter(role__in={run.role_id for run in runs}, mode=Mode.REAL, created_at__lt=began)
        earlier = earlier.filter(status=Status.SUCCEEDED).exclude(trace_id__in={run.trace_id for run in runs})
        if earlier.filter(calls__name=WatchPage.kind, calls__state=ToolCall.State.OK).exists():
            return 0
        return len({url for _run, url in watched})

    @cached_property
    def failed_model_calls(self) -> dict[UUID, Step]:
        """Each run's last call that gave no reply, or one that was of no use."""
        steps = Step.objects.filter(run__in=self._nodes, kind__in=(Step.Kind.FAILED, Step.Kind.DISCARDED))
        return {step.run_id: step for step in steps.defer("content").order_by("turn")}

    @cached_property
    def admission(self) -> Admission:
        return decide(self.fleet)

    @cached_property
    def newest_keys(self) -> list[str]:
        entries = self.fleet.memory_entries.order_by("-published_at")
        if self.fleet.holds_confidential:  # a hint may be quoted in a chain that is not confidential itself
            entries = entries.exclude(sources.in_memory(self.fleet, Entry))
        return list(entries.values_list("key", flat=True)[:MAX_KEYS_COMPARED])

    @cached_property
    def has_workers(self) -> bool:
        return Process.objects.has_worker()

    def ended_by(self, fault: Fault) -> list[Node]:
        return [node for node in self.nodes if node.fault == fault]

    def showing(self, kind: Kind) -> list[tuple[Node, list[Sign]]]:
        return [(node, signs) for node in self.nodes if (signs := node.signs(kind))]

    def arising_elsewhere(self, kind: Kind) -> list[tuple[Node, Node, list[Sign]]]:
        """For signs that name the run at fault: that run, the one in which they showed, and the signs."""
        found: dict[UUID, tuple[Node, Node, list[Sign]]] = {}
        for node, signs in self.showing(kind):
            for sign in signs:
                origin = self._nodes.get(sign.other_run_id or node.run.id, node)
                found.setdefault(origin.run.id, (origin, node, []))[2].append(sign)
        return list(found.values())

    def ended_with_its_caller(self, run: Run) -> bool:
        caller = self.records.runs[run.parent_id] if run.parent_id else None
        return bool(caller and caller.ended_at and run.ended_at and caller.ended_at <= run.ended_at)

    def _is_on_the_way(self, node: Node, handoff: Handoff) -> bool:
        if node.run.status != Status.SUCCEEDED or (self._towards is None and node.run in self.results):
            return True
        spec = self.fleet.spec.handoff(handoff.contract.name) or handoff.contract_version.spec
        return not self.roles.isdisjoint(spec.consumer)

    def _add(self, run: Run, until: datetime | None) -> None:
        known = self._nodes.get(run.id)
        if known and (known.until is None or (until and until <= known.until)):
            return
        node = self._nodes[run.id] = Node.of(self.records, run, until)
        if known:
            node.before += known.before
        for producer_id in self.records.producer_ids[run.id]:
            node.before.append(producer_id)
            self._add(self.records.run(producer_id), None)
        for lost in self.records.missing_for(run):
            node.before.append(lost.id)
            self._add(lost, None)
        if run.parent_id:
            self._add_caller(node, self.records.runs[run.parent_id])
        for child in node.sub_agents(self.records):
            node.before.append(child.id)
            self._add(child, None)

    def _add_caller(self, node: Node, caller: Run) -> None:
        """A caller counts up to the moment that it delegated, unless its own end undid the sub-agent's work."""
        run = node.run
        unpublished = caller.status != Status.SUCCEEDED and run not in self.results and node.until is None
        if unpublished or self.ended_with_its_caller(run):
            node.after.append(caller.id)
            self._add(caller, None)
        else:
            node.before.append(caller.id)
            self._add(caller, run.created_at)

    def _follow_memory(self, nodes: list[Node]) -> None:
        """A role that is on the way already is not followed into its earlier runs, so history is never walked."""
        roles = {node.role for node in self._nodes.values()}
        found = [miss for node in nodes for miss in self._misses(node)]
        memory_misses.add_history(self.fleet, found, known_roles=roles)
        found = [miss for miss in found if not miss.seemed_harmless or self._blame_if_once_written(miss)]
        found += memory_misses.emptied_listings(self.fleet, nodes)
        for miss in found:
            self.misses[miss.run.id].append(miss)
            if miss.skip and miss.skip not in self.skips:
                self.skips.append(miss.skip)
        writes = [(miss.run, miss.writer_id, None) for miss in found if miss.writer_id and not miss.came_too_early]
        versions = [(node.run, event.version) for node in nodes for event in node.reads if event.version]
        read = [(run, it.run.id, it.written_at) for run, it in versions if it.run and it.run.role.name not in roles]
        stale = [(node.run, sign.other_run_id) for node in nodes for sign in node.signs(Kind.STALE_MEMORY)]
        writes += [(run, writer_id, None) for run, writer_id in stale if writer_id in self.records.runs]
        self.records.load(writer_id for _reader, writer_id, _until in [*writes, *read])
        for reader, writer_id, until in [*writes, *read]:
            self._nodes[reader.id].before.append(writer_id)
            self._add(self.records.runs[writer_id], until)

    def _blame_if_once_written(self, miss: MemoryMiss) -> bool:
        attempt = miss.denial or miss.unpublished
        if matters := bool(miss.eviction or (attempt and attempt.run_id != miss.run.id)):
            node = self._nodes[miss.run.id]
            node.turned_out_to_matter([call for call in node.harmless_calls if call.span_id == miss.span_id])
        return matters

    def _blame_refused_notes_that_were_needed(self) -> None:
        needed = {miss.key for misses in self.misses.values() for miss in misses}
        needed |= {key for node in self._nodes.values() for it in node.signs(Kind.STALE_MEMORY) for key in it.subjects}
        names = {key.rpartition("/")[2] for key in needed}  # a model may misspell or translate the namespace
        for node in self._nodes.values():
            refused = (call for call in node.harmless_calls if call.fault == Fault.MEMORY_DENIED)
            if mattered := [call for call in refused if call.subject.rpartition("/")[2] in names]:
                node.turned_out_to_matter(mattered)

    def _excuse_what_another_agent_made_good(self) -> None:
        """A caller may ask again, or make its sub-agent's call itself."""
        failing = [node for node in self._nodes.values() if node.run.parent_id and node.failed_calls]
        worked: defaultdict[tuple[UUID, str], list[ToolCall]] = defaultdict(list)
        for node in self._nodes.values() if failing else []:
            for call in node.calls:
                if call.state == ToolCall.State.OK and call.origin in OUTSIDE:
                    worked[node.root.id, call.request_digest].append(call)
        for node in failing:
            ended = node.run.ended_at
            node.failed_calls = [
                failed
                for failed in node.failed_calls
                if not any(ended and call.started_at >= ended for call in worked[node.root.id, failed.request_digest])
            ]

    def _misses(self, node: Node) -> Iterator[MemoryMiss]:
        run = node.run
        for call in node.failed_calls + node.harmless_calls:
            if call.fault == Fault.MEMORY_MISS:
                at, seemed_harmless = call.ended_at or call.started_at, call in node.harmless_calls
                yield MemoryMiss(run, call.subject, at, call.span_id, seemed_harmless=seemed_harmless)
        for handoff in self.handoffs_of(node):
            if handoff.status == Handoff.Status.REJECTED and run.is_finished:
                at = handoff.judged_at
                yield from (MemoryMiss(run, key, at, handoff.span_id, in_payload=True) for key in handoff.missing_keys)


def _watched_a_page(call: ToolCall) -> bool:
    return call.name == WatchPage.kind and call.state == ToolCall.State.OK and bool(call.subject)
