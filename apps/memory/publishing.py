"""What becomes of a run's staged writes and page snapshots when it ends."""

from datetime import timedelta

from django.db.models import Max, QuerySet

from apps.core import clock
from apps.memory.models import Entry, Event, Snapshot, Version
from apps.runs.locking import assert_locked
from apps.runs.models import Run

State = Version.State


def pass_to_caller(run: Run, caller: Run) -> None:
    assert_locked(run.fleet_id)
    newest, now = {version.key: version for version in _held(run)}, clock.now()
    for key, version in newest.items():
        _note_conflict(run, version, _held(caller).filter(key=key).last())
    # Each key's winner stays last, also where its loser was written after it.
    _held(run).filter(id__in=[version.id for version in newest.values()]).update(holder=caller, committed_at=now)
    _held(run).update(holder=caller, committed_at=now - timedelta(microseconds=1))
    Snapshot.objects.filter(holder=run).update(holder=caller)


def publish(run: Run) -> bool:
    """Returns whether there were any writes."""
    assert_locked(run.fleet_id)
    Snapshot.objects.filter(holder=run).update(holder=None, published_at=clock.now())
    versions = list(_held(run))
    for version in versions:
        entry = run.fleet.memory_entries.filter(key=version.key).select_related("version").first()
        _note_conflict(run, version, entry.version if entry else None)
        _publish(version, entry)
    return bool(versions)


def keep_in_replay(run: Run, state: State = State.STAGED) -> None:
    """The rest of its replay sees its writes, and nobody sees its snapshots."""
    assert_locked(run.fleet_id)
    for version in _held(run, state):  # in turn, so that each key's winner stays last
        version.state, version.committed_at = State.REPLAYED, clock.now()
        version.save(update_fields=["state", "committed_at"])
    Snapshot.objects.filter(holder=run).delete()


def roll_back(run: Run) -> None:
    assert_locked(run.fleet_id)
    _held(run).update(state=State.ROLLED_BACK)
    Snapshot.objects.filter(holder=run).delete()


def restore(run: Run) -> None:
    """Publishes a failed run's writes after all, because a person delivers its hand-off. Newer entries stay."""
    assert_locked(run.fleet_id)
    if run.replay_id:
        keep_in_replay(run, State.ROLLED_BACK)
        return
    versions = list(_held(run, State.ROLLED_BACK))
    entries = run.fleet.memory_entries
    newer = set(entries.filter(published_at__gt=run.ended_at).values_list("key", flat=True))
    for version in versions:
        if version.key not in newer:
            _publish(version, entries.filter(key=version.key).first())


def _held(run: Run, state: State = State.STAGED) -> QuerySet[Version]:
    return Version.objects.filter(holder=run, state=state).defer("value").order_by("committed_at", "id")


def _publish(version: Version, entry: Entry | None) -> None:
    last = Version.objects.filter(fleet_id=version.fleet_id, key=version.key).aggregate(last=Max("number"))["last"]
    version.number, version.state, version.committed_at = (last or 0) + 1, State.PUBLISHED, clock.now()
    version.save(update_fields=["number", "state", "committed_at"])
    entry = entry or Entry(fleet_id=version.fleet_id, key=version.key)
    entry.version, entry.published_at = version, version.committed_at
    entry.save()


def _note_conflict(run: Run, winner: Version, loser: Version | None) -> None:
    """A conflict is a write that replaces one which was committed while the run was going, and which it never read."""
    if loser is None or loser.holder_id == run.id or run.started_at is None or loser.committed_at < run.started_at:
        return
    if loser.events.filter(op=Event.Op.READ, run_id__in=[run.id, winner.run_id]).exists():
        return
    writer = winner.run or run
    Event.objects.create(
        fleet=run.fleet,
        op=Event.Op.CONFLICT,
        key=winner.key,
        role_id=writer.role_id,
        run=writer,
        replay=run.replay,
        other_run_id=loser.run_id,
        version=winner,
        span_id=winner.span_id,
    )
