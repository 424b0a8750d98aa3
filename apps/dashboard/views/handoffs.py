"""Contracts, and the payloads that were checked against them."""

from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.core import cron
from apps.core.errors import NotFound
from apps.core.text import storable
from apps.dashboard import access, edits, filtering, responses
from apps.dashboard.pager import paginate
from apps.dashboard.payload_tables import tabulate
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.fleets.writer import to_yaml
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.runs import placeholders

PAGE_SIZE = 25
SHOWN_CONSUMER_RUNS = 20


@skipped_while_unchanged
def handoffs(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    newest = Handoff.objects.filter(contract=OuterRef("pk"), producer_run__replay=None).order_by("-created_at")[:1]
    contracts = fleet.contracts.select_related("current").annotate(
        last_status=Subquery(newest.values("status")),
        last_items=Subquery(newest.values("item_count")),
        last_at=Subquery(newest.values("created_at")),
    )
    context = {"contracts": list(contracts.exclude(current=None).order_by("archived", "name"))}
    return render(request, "dashboard/handoffs/page.html", context | _payloads(request, fleet.handoffs.all()))


@skipped_while_unchanged
def contract(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    found = fleet.contracts.select_related("current").filter(name=storable(name)).first()
    if found is None or found.current is None:
        raise NotFound(_("{fleet} has no contract {name!r}.").format(fleet=fleet, name=name))
    spec = found.current.spec
    context = {
        "contract": found,
        "spec": spec,
        "fields": to_yaml(spec.json_schema or spec.shorthand or {}).rstrip(),
        "not_before": spec.not_before and cron.describe(spec.not_before),
        **edits.history(request, found.versions.filter(draft=False)),
        **_payloads(request, found.handoffs.all()),
    }
    return render(request, "dashboard/handoffs/contract.html", context)


def handoff(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    found = access.handoff_for(request, slug, handoff_id)
    schema, producer = found.contract_version.schema, found.producer_run
    consumers = found.consumer_runs.select_related("role").defer("input", "output").order_by("created_at")
    handed_over = (Handoff.Status.DELIVERED, Handoff.Status.HELD)
    context = {
        "handoff": found,
        "tables": tabulate(found.payload, schema, found.errors, lambda key: placeholders.expand(key, producer)),
        "consumers": consumers[:SHOWN_CONSUMER_RUNS],
        "more_consumers": consumers[SHOWN_CONSUMER_RUNS:].count() if found.chosen else 0,
        "fixed": producer.handoffs.filter(contract=found.contract, status__in=handed_over).only("id").first(),
        "newer": found.newer.first() if found.status == Handoff.Status.REJECTED else None,
    }
    return render(request, "dashboard/handoffs/handoff.html", context)


def download(request: HttpRequest, slug: str, handoff_id: UUID) -> HttpResponse:
    found = access.handoff_for(request, slug, handoff_id)
    confidential.require_readable(found)
    if found.payloads_expired:
        raise NotFound(_("This payload has expired."))
    return responses.download(found.payload, f"{found.contract}-{found.id}")


def _payloads(request: HttpRequest, rows: QuerySet[Handoff]) -> dict[str, Any]:
    status = filtering.choice(request, "status", Handoff.Status.values)
    rows = rows.filter(producer_run__replay=None)
    rows = rows.filter(status=status) if status else rows
    rows = rows.select_related("contract", "contract_version", "producer_run__role")
    page = paginate(request, rows.defer("payload", "producer_run__input", "producer_run__output"), size=PAGE_SIZE)
    return {"page": page, "chosen": status, "statuses": [("", _("All")), *Handoff.Status.choices]}
