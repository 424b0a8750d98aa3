"""The runs list and the list of ingested traces: their filters, and the rows that pass them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, cast
from uuid import UUID

from django import forms
from django.db.models import Case, Q, QuerySet, When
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
from apps.observed import lookups
from apps.privacy.personal_data import redact
from apps.runs import faults
from apps.runs.models import HAS_A_FAULT, Run, ToolCall
from apps.runs.states import UNFINISHED, Status, Trigger
from apps.traces import reading, search
from apps.traces.models import Span, Trace
from apps.traces.records import Status as SpanStatus

SEARCHED_SPANS = 500
SCANNED_RUNS = 5000
PREVIEW_CHARACTERS = 200
ERROR_CHARACTERS = 240

_LONG_COLUMNS = ("input", "output", "error")
_PERIODS = {"1h": (_("Last hour"), 1), "24h": (_("Last 24 hours"), 24), "7d": (_("Last 7 days"), 168)}
_PERIODS |= {"30d": (_("Last 30 days"), 720)}
_STATUSES: dict[str, tuple[Any, Q]] = {
    "unfinished": (_("Not finished"), Q(status__in=UNFINISHED)),
    "degraded": (_("Finished with a fault"), Q(HAS_A_FAULT, status=Status.SUCCEEDED)),
    "eval_failed": (_("Failed an eval"), Q(id__in=Grade.objects.filter(status=Grade.Status.FAILED).values("run"))),
    "rated_bad": (_("Rated as not useful"), Q(id__in=Rating.objects.filter(good=False).values("run"))),
    **{status.value: (status.label, Q(status=status)) for status in Status},
}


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

    def in_time(self, column: str) -> dict[str, datetime]:
        starts, bounds = [], {}
        if period := self.get("period"):
            starts.append(clock.now() - timedelta(hours=_PERIODS[period][1]))
        if day := self.get("day"):
            starts.append(timezone.make_aware(datetime.combine(day, time())))
            bounds[f"{column}__lt"] = starts[-1] + timedelta(days=1)
        return bounds | ({f"{column}__gte": max(starts)} if starts else {})


class RunFilters(_Listing):
    q = TextFilter(_("Search inputs, results and errors"))
    role = _choice(_("Role"), _("All roles"))
    status = _choice(_("Status"), _("Any status"), [(key, row[0]) for key, row in _STATUSES.items()])
    trigger = _choice(_("Trigger"), _("Any trigger"), Trigger.choices)
    until = forms.DateTimeField(label=_("Search position"), required=False, validators=[_validate_year])

    def __init__(self, query: QueryDict, fleet: Fleet) -> None:
        super().__init__(query)
        self.roles = {role.name: role for role in fleet.roles.exclude(current=None).order_by("archived", "name")}
        cast(forms.ChoiceField, self.fields["role"]).choices = [("", _("All roles")), *((n, n) for n in self.roles)]


class TraceFilters(_Listing):
    q = TextFilter(_("Search names, messages and errors"))
    status = _choice(_("Status"), _("Any status"), [("failed", _("Failed"))])


@dataclass(frozen=True)
class SearchHits:
    """The newest spans that hold the text. A search loads a fixed number of them, whatever the history's size."""

    spans: list[Span]

    @property
    def further(self) -> int | None:
        return self.spans[-1].pk if len(self.spans) >= SEARCHED_SPANS else None

    def by(self, column: str) -> dict[Any, Span]:
        """For each run or trace, its earliest such span."""
        return {getattr(span, column): span for span in self.spans if getattr(span, column)}


def find(fleet: Fleet, filters: _Listing) -> SearchHits:
    text, before = filters.get("q") or "", filters.get("before")
    of_runs = isinstance(filters, RunFilters)
    if of_runs and fleet.spec.observed_agents:
        spans = search.search_spans(fleet.pk, text, before=before, limit=SEARCHED_SPANS)
        observed = lookups.run_ids(fleet, spans)
        for span in spans:
            span.run_id = span.run_id or observed.get(span.pk)
        return SearchHits(spans)
    return SearchHits(search.search_spans(fleet.pk, text, of_runs=of_runs, before=before, limit=SEARCHED_SPANS))


def runs(fleet: Fleet, filters: RunFilters, found: SearchHits) -> tuple[QuerySet[Run], datetime | None]:
    """The runs that pass, and the moment at which the scan stopped if older ones may pass too.

    The most selective filter picks the index. The others are tried on a fixed number of its rows, so that a
    combination that never occurs does not read the whole history.
    """
    role, status, trigger = filters.roles.get(filters.get("role")), filters.get("status"), filters.get("trigger")
    by_status = _STATUSES[status][1] if status else Q()
    if filters.get("q"):
        rows = Run.objects.filter(id__in=list(found.by("run_id")))
    elif status == "unfinished":
        rows = Run.objects.filter(id__in=fleet.runs.filter(by_status).values("id"))
    elif status and status != Status.SUCCEEDED:
        rows = fleet.runs.filter(by_status)
    elif role:
        rows = role.runs.all()
    else:
        rows = fleet.runs.filter(Q(trigger=trigger) if trigger else by_status)
    rows = rows.filter(replay=None, **filters.in_time("created_at"))
    if until := filters.get("until"):
        rows = rows.filter(created_at__lte=until)

    stopped_at = None
    if sum(map(bool, (role, status, trigger))) > 1:
        stopped_at = rows.order_by("-created_at").values_list("created_at", flat=True)[SCANNED_RUNS:].first()
        rows = rows.filter(created_at__gt=stopped_at) if stopped_at else rows
    wanted = by_status & Q(**{name: value for name, value in (("role", role), ("trigger", trigger)) if value})
    if wanted:  # inside CASE, they cannot tempt SQLite to another index
        rows = rows.filter(Case(When(wanted, then=True), default=False))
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
    return traces.filter(**filters.in_time("started_at"))
