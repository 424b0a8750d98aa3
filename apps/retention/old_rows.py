"""Old rows that belong to no chain, or outlive theirs."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from apps.alerts.models import Incident
from apps.engine.models import Tick
from apps.evals.models import Trial
from apps.fleets.models import ContractVersion, Fleet, RoleVersion
from apps.memory.models import Event, Snapshot, Version
from apps.outbox.models import Message
from apps.runs.models import Precedence, Run


def superseded_values(fleet: Fleet, before: datetime) -> QuerySet[Version]:
    """Replaced, evicted or rolled back before then, and not read or written by a run that still has its payloads."""
    versions = Version.objects.filter(fleet=fleet)
    touched = Event.objects.filter(Q(at__gte=before) | Q(run__payloads_expired=False), version=OuterRef("pk"))
    replaced_lately = versions.filter(key=OuterRef("key"), number=OuterRef("number") + 1, committed_at__gte=before)
    old = versions.filter(payloads_expired=False, committed_at__lt=before, entry=None)
    old = old.exclude(state=Version.State.STAGED).exclude(Exists(touched)).exclude(Exists(replaced_lately))
    return old.exclude(Exists(_cases_that_could_read(fleet)))


def _cases_that_could_read(fleet: Fleet) -> QuerySet[Run]:
    """For a version: the kept chains' runs that began while it was current. A changed role may ask for any key."""
    version, began = OuterRef(OuterRef("pk")), OuterRef("started_at")
    evicted = Event.objects.filter(version=version, op=Event.Op.EVICT, at__lte=began)
    later = Version.objects.filter(fleet=fleet, key=OuterRef(OuterRef("key")), number__gt=OuterRef(OuterRef("number")))
    replaced = later.filter(committed_at__lte=began).exclude(trace_id=OuterRef("trace_id"))
    runs = fleet.runs.filter(trace_id__in=fleet.cases.values("run__trace_id"))
    return runs.filter(~Exists(evicted), ~Exists(replaced), started_at__gte=OuterRef("committed_at"))


def superseded_snapshots(fleet: Fleet, before: datetime) -> QuerySet[Snapshot]:
    """Replaced before then, and not the baseline of a run that could still be retried."""
    published_at = OuterRef("published_at")
    later = Snapshot.objects.filter(
        Q(published_at__gt=published_at) | Q(published_at=published_at, id__gt=OuterRef("id")),
        role=OuterRef("role"),
        url_digest=OuterRef("url_digest"),
    )
    compared_with = Run.objects.filter(
        fleet=fleet,
        payloads_expired=False,
        role=OuterRef("role"),
        baseline_at__gte=published_at,
        baseline_at__lt=OuterRef("replaced_at"),
    )
    old = Snapshot.objects.filter(role__fleet=fleet, published_at__lt=before)
    old = old.alias(replaced_at=Subquery(later.order_by("published_at").values("published_at")[:1]))
    return old.filter(replaced_at__lt=before).exclude(Exists(compared_with))


def sent_texts(fleet: Fleet | None, before: datetime) -> QuerySet[Message]:
    return Message.objects.filter(fleet=fleet, run=None, ended_at__lt=before, payloads_expired=False)


def records(fleet: Fleet, before: datetime) -> list[QuerySet[Any]]:
    """In the order in which to delete them. What a remaining run or a current entry points at is not among them."""
    events = Event.objects.filter(fleet=fleet, at__lt=before, run=None)
    unused_draft = Q(draft=True, created_at__lt=before, replays=None)
    return [
        events.exclude(op=Event.Op.WRITE, version__entry__isnull=False),
        Version.objects.filter(fleet=fleet, committed_at__lt=before, payloads_expired=True, events=None),
        Precedence.objects.filter(later__fleet=fleet, last_seen_at__lt=before),
        Tick.objects.filter(role__fleet=fleet, due_at__lt=before, run=None),
        Incident.objects.filter(fleet=fleet, closed_at__lt=before, run=None),
        Message.objects.filter(fleet=fleet, ended_at__lt=before, run=None),
        Trial.objects.filter(role__fleet=fleet, created_at__lt=before, cases=None),
        fleet.replays.filter(created_at__lt=before, runs=None),
        RoleVersion.objects.filter(unused_draft, role__fleet=fleet, runs=None, trial=None),
        ContractVersion.objects.filter(unused_draft, contract__fleet=fleet, handoffs=None),
        fleet.conversations.filter(created_at__lt=before, runs=None),
    ]
