"""Everything that lies on the way to some runs: producers, callers, sub-agents, and whoever wrote what they read."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from uuid import UUID

from apps.approvals.models import Approval
from apps.diagnosis import gaps
from apps.diagnosis.absences import Absence
from apps.diagnosis.gaps import Gap
from apps.diagnosis.goals import Goal
from apps.diagnosis.members import Member
from apps.diagnosis.records import Records
from apps.engine.admission import Admission, decide
from apps.engine.models import Process
from apps.handoffs.models import Handoff
from apps.runs.models import Run, Wait
from apps.runs.vocabulary import Fault, Status


class Lineage:
    """`results` are the runs that were asked about. `others` lie on the way to them, or to where they should be."""

    def __init__(
        self,
        records: Records,
        goal: Goal,
        *,
        results: Iterable[Run] = (),
        others: Iterable[Run] = (),
        towards: set[str] | None = None,
        absences: Iterable[Absence] = (),
    ) -> None:
        self.records, self.fleet, self.results, self.absences = records, records.fleet, list(results), list(absences)
        self.goal = goal
        self.gaps: list[Gap] = []
        self._towards = towards
        self._members: dict[UUID, Member] = {}
        self._seeds = sorted([*others, *self.results], key=lambda run: run.created_at)
        for run in self._seeds:
            self._add(run, None)
        followed: set[UUID] = set()
        while fresh := [member for run_id, member in self._members.items() if run_id not in followed]:
            followed.update(self._members)
            self._follow_memory(fresh)
        if self.is_quiet:  # with nothing to find, it does not matter that older entries have gone
            self.gaps = [gap for gap in self.gaps if not gap.listed]

    @cached_property
    def members(self) -> list[Member]:
        """The furthest upstream first."""
        seen: set[UUID] = set()

        def visit(run_id: UUID) -> Iterator[Member]:
            if run_id not in seen:
                seen.add(run_id)
                member = self._members[run_id]
                for earlier in sorted(member.before, key=lambda other: self.records.runs[other].created_at):
                    yield from visit(earlier)
                yield member
                for later in member.after:
                    yield from visit(later)

        return [member for run in self._seeds for member in visit(run.id)]

    @property
    def result(self) -> Run | None:
        return self.results[-1] if self.results else None

    @cached_property
    def last_good(self) -> "Lineage | None":
        began = min((run.created_at for run in self._seeds), default=None)
        run = self.goal.last_good(self.fleet, began) if began else None
        return Lineage(self.records, self.goal, results=[self.records.run(run.id)]) if run else None

    @cached_property
    def is_quiet(self) -> bool:
        """Whether the last hand-off held no items, or an optional one was left out."""
        passed = [handoff for _, handoff in self.handoffs if handoff.status == Handoff.Status.DELIVERED]
        if self.results:
            inbound = [handoff for handoff in passed if handoff.producer_run_id != self.results[-1].id]
            counts = [handoff.item_count for handoff in inbound if handoff.item_count is not None]
            return bool(counts) and counts[-1] == 0
        done = {member.role for member in self.members if member.run.status == Status.SUCCEEDED}
        made = {handoff.contract.name for _, handoff in self.handoffs}
        return any(
            spec.optional and spec.producer in done and spec.handoff not in made and set(spec.consumer) & self._roles
            for spec in self.fleet.spec.handoffs
        )

    @property
    def _roles(self) -> set[str]:
        return self._towards or {member.role for member in self._members.values()}

    @property
    def is_under_way(self) -> bool:
        if any(not member.run.is_finished for member in self.members if member.until is None):
            return True
        return not self.results and any(handoff.status == Handoff.Status.HELD for _, handoff in self.handoffs)

    @cached_property
    def handoffs(self) -> list[tuple[Member, Handoff]]:
        return [(member, handoff) for member in self.members for handoff in self.handoffs_of(member)]

    def handoffs_of(self, member: Member) -> list[Handoff]:
        """For each contract on the way, the payload that counts: the one that went through, or else the last."""
        last: dict[int, Handoff] = {}
        for handoff in self.records.handoffs[member.run.id] if member.until is None else []:
            known = last.get(handoff.contract_id)
            if not known or known.status not in (Handoff.Status.DELIVERED, Handoff.Status.HELD):
                last[handoff.contract_id] = handoff
        return [handoff for handoff in last.values() if self._is_on_the_way(member, handoff)]

    def approvals_of(self, member: Member) -> list[Approval]:
        """The questions that hold the run up, or whose answer it never got past."""
        waiting = [call for call in member.calls if call.is_waiting and not call.child_id]
        held_up = member.failed(Fault.NOT_APPROVED) + waiting
        asked = list(Approval.objects.filter(call__in=held_up).order_by("created_at")) if held_up else []
        return asked + [handoff.approval for handoff in self.handoffs_of(member) if handoff.approval]

    @cached_property
    def waits(self) -> dict[UUID, list[Wait]]:
        found: dict[UUID, list[Wait]] = {run_id: [] for run_id in self._members}
        for wait in Wait.objects.filter(run__in=found).order_by("started_at"):
            found[wait.run_id].append(wait)
        return found

    @cached_property
    def admission(self) -> Admission:
        return decide(self.fleet)

    @cached_property
    def has_workers(self) -> bool:
        return Process.objects.has_worker()

    def root_of(self, run: Run) -> Run:
        return self.records.runs[run.root_id]

    def ended_with_its_caller(self, run: Run) -> bool:
        caller = self.records.runs[run.parent_id] if run.parent_id else None
        return bool(caller and caller.ended_at and run.ended_at and caller.ended_at <= run.ended_at)

    def _is_on_the_way(self, member: Member, handoff: Handoff) -> bool:
        if member.run.status != Status.SUCCEEDED or (self._towards is None and member.run in self.results):
            return True
        spec = self.fleet.spec.handoff(handoff.contract.name) or handoff.contract_version.spec
        return not self._roles.isdisjoint(spec.consumer)

    def _add(self, run: Run, until: datetime | None) -> None:
        known = self._members.get(run.id)
        if known and (known.until is None or (until and until <= known.until)):
            return
        member = self._members[run.id] = Member.of(self.records, run, until)
        if known:
            member.before += known.before
        if run.producer_id:
            member.before.append(run.producer_id)
            self._add(self.records.run(run.producer_id), None)
        if run.parent_id:
            self._add_caller(member, self.records.runs[run.parent_id])
        for child in member.sub_agents(self.records):
            member.before.append(child.id)
            self._add(child, None)

    def _add_caller(self, member: Member, caller: Run) -> None:
        """A caller counts up to the moment that it delegated, unless its own end undid the sub-agent's work."""
        run = member.run
        unpublished = caller.status != Status.SUCCEEDED and run not in self.results and member.until is None
        if unpublished or self.ended_with_its_caller(run):
            member.after.append(caller.id)
            self._add(caller, None)
        else:
            member.before.append(caller.id)
            self._add(caller, run.created_at)

    def _follow_memory(self, members: list[Member]) -> None:
        """A role that is on the way already is not followed into its earlier runs, so history is never walked."""
        roles = {member.role for member in self._members.values()}
        found = [gap for member in members for gap in self._misses(member)]
        gaps.look_into(self.fleet, found, known_roles=roles)
        found += [gap for member in members for gap in self._emptied_listings(member)]
        self.gaps += found
        self.absences += [absence for gap in found for absence in gap.absences if absence not in self.absences]
        in_vain = [(gap.run, gap.writer_id, None) for gap in found if gap.writer_id and not gap.came_too_early]
        read = [
            (member.run, version.run.id, version.written_at)
            for member in members
            for version in (event.version for event in member.reads)
            if version and version.run and version.run.role.name not in roles
        ]
        self.records.load(writer_id for _, writer_id, _ in [*in_vain, *read])
        for reader, writer_id, until in [*in_vain, *read]:
            self._members[reader.id].before.append(writer_id)
            self._add(self.records.runs[writer_id], until)

    def _misses(self, member: Member) -> Iterator[Gap]:
        run = member.run
        for call in member.failed(Fault.MEMORY_MISS):
            yield Gap(run, call.subject, call.ended_at or call.started_at, call.span_id)
        for handoff in self.handoffs_of(member):
            if handoff.status == Handoff.Status.REJECTED and run.is_finished:
                at = handoff.judged_at
                yield from (Gap(run, key, at, handoff.span_id, in_payload=True) for key in handoff.missing_keys)

    def _emptied_listings(self, member: Member) -> Iterator[Gap]:
        listings = {event.key: event for event in member.reads if event.count == 0}
        found_nothing = not any(event.version for event in member.reads) and not member.failed(Fault.MEMORY_MISS)
        for listing in listings.values() if found_nothing else []:
            if gap := gaps.emptied_listing(listing, member.run):
                yield gap
