"""The runs list and the list of ingested traces: their filters, and the rows that pass them."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any, cast
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core import clock
from apps.core.text import clip
from apps.dashboard.explorer import labels
from apps.dashboard.explorer.filters import Filters, TextFilter
from apps.evals.models import Grade, Rating
from apps.fleets.models import Fleet
from apps.history import search
from apps.history.runs import STATUSES, Criteria, passing
from apps.history.search import SearchHits
from apps.privacy.personal_data import redact
from apps.runs import faults
from apps.runs.models import Run, ToolCall
from apps.runs.states import Status, Trigger
from apps.traces import reading
from apps.traces.models import Trace
from apps.traces.records import Status as SpanStatus

SEARCHED_SPANS = 500
SCANNED_RUNS = 5000
PREVIEW_CHARACTERS = 200
ERROR_CHARACTERS = 240

_LONG_COLUMNS = ("input", "output", "error")
_PERIODS = {"1h": (_("Last hour"), 1), "24h": (_("Last 24 hours"), 24), "7d": (_("Last 7 days"), 168)}
_PERIODS |= {"30d": (_("Last 30 days"), 720)}


def _choice(label: Any, anything: Any, choices: Any = ()) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        required=False,
        choices=[("", anything), *choices],
        widget=forms.Select({"aria-label": label}),
        error_messages={"invalid_choice": _("There is no “%(value).50s” to choose.")},
    )


def _validate_year(moment: date) -> None:
    if not 1970 <= moment.year < 9999:  # the calendar's first and last days overflow when their zone is changed
        raise forms.ValidationError(_("Give a year from 1970 to 9998."))


class _Listing(Filters):
    period = _choice(_("Time"), _("Any time"), [(key, row[0]) for key, row in _PERIODS.items()])
    day = forms.DateField(
        required=False,
        validators=[_validate_year],
        widget=forms.DateInput({"type": "date", "aria-label": _("On this day")}),
    )
    before = forms.IntegerField(label=_("Search position"), required=False, min_value=1, max_value=2**62)

    def bounds(self) -> tuple[datetime | None, datetime | None]:
        """The first moment that is wanted, and the first that no longer is."""
        starts, ends = [], []
        if period := self.get("period"):
            starts.append(clock.now() - timedelta(hours=_PERIODS[period][1]))
        if day := self.get("day"):
            starts.append(timezone.make_aware(datetime.combine(day, time())))
            ends.append(starts[-1] + timedelta(days=1))
        if stopped_at := self.get("until"):  # the run of that very moment has not been tried yet
            ends.append(stopped_at + timedelta(microseconds=1))
        return max(starts, default=None), min(ends, default=None)


class RunFilters(_Listing):
    q = TextFilter(_("Search inputs, results and errors"))
    role = _choice(_("Role"), _("All roles"))
    status = _choice(_("Status"), _("Any status"), [(key, row[0]) for key, row in STATUSES.items()])
    trigger = _choice(_("Trigger"), _("Any trigger"), Trigger.choices)
    until = forms.DateTimeField(label=_("Search position"), required=False, validators=[_validate_year])

    def __init__(self, query: QueryDict, fleet: Fleet) -> None:
        super().__init__(query)
        self.roles = {role.name: role for role in fleet.roles.exclude(current=None).order_by("archived", "name")}
        cast(forms.ChoiceField, self.fields["role"]).choices = [("", _("All roles")), *((n, n) for n in self.roles)]


class TraceFilters(_Listing):
    q = TextFilter(_("Search names, messages and errors"))
    status = _choice(_("Status"), _("Any status"), [("failed", _("Failed"))])


def find(fleet: Fleet, filters: _Listing) -> SearchHits:
    look = search.in_runs if isinstance(filters, RunFilters) else search.in_ingested_traces
    return look(fleet, filters.get("q") or "", before=filters.get("before"), limit=SEARCHED_SPANS)


def runs(fleet: Fleet, filters: RunFilters, found: SearchHits) -> tuple[QuerySet[Run], datetime | None]:
    """The runs that pass, and the moment at which the scan stopped if older ones may pass too."""
    since, until = filters.bounds()
    wanted = Criteria(
        role=filters.roles.get(filters.get("role")),
        status=filters.get("status"),
        trigger=filters.get("trigger"),
        hits=found if filters.get("q") else None,
        since=since,
        until=until,
    )
    rows, stopped_at = passing(fleet, wanted, scan=SCANNED_RUNS)
    rows = rows.prefetch_related("role", "role_version").defer(*_LONG_COLUMNS)
    return rows.annotate(**{f"{name}_start": Left(name, PREVIEW_CHARACTERS) for name in _LONG_COLUMNS}), stopped_at


def first_errors(runs: list[Run]) -> dict[UUID, str]:
    """For each run that succeeded with errors of its own, the first of them."""
    degraded = [run for run in runs if run.status == Status.SUCCEEDED and run.unrecovered]
    calls = faults.harmful(ToolCall.objects.filter(run__in=degraded))
    return {call.run_id: _describe(call) for call in reversed(calls)}


def complaints(runs: list[Run], filters: RunFilters) -> dict[UUID, str]:
    """For each run that an eval or a rating has put on the list, what that said."""
    said = defaultdict(list)
    if filters.get("status") == "eval_failed":
        for grade in Grade.objects.filter(run__in=runs, status=Grade.Status.FAILED).order_by("name"):
            said[grade.run_id].append(str(grade))
    elif filters.get("status") == "rated_bad":
        for rating in Rating.objects.filter(run__in=runs, good=False).select_related("user", "token").order_by("at"):
            said[rating.run_id].append(": ".join(filter(None, [rating.rater, rating.note])))
    return {run_id: clip(" · ".join(parts), ERROR_CHARACTERS) for run_id, parts in said.items()}


def _describe(call: ToolCall) -> str:
    about = f"{call.name} {labels.subject(redact(call.subject))}".strip()
    return f"{clip(redact(call.error), ERROR_CHARACTERS).rstrip('.')} ({about})."


def ingested_traces(fleet: Fleet, filters: TraceFilters, found: SearchHits) -> QuerySet[Trace]:
    traces = reading.ingested_traces(fleet.pk, failed_only=bool(filters.get("status")))
    if filters.get("q"):  # by key, so that the database starts from the few that were found
        holding = Trace.objects.filter(fleet=fleet, trace_id__in=list(found.by("trace_id")))
        traces = Trace.objects.filter(pk__in=holding.values("pk"), ingested=True)
        traces = traces.filter(status=SpanStatus.ERROR) if filters.get("status") else traces
    since, until = filters.bounds()
    traces = traces.filter(started_at__gte=since) if since else traces
    return traces.filter(started_at__lt=until) if until else traces
