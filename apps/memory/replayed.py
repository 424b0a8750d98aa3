"""Memory in a replay: the versions that the original run saw, or else those of its start, plus the replay's writes.

The original chain's own writes are not the replay's. One is seen only in place of a write that is still to come,
since parallel runs may take their turns in another order than they did then.
"""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.fleets.merge import same
from apps.memory import keys
from apps.memory.models import Event, Version
from apps.runs.labels import Sources
from apps.runs.models import Replay, Run, Step, ToolCall
from apps.runs.states import UNFINISHED, Status

State = Version.State


class ReplayedMemory:
    def __init__(self, run: Run, replay: Replay) -> None:
        self.run, self.replay, self.chain = run, replay, replay.original.trace_id

    def visible(self, key: str, staged: Version | None) -> Version | None:
        """`staged` is what the run or its callers hold."""
        written = staged or self._finished_writes.filter(key=key).order_by("committed_at", "id").last()
        if written and (self._is_own_or_new(written)):
            return written
        if look := self._original_look(key, or_last=written is None):
            seen = look.version
            if seen is None or seen.trace_id != self.chain:
                return seen
            if stand_in := self._stand_in_for(seen):
                return stand_in
        return written or self._at_the_start.filter(key=key).first()

    def listed(self, prefix: str, wanted: Q, *, most: int) -> tuple[list[str], bool]:
        """Up to `most` keys, and whether the original listing was cut."""
        written = self._visible_writes.filter(wanted)
        earlier = self._at_the_start.filter(wanted).order_by("-committed_at").values_list("key", flat=True)
        listing = self._original_listing(prefix)
        if listing is None:
            return list(dict.fromkeys([*written.values_list("key", flat=True), *earlier[:most]])), False
        seen, was_cut = listing
        new = [version.key for version in written if self._is_own_or_new(version)]
        by_the_chain = self._recorded_writes.filter(key__in=seen).exclude(key__in=earlier).defer("value")
        still_written = {version.key for version in by_the_chain if self._stand_in_for(version)}
        gone = {version.key for version in by_the_chain} - still_written
        return list(dict.fromkeys([*new, *(key for key in seen if key not in gone)])), was_cut

    def labels_of_listing(self, prefix: str, listed: list[str]) -> list[Sources]:
        """The versions behind the original's listing may be gone, so its labels count as they were recorded."""
        recorded = ToolCall.objects.filter(run=self.run.original_id, name="memory_list", subject=prefix)
        rows = (recorded, self._visible_writes.filter(key__in=listed), self._at_the_start.filter(key__in=listed))
        return [sources for each in rows for sources in each.values_list("label_sources", flat=True) if sources]

    @property
    def _visible_writes(self) -> QuerySet[Version]:
        return Version.objects.filter(holder_id__in=self.run.lineage_ids, state=State.STAGED) | self._finished_writes

    @property
    def _finished_writes(self) -> QuerySet[Version]:
        return Version.objects.filter(replay=self.replay, state=State.REPLAYED)

    @property
    def _recorded_writes(self) -> QuerySet[Version]:
        return Version.objects.filter(run__in=self.replay.recorded_runs)

    @property
    def _began_at(self) -> datetime:
        original = self.run.original or self.replay.original
        return original.started_at or original.created_at

    @property
    def _at_the_start(self) -> QuerySet[Version]:
        """What was published when the original began, without its chain's writes."""
        began_at = self._began_at
        published = Version.objects.filter(fleet=self.run.fleet_id, state=State.PUBLISHED, committed_at__lte=began_at)
        published = published.exclude(trace_id=self.chain)
        replaced = published.filter(key=OuterRef("key"), number__gt=OuterRef("number"))
        evicted = Event.objects.filter(version=OuterRef("pk"), op=Event.Op.EVICT, at__lte=began_at)
        current = published.filter(~Exists(replaced), ~Exists(evicted), payloads_expired=False)
        for namespace, policy in self.replay.spec.memory.items():
            if policy.ttl:
                current = current.exclude(keys.within(namespace), committed_at__lte=began_at - policy.ttl)
        return current

    def _is_own_or_new(self, version: Version) -> bool:
        """New means that the original chain had no such write for others to see."""
        if version.holder_id == self.run.id:
            return True
        writer = Run.objects.filter(replayed_as=version.run_id)
        equal_key = Version.objects.filter(run__in=writer, key=version.key)
        if not any(same(recorded.value, version.value) for recorded in equal_key):
            return True
        return version.state == State.REPLAYED and not equal_key.filter(state=State.PUBLISHED).exists()

    def _original_look(self, key: str, *, or_last: bool) -> Event | None:
        """The original's second read of a key stands for this run's second."""
        if self.run.original_id is None:
            return None
        reads = Event.objects.filter(key=key, op__in=(Event.Op.READ, Event.Op.MISS)).exclude(reason=Event.Reason.LIST)
        looks = list(reads.filter(run=self.run.original_id).order_by("id"))
        made = reads.filter(run=self.run).count()
        if made < len(looks):
            return looks[made]
        return looks[-1] if looks and or_last else None

    def _original_listing(self, prefix: str) -> tuple[list[str], bool] | None:
        original = self.run.original
        if original is None or original.role_version.spec.memory != self.run.role_version.spec.memory:
            return None
        calls = list(original.calls.filter(name="memory_list", subject=prefix).order_by("ended_at", "position"))
        if not calls:
            return None
        made = Event.objects.filter(run=self.run, key=prefix, reason=Event.Reason.LIST).count()
        call = calls[min(made, len(calls) - 1)]
        place = Step.objects.filter(run=original, turn=call.turn, position=call.position)
        match place.values_list("value", flat=True).first():
            case {"keys": list(listed), **rest}:
                return listed, "note" in rest
        return None

    def _stand_in_for(self, seen: Version) -> Version | None:
        """For a write of the original chain: the replay's own, or the same one if its writer may yet get to it."""
        writers = self.replay.runs.filter(original=seen.run_id)
        again = Version.objects.filter(run__in=writers, key=seen.key).exclude(state=State.ROLLED_BACK).order_by("id")
        place = Version.objects.filter(run=seen.run_id, key=seen.key, id__lt=seen.pk).count()
        if written_again := again[place:].first():
            return written_again
        under_way = self.replay.runs.filter(status__in=UNFINISHED).exclude(id__in=self.run.lineage_ids)
        if writers.exists():
            under_way = under_way.filter(id__in=writers)
        return seen if under_way.exists() else again.filter(run__status=Status.SUCCEEDED).last()
