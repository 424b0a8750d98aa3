"""What a batch of ingested spans adds to the hourly usage and the observed roles."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.backends.utils import CursorWrapper

from apps.traces.records import EPOCH, SpanRecord, Status
from apps.traces.store import sql
from apps.traces.store.summaries import TOTAL_COLUMNS, UsageChange

_HOUR = timedelta(hours=1)
_HOURS = "traces_hourlyusage"
_HOUR_KEY = ("fleet_id", "hour", "role", "model")
_ADD_TO_HOUR = f"ON CONFLICT ({','.join(_HOUR_KEY)}) DO UPDATE SET {sql.adding(_HOURS, TOTAL_COLUMNS)}"

_ROLES = "traces_observedrole"
_ROLE_COLUMNS = ("fleet_id", "name", "invocations", "failures", "last_seen_at", "last_trace_id")
_SEEN_LATER = f"{_ROLES}.last_seen_at > excluded.last_seen_at"
_ADD_TO_ROLE = "ON CONFLICT (fleet_id, name) DO UPDATE SET " + ",".join(
    [
        sql.adding(_ROLES, ("invocations", "failures")),
        sql.keeping(_ROLES, "last_seen_at", when=_SEEN_LATER),
        sql.keeping(_ROLES, "last_trace_id", when=_SEEN_LATER),
    ]
)


class Rollups:
    def __init__(self) -> None:
        self._hours: defaultdict[tuple[datetime, str, str], UsageChange] = defaultdict(UsageChange)
        self._agents: defaultdict[str, list[SpanRecord]] = defaultdict(list)

    def usage(self, at: datetime, role: str, model: str) -> UsageChange:
        return self._hours[at - (at - EPOCH) % _HOUR, role, model]

    def saw_agent(self, role: str, record: SpanRecord) -> None:
        self._agents[role].append(record)

    def save(self, cursor: CursorWrapper, fleet_id: int) -> None:
        """Batches share these rows, so they are written last, and in one order: nobody waits long, or in a circle."""
        time = sql.time_adapter(cursor)
        hours = [
            (fleet_id, time(hour), role, model, *change.row())
            for (hour, role, model), change in sorted(self._hours.items())
        ]
        sql.insert(cursor, _HOURS, (*_HOUR_KEY, *TOTAL_COLUMNS), hours, _ADD_TO_HOUR)

        roles = []
        for role, records in sorted(self._agents.items()):
            last = max(records, key=lambda record: record.started_at)
            failures = sum(record.status == Status.ERROR for record in records)
            roles.append((fleet_id, role, len(records), failures, time(last.started_at), last.trace_id))
        sql.insert(cursor, _ROLES, _ROLE_COLUMNS, roles, _ADD_TO_ROLE)
