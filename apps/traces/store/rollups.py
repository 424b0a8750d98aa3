"""What a batch of ingested spans adds to the hourly usage and the observed roles."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.backends.utils import CursorWrapper

from apps.traces.records import EPOCH, Kind
from apps.traces.store import sql
from apps.traces.store.settling import Node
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


class Sighting(NamedTuple):
    at: datetime
    trace_id: str
    invocations: int
    failures: int


class Rollups:
    def __init__(self) -> None:
        self._hours: defaultdict[tuple[datetime, str, str], UsageChange] = defaultdict(UsageChange)
        self._agents: defaultdict[str, list[Sighting]] = defaultdict(list)

    def add(self, trace_id: str, at: datetime, model: str, counts: Sequence[int], node: Node, sign: int = 1) -> None:
        failed = node.error is not None
        if node.counted and (node.tokens or node.cost is not None or not failed):  # a refused call is no spend
            self._hours[at - (at - EPOCH) % _HOUR, node.role, model].add(counts, node.cost, sign)
        if node.kind == Kind.AGENT and node.role:
            self._agents[node.role].append(Sighting(at, trace_id, sign, sign * failed))

    def save(self, cursor: CursorWrapper, fleet_id: int) -> None:
        """Batches share these rows, so they are written last, and in one order: nobody waits long, or in a circle."""
        time = sql.time_adapter(cursor)
        hours = [
            (fleet_id, time(hour), role, model, *change.row())
            for (hour, role, model), change in sorted(self._hours.items())
        ]
        sql.insert(cursor, _HOURS, (*_HOUR_KEY, *TOTAL_COLUMNS), hours, _ADD_TO_HOUR)

        roles = []
        for role, sightings in sorted(self._agents.items()):
            last = max(sightings)
            invocations, failures = sum(it.invocations for it in sightings), sum(it.failures for it in sightings)
            roles.append((fleet_id, role, invocations, failures, time(last.at), last.trace_id))
        sql.insert(cursor, _ROLES, _ROLE_COLUMNS, roles, _ADD_TO_ROLE)
        for _, role, invocations, *_ in roles:
            if invocations <= 0:  # a later span gave the agent its real name
                cursor.execute(
                    f"DELETE FROM {_ROLES} WHERE fleet_id = %s AND name = %s AND invocations = 0", [fleet_id, role]
                )
