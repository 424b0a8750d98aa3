"""Deleting a fleet. It is out of reach at once, and its rows go in batches: in the request, and then in a worker."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.accounts.models import AuditEntry, OneTimeLink, User
from apps.background.batches import PAUSE_SECONDS
from apps.core import clock
from apps.core.db import write_transaction
from apps.engine import controls
from apps.engine.models import Tick
from apps.erasure import chains, search_indexes
from apps.erasure.erasures import SECONDS_IN_A_REQUEST
from apps.erasure.special_tables import unused_setups
from apps.fleets.models import Fleet, Schedule, SlackChannel
from apps.knowledge.models import Passage
from apps.memory.models import Snapshot, Version
from apps.privacy import confidential
from apps.retention import archiving
from apps.retention.purge import ROWS_IN_A_BATCH, RUNS_IN_A_BATCH
from apps.runs.locking import locked_fleet
from apps.traces import retention as traces
from apps.traces.models import HourlyUsage, SpanLog, Trace

TRACES_IN_A_BATCH = 50


def delete(fleet: Fleet, *, actor: Actor) -> None:
    """Its spend stays in the ledger, for its team's and the organisation's budgets."""
    with suppress(Fleet.DoesNotExist), confidential.unrestricted():  # no reading is recorded under its old slug
        archiving.archive(fleet, actor=actor)
        with locked_fleet(fleet):
            fleet.refresh_from_db()
            if fleet.deleted_at is None:
                _put_out_of_reach(fleet, actor)
        _remove(fleet, seconds=SECONDS_IN_A_REQUEST)


def due() -> QuerySet[Fleet]:
    return Fleet.objects.filter(deleted_at__lte=clock.now() - timedelta(seconds=2 * SECONDS_IN_A_REQUEST))


def work_off() -> None:
    for fleet in due():
        _remove(fleet)


def _put_out_of_reach(fleet: Fleet, actor: Actor) -> None:
    """Its slug is free again, so nothing that goes by the slug may pass to the next fleet of that name."""
    slug, fleet.slug = fleet.slug, f"{fleet.slug[:55]}~{secrets.token_hex(4)}"
    fleet.deleted_at, fleet.team, fleet.owner, fleet.backup_owner = clock.now(), None, None, None
    fleet.save(update_fields=["slug", "deleted_at", "team", "owner", "backup_owner"])
    fleet.tokens.update(revoked_at=clock.now())
    fleet.erasures.all().delete()
    fleet.messages.filter(ended_at=None).delete()
    Schedule.objects.filter(role__fleet=fleet).delete()
    SlackChannel.objects.filter(role__fleet=fleet).delete()
    OneTimeLink.objects.filter(fleet=slug).delete()
    for user in User.objects.exclude(vouched_in=[]):
        User.objects.filter(pk=user.pk).update(vouched_in=[other for other in user.vouched_in if other != slug])
    AuditEntry.objects.filter(fleet=slug).update(fleet=fleet.slug, subject="", before=None, after=None, note="")
    audit.record(actor, "fleet.delete", fleet=fleet.slug, subject=slug)


def _remove(fleet: Fleet, *, seconds: float = math.inf) -> None:
    """It keeps no position: whatever is left is still to do."""
    until = time.monotonic() + seconds
    with suppress(Fleet.DoesNotExist):
        for _batch in _batches(fleet):
            if time.monotonic() >= until:
                return
            time.sleep(PAUSE_SECONDS)


def _batches(fleet: Fleet) -> Iterator[None]:
    controls.cancel_all(fleet.runs.all(), actor=audit.SYSTEM)
    while trace_ids := set(fleet.runs.order_by("-created_at").values_list("trace_id", flat=True)[:RUNS_IN_A_BATCH]):
        with locked_fleet(fleet) as fleet:
            chains.delete_runs(fleet, trace_ids)
        yield
    while ids := list(Trace.objects.filter(fleet=fleet).values_list("trace_id", flat=True)[:TRACES_IN_A_BATCH]):
        traces.delete_traces(fleet.pk, ids)
        yield
    for rows in _large_tables(fleet):
        for batch in _first_rows(rows):
            with write_transaction():
                batch.only("pk").delete()
            yield
    for batch in _first_rows(fleet.spend.all()):
        with write_transaction():
            batch.update(fleet=None, role=None)
        yield
    yield from search_indexes.compact()
    with locked_fleet(fleet):
        Fleet.objects.filter(pk=fleet.pk).delete()


def _large_tables(fleet: Fleet) -> list[QuerySet[Any]]:
    """The rest goes with the fleet's own row."""
    return [
        SpanLog.objects.filter(fleet=fleet),
        HourlyUsage.objects.filter(fleet=fleet),
        fleet.memory_events.all(),
        fleet.memory_entries.all(),
        Version.objects.filter(fleet=fleet),
        Snapshot.objects.filter(role__fleet=fleet),
        Passage.objects.filter(document__collection__fleet=fleet),
        Tick.objects.filter(role__fleet=fleet),
        fleet.incidents.all(),
        fleet.messages.all(),
        fleet.conversations.all(),
        unused_setups(),
    ]


def _first_rows(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    """The caller takes each batch out of `rows`."""
    while pks := list(rows.values_list("pk", flat=True)[:ROWS_IN_A_BATCH]):
        yield rows.filter(pk__in=pks)
