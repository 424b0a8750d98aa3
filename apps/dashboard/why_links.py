"""Addresses that lead to the explanation of one chain."""

from uuid import UUID

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.core.errors import NotFound
from apps.diagnosis.explain import Diagnosis
from apps.fleets.models import Fleet


def chain_in(request: HttpRequest) -> UUID | None:
    text = request.GET.get("chain")
    try:
        return UUID(text) if text else None
    except ValueError:
        raise NotFound(_("The link to that chain is not valid.")) from None


def why_path(fleet: Fleet, outcome: str, chain: UUID | None = None) -> str:
    query = {"outcome": outcome} | ({"chain": str(chain)} if chain else {})
    return reverse("dashboard:why", args=[fleet.slug], query=query)


def permalink(request: HttpRequest, fleet: Fleet, diagnosis: Diagnosis) -> str:
    """It leads to this answer next week too, when the same question gets another."""
    if diagnosis.outcome and diagnosis.start and diagnosis.start != diagnosis.run:
        return why_path(fleet, diagnosis.outcome, diagnosis.start.id)
    run = diagnosis.run or diagnosis.start
    return reverse("dashboard:run_why", args=[run.id]) if run else request.get_full_path()
