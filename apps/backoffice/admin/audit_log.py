"""The audit log: its list, its filters and its export."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.text import capfirst
from django.views.decorators.http import require_safe

from apps.accounts import audit
from apps.accounts.models import AuditEntry, User
from apps.accounts.signed_in import actor_of
from apps.backoffice import audit_export, audit_wording
from apps.backoffice.admin.filters import DaysFilter, FleetNameFilter, WhoFilter
from apps.backoffice.admin.records import RecordAdmin
from apps.backoffice.admin.site import site
from apps.core import clock
from apps.core.errors import Forbidden, Invalid
from apps.core.text import clip
from apps.fleets import changes, permissions


@admin.register(AuditEntry, site=site)
class AuditAdmin(RecordAdmin):
    """For owners only: an entry holds whole definitions, with their webhook addresses."""

    heading = "Audit log"
    icon = "clock"
    key_pattern = "<int:pk>"
    change_list_template = "backoffice/admin/audit_log.html"
    list_display = ("when", "who", "action", "fleet", "what")
    list_filter = (WhoFilter, "action", FleetNameFilter, DaysFilter)
    search_fields = ("actor", "user__email", "action", "subject", "note")
    ordering = ("-at", "-pk")

    def own_routes(self) -> list[URLPattern]:
        return [*super().own_routes(), self.route("export.csv", require_safe(self.export), "export")]

    def rows_for(self, user: User) -> QuerySet[AuditEntry]:
        has_short_values = Q(action__in=("fleet.member", "approval.decide"))
        values = {f"short_{side}": Case(When(has_short_values, then=side)) for side in ("before", "after")}
        entries = AuditEntry.objects.select_related("user").defer("before", "after").annotate(**values)
        if permissions.is_administrator(user):
            return entries
        managed = permissions.managed_fleets(user)
        # An earlier fleet of the same name was somebody else's.
        in_its_time = managed.filter(slug=OuterRef("fleet"), created_at__lte=OuterRef("at"))
        return entries.filter(Exists(in_its_time), fleet__in=managed.values("slug"))

    def is_open_to(self, user: User) -> bool:
        return permissions.may_create_fleet(user)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in DaysFilter.parameters or super().lookup_allowed(lookup, value, request)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listed = super().get_changelist_instance(request)
        worded = audit_wording.of(list(listed.result_list))
        for entry in listed.result_list:
            entry.wording = worded.get(entry.pk)
        return listed

    def when(self, entry: AuditEntry) -> str:
        return format_html('<span class="nowrap">{} UTC</span>', f"{entry.at:%Y-%m-%d %H:%M}")

    def who(self, entry: AuditEntry) -> str:
        return entry.who

    def what(self, entry: Any) -> str:
        if entry.wording:
            return entry.wording.sentence
        if entry.action == "fleet.member":
            return _change_of_level(entry.subject, entry.short_before, entry.short_after)
        if entry.action == "approval.decide" and entry.short_after:
            return f"{capfirst(entry.short_after)}: {audit_wording.with_short_ids(entry.subject)}"
        first, *more = audit_export.subject_lines(entry) or [""]
        return clip(audit_wording.with_short_ids(first), 90) + (f", and {len(more)} more" if more else "")

    def show(self, request: HttpRequest, record: AuditEntry) -> HttpResponse:
        context: dict[str, Any] = {"entry": record, "changes": changes.between(record.before, record.after)}
        context["wording"] = audit_wording.of([record]).get(record.pk)
        return self.page(request, "audit_entry", f"{record.action} by {record.who}", **context)

    def export(self, request: HttpRequest) -> StreamingHttpResponse:
        """Every entry that passes the list's filters."""
        if not self.has_view_permission(request):
            raise Forbidden("Only a fleet's owners may read this.")
        try:
            entries = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Invalid("The audit log has no such filter. Open it, and export from there.") from None
        asked = {name: clip(value, 200) for name, value in request.GET.dict().items() if value}
        audit.record(actor_of(request), "audit.export", subject="The audit log", after=asked or None)
        disposition = content_disposition_header(as_attachment=True, filename=f"audit-log-{clock.now():%Y-%m-%d}.csv")
        return StreamingHttpResponse(
            audit_export.csv_of(entries),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": disposition},
        )


def _change_of_level(address: str, before: str | None, after: str | None) -> str:
    if before and after:
        return f"Changed {address} from {before} to {after}"
    return f"Added {address} as {after}" if after else f"Removed {address} as {before}"
