"""The runs list and the list of ingested traces: their filters, and the rows that pass them."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, cast
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import QueryDict
from django.utils import timezone

from apps.core import clock
from apps.dashboard.explorer import verdict
from apps.dashboard.explorer.filters import Filters, TextFilter
from apps.fleets.models import Fleet
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.vocabulary import UNFINISHED, Status, Trigger
from apps.traces import search
from apps.traces.models import Span, Trace
from apps.traces.records import Status as SpanStatus

SEARCHED_SPANS = 500
PREVIEW_CHARACTERS = 200

_PERIODS = {"1h": ("Last hour", 1), "24h": ("Last 24 hours", 24), "7d": ("Last 7 days", 168)}
_PERIODS |= {"30d": ("Last 30 days", 720)}
_STATUSES: dict[str, tuple[str, dict[str, Any]]] = {
    "unfinished": ("Not finished", {"status__in": UNFINISHED}),
    "degraded": ("Finished with errors", {"status": Status.SUCCEEDED, "unrecovered__gt": 0}),
    **{status.value: (status.label, {"status": status}) for status in Status},
}


def _choice(label: str, anything: str, choices: Any = ()) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        required=False,
        choices=[("", anything), *choices],
        widget=forms.Select({"aria-label": label}),
        error_messages={"invalid_choice": "There is no “%(value).50s” to choose."},
    )


class _Listing(Filters):
    period = _choice("Time", "Any time", [(key, label) for key, (label, _) in _PERIODS.items()])
    day = forms.DateField(required=False, widget=forms.DateInput({"type": "date", "aria-label": "On this day"}))
    before = forms.IntegerField(label="Search position", required=False, min_value=1, max_value=2**62)

    def clean_day(self) -> Any:
        day = self.cleaned_data["day"]
        if day and not 1970 <= day.year < 9999:
            raise forms.ValidationError("Give a year from 1970 on.")
        return day

    def in_time(self, column: str) -> dict[str, datetime]:
        starts, bounds = [], {}
        if period := self.get("period"):
            starts.append(clock.now() - timedelta(hours=_PERIODS[period][1]))
        if day := self.get("day"):
            starts.append(timezone.make_aware(datetime.combine(day, time())))
            bounds[f"{column}__lt"] = starts[-1] + timedelta(days=1)
        return bounds | ({f"{column}__gte": max(starts)} if starts else {})


class RunFilters(_Listing):
    q = TextFilter("Search inputs, results and errors")
    role = _choice("Role", "All roles")
    status = _choice("Status", "Any status", [(key, label) for key, (label, _) in _STATUSES.items()])
    trigger = _choice("Trigger", "Any trigger", Trigger.choices)

    def __init__(self, query: QueryDict, fleet: Fleet) -> None:
        super().__init__(query)
        self.roles = {role.name: role for role in fleet.roles.order_by("archived", "name")}
        cast(forms.ChoiceField, self.fields["role"]).choices = [("", "All roles"), *((n, n) for n in self.roles)]


class TraceFilters(_Listing):
    q = TextFilter("Search names, messages and errors")
    status = _choice("Status", "Any status", [("failed", "Failed")])


@dataclass(frozen=True)
class Found:
    """The newest spans that hold the text. A search reads a fixed number of them, whatever the history's size."""

    spans: list[Span]

    @property
    def further(self) -> int | None:
        return self.spans[-1].pk if len(self.spans) >= SEARCHED_SPANS else None

    def by(self, column: str) -> dict[Any, Span]:
        """For each run or trace, its earliest such span."""
        return {getattr(span, column): span for span in self.spans if getattr(span, column)}


def find(fleet: Fleet, filters: _Listing) -> Found:
    text, before = filters.get("q") or "", filters.get("before")
    return Found(search.search_spans(fleet.pk, text, before=before, limit=SEARCHED_SPANS))


def runs(fleet: Fleet, filters: RunFilters, found: Found) -> QuerySet[Run]:
    wanted: dict[str, Any] = filters.in_time("created_at")
    if filters.get("q"):  # the fleet is implied, and naming it would tempt the database to walk its history
        wanted["id__in"] = list(found.by("run_id"))
    elif not filters.get("role"):
        wanted["fleet"] = fleet
    if role := filters.get("role"):
        wanted["role"] = filters.roles[role]
    if trigger := filters.get("trigger"):
        wanted["trigger"] = trigger
    if status := filters.get("status"):
        wanted |= _STATUSES[status][1]
    rows = Run.objects.filter(**wanted).prefetch_related("role", "role_version").defer("input", "output", "error")
    return rows.annotate(**{f"{name}_start": Left(name, PREVIEW_CHARACTERS) for name in ("input", "output", "error")})


def first_errors(runs: list[Run]) -> dict[UUID, str]:
    """For each run that succeeded with errors of its own, the first of them."""
    degraded = [run for run in runs if run.status == Status.SUCCEEDED and run.unrecovered]
    calls = faults.unrecovered(ToolCall.objects.filter(run__in=degraded))
    return {call.run_id: verdict.describe(call) for call in reversed(calls)}


def ingested_traces(fleet: Fleet, filters: TraceFilters, found: Found) -> QuerySet[Trace]:
    traces = Trace.objects.filter(fleet=fleet, **filters.in_time("started_at"))
    if filters.get("q"):
        traces = traces.filter(trace_id__in=list(found.by("trace_id")))
    if filters.get("status"):
        return traces.filter(ingested=True, status=SpanStatus.ERROR)
    return traces.filter(ingested__in=[True])  # SQLite seeks its index for IN (1), and not for a bare column
