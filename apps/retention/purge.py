"""One pass over every fleet, in transactions so short that no run waits. A pass that is cut short loses nothing."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, QuerySet

from apps.background.batches import PAUSE_SECONDS, each
from apps.core import clock
from apps.core.db import write_transaction
from apps.fleets.models import Fleet
from apps.fleets.spec import Retention
from apps.outbox.models import Message
from apps.retention import chains, old_rows, protected
from apps.runs import changes
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from apps.submissions.models import Submission
from apps.traces import retention as traces
from apps.traces.models import Trace

RUNS_IN_A_BATCH = 25
ROWS_IN_A_BATCH = 200
FORM_RESULTS_KEPT = timedelta(hours=1)


class _Edited(Exception):
    """The fleet was edited during its pass. The next pass goes by the new definition."""


def purge_expired() -> None:
    each(Fleet.objects.order_by("pk"), _purge_unless_edited)
    payloads_before, runs_before = _cutoffs(Retention())
    _expire(old_rows.sent_texts(None, payloads_before), text="")
    _delete(Message.objects.filter(fleet=None, ended_at__lt=runs_before))
    _delete(Session.objects.filter(expire_date__lt=clock.now()))
    _purge_submissions()


def _purge_submissions() -> None:
    """A form is remembered for as long as the session that sent it can last."""
    _delete(Submission.objects.filter(created_at__lt=clock.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)))
    with write_transaction():
        Submission.objects.filter(created_at__lt=clock.now() - FORM_RESULTS_KEPT).exclude(result="").update(result="")


def _cutoffs(retention: Retention) -> tuple[datetime, datetime]:
    return clock.now() - min(retention.payloads, retention.runs), clock.now() - retention.runs


def _purge_unless_edited(fleet: Fleet) -> None:
    with suppress(_Edited):
        fleet.refresh_from_db()
        _purge_fleet(fleet)


def _purge_fleet(fleet: Fleet) -> None:
    payloads_before, runs_before = _cutoffs(fleet.spec.retention)
    # Looked for only once something is due.
    kept_whole = cache(lambda: protected.last_good_chains(fleet) | protected.case_chains(fleet))
    its_runs = fleet.runs.filter(trace_id=OuterRef("trace_id"))

    _old_chains(fleet, fleet.runs.filter(payloads_expired=False), payloads_before, kept_whole, chains.expire_payloads)
    whole = its_runs.filter(payloads_expired=False).values_list("trace_id", flat=True)
    while traces.expire_payloads(fleet.pk, payloads_before, keep=whole):
        time.sleep(PAUSE_SECONDS)
    _expire(old_rows.superseded_values(fleet, payloads_before), value=None)
    _expire(old_rows.sent_texts(fleet, payloads_before), text="")
    _delete(old_rows.superseded_snapshots(fleet, payloads_before))

    kept = cache(lambda: kept_whole() | protected.newest_chains(fleet))
    _old_chains(fleet, fleet.runs.filter(payloads_expired=True), runs_before, kept, chains.delete)
    for ingested in (False, True):
        old = traces.traces_ended_before(fleet.pk, runs_before, ingested=ingested)
        for batch in _batches(old.exclude(Exists(its_runs))):
            traces.delete_traces(fleet.pk, Trace.objects.filter(pk__in=batch).values_list("trace_id", flat=True))
    for rows in old_rows.records(fleet, runs_before):
        if rows.exists():
            _delete(rows)
            with write_transaction():
                changes.count(fleet.pk)


def _old_chains(
    fleet: Fleet,
    runs: QuerySet[Run],
    before: datetime,
    kept: Callable[[], set[str]],
    act: Callable[[Fleet, Collection[str]], None],
) -> None:
    """Goes through them oldest first, so that those which stay hold up no others."""
    old = runs.filter(created_at__lt=before).order_by("created_at").values_list("created_at", "trace_id")
    still_needed = partial(protected.still_needed, fleet, quiet_since=before)
    batch = list(old[:RUNS_IN_A_BATCH])
    while batch:
        due = {chain for _, chain in batch} - kept()
        if due := due - still_needed(due):
            with locked_fleet(fleet) as now:
                if now.revision != fleet.revision:  # its retention or its outcomes may be different
                    raise _Edited
                act(now, due - still_needed(due))
            time.sleep(PAUSE_SECONDS)
        batch = list(old.filter(created_at__gt=batch[-1][0])[:RUNS_IN_A_BATCH])


def _expire(rows: QuerySet[Any], **emptied: object) -> None:
    for batch in _batches(rows):
        with write_transaction():
            rows.filter(pk__in=batch).update(payloads_expired=True, **emptied)


def _delete(rows: QuerySet[Any]) -> None:
    for batch in _batches(rows):
        with write_transaction():
            rows.filter(pk__in=batch).only("pk").delete()


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    """The caller takes each batch out of `rows`."""
    while batch := list(rows.values_list("pk", flat=True)[:ROWS_IN_A_BATCH]):
        yield batch
        time.sleep(PAUSE_SECONDS)
