"""What a run does with shared memory: within its grants, logged and traced."""

from typing import Any, NamedTuple

from django.db.models import Q

from apps.core.errors import Forbidden, NotFound, TooLarge
from apps.core.text import as_text
from apps.memory import eviction, keys
from apps.memory.models import MAX_KEY_LENGTH, Event, Version
from apps.memory.replayed import ReplayedMemory
from apps.runs import labels, spans
from apps.runs.labels import Label, SourceKind, Sources
from apps.runs.locking import assert_locked
from apps.runs.models import Run
from apps.traces.records import Kind, new_span_id

MAX_VALUE_BYTES = 1_000_000
MAX_LISTED_KEYS = 500


class Listing(NamedTuple):
    keys: list[str]
    has_more: bool
    label_sources: Sources  # a key is free text too


def readable(run: Run) -> list[str]:
    grants = run.role_version.spec.memory
    return list(dict.fromkeys([*grants.write, *grants.read]))


def visible(run: Run, key: str) -> Version | None:
    """What the run would read, grants aside: its own newest write, its nearest caller's, or what is published."""
    staged = Version.objects.filter(holder_id__in=run.lineage_ids, key=key, state=Version.State.STAGED)
    newest_first = staged.defer("value").order_by("-committed_at", "-id")
    nearest = max(newest_first, key=lambda version: run.lineage_ids.index(str(version.holder_id)), default=None)
    if run.replay:
        return ReplayedMemory(run, run.replay).visible(key, nearest)
    if nearest:
        return nearest
    entry = eviction.live_entry(run.fleet, key)
    return entry.version if entry else None


def read(run: Run, key: str, *, below_span: str) -> Version:
    keys.check(key)
    _require_grant(run, key, readable(run), Event.Reason.NO_READ_GRANT, below_span)
    version = visible(run, key)
    if version is None:
        _log(run, Event.Op.MISS, key, below_span, error=(message := f"There is no entry {key!r}."))
        raise NotFound(message)
    _log(run, Event.Op.READ, key, below_span, version=version)
    return version


def list_keys(run: Run, prefix: str, *, below_span: str) -> Listing:
    """The newest readable keys that start with `prefix`, in order."""
    prefix, namespaces = prefix[:MAX_KEY_LENGTH], readable(run)
    if not any(namespace.startswith(prefix) for namespace in namespaces):
        _require_grant(run, prefix, namespaces, Event.Reason.NO_READ_GRANT, below_span)
    wanted = keys.starting_with(prefix) & keys.within(*namespaces)
    if run.replay:
        memory = ReplayedMemory(run, run.replay)
        found, was_cut = memory.listed(prefix, wanted, most=MAX_LISTED_KEYS + 1)
        sources = memory.labels_of_listing(prefix, found)
    else:
        (found, sources), was_cut = _present_keys(run, wanted), False
    _log(run, Event.Op.READ, prefix, below_span, reason=Event.Reason.LIST, count=len(found))
    return Listing(sorted(found[:MAX_LISTED_KEYS]), was_cut or len(found) > MAX_LISTED_KEYS, labels.merged(*sources))


def marks_on(run: Run, found: list[str], *, span_id: str) -> Sources:
    """What a run gets from the namespaces of these keys, whoever wrote them."""
    marked = {name for spec in run.fleet_specs for name, namespace in spec.memory.items() if namespace.confidential}
    read = [name for name in sorted(marked) if any(keys.covers(name, key) for key in found)]
    return labels.merged(
        *(labels.read_by(run, Label.CONFIDENTIAL, SourceKind.NAMESPACE, name, span_id=span_id) for name in read)
    )


def _present_keys(run: Run, wanted: Q) -> tuple[list[str], list[Sources]]:
    while eviction.evict_expired(run.fleet):
        pass
    staged = Version.objects.filter(wanted, holder_id__in=run.lineage_ids, state=Version.State.STAGED)
    published = run.fleet.memory_entries.filter(wanted).order_by("-published_at")[: MAX_LISTED_KEYS + 1]
    found = [*staged.values_list("key", "label_sources"), *published.values_list("key", "version__label_sources")]
    return list(dict.fromkeys(key for key, _sources in found)), [sources for _key, sources in found]


def write(run: Run, key: str, value: Any, *, below_span: str) -> Version:
    keys.check(key)
    _require_grant(run, key, run.role_version.spec.memory.write, Event.Reason.NO_WRITE_GRANT, below_span)
    if (size := len(as_text(value).encode())) > MAX_VALUE_BYTES:
        raise TooLarge(f"The value has {size:,} bytes; an entry holds at most {MAX_VALUE_BYTES:,}.")
    version = Version.objects.create(
        fleet=run.fleet,
        key=key,
        value=value,
        label_sources=labels.passed_on(run),
        run=run,
        holder=run,
        replay=run.replay,
        trace_id=run.trace_id,
        span_id=new_span_id(),
    )
    _log(run, Event.Op.WRITE, key, below_span, version=version)
    return version


def _require_grant(run: Run, key: str, namespaces: list[str], reason: Event.Reason, below_span: str) -> None:
    if keys.any_covers(namespaces, key):
        return
    verb = "write" if reason == Event.Reason.NO_WRITE_GRANT else "read"
    message = f"{run.role} may not {verb} {key!r}. It may {verb} under: {', '.join(namespaces) or 'nothing'}."
    _log(run, Event.Op.DENIED, key, below_span, reason=reason, error=message)
    raise Forbidden(message)


def _log(
    run: Run,
    op: Event.Op,
    key: str,
    below_span: str,
    *,
    version: Version | None = None,
    reason: str = "",
    error: str = "",
    count: int | None = None,
) -> None:
    assert_locked(run.fleet_id)
    writing = op == Event.Op.WRITE or reason == Event.Reason.NO_WRITE_GRANT
    operation = "upsert_memory" if writing else "search_memory"
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.memory.store.id": key.partition("/")[0],
        "gen_ai.memory.record.id": key,
        "gen_ai.memory.record.count": count,
        "fleetdash.memory.op": op.value,
        "fleetdash.memory.version": version.number if version else None,
    }
    span_id = spans.record(
        run,
        Kind.MEMORY,
        f"{operation} {key}".strip(),
        attributes,
        span_id=version.span_id if version and writing else "",
        parent=below_span,
        error=error,
        links=[(version.trace_id, version.span_id)] if version and not writing else [],
    )
    run.memory_events.create(
        fleet=run.fleet,
        op=op,
        key=key,
        role=run.role,
        replay=run.replay,
        version=version,
        reason=reason,
        count=count,
        span_id=span_id,
    )
