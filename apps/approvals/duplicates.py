"""Identical requests, of which a person may well approve both without noticing."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.approvals.models import Approval
from apps.core import clock

JUST_APPROVED = timedelta(hours=24)


class Duplicates(NamedTuple):
    pending: int
    approved_at: datetime | None  # the last time

    @property
    def headline(self) -> str:
        if self.approved_at:
            return _("An identical request was approved.")
        text = ngettext(
            "{count:,} identical request is waiting too.", "{count:,} identical requests are waiting too.", self.pending
        )
        return text.format(count=self.pending)

    @property
    def warning(self) -> str:
        if self.approved_at:
            return _("An identical request was approved within the last 24 hours. Approving this one does it again.")
        return _("{headline} Each one that is approved is carried out.").format(headline=self.headline)


def find(approvals: Iterable[Approval]) -> dict[UUID, Duplicates]:
    """For each of these that is pending and has any. A second question about the same call is none."""
    pending = [approval for approval in approvals if approval.status == Approval.Status.PENDING and approval.digest]
    recent = Q(status=Approval.Status.APPROVED, decided_at__gte=clock.now() - JUST_APPROVED)
    rows = Approval.objects.filter(Q(status=Approval.Status.PENDING) | recent, digest__in={a.digest for a in pending})
    alike = defaultdict(list)
    for digest, span_id, decided_at in rows.values_list("digest", "parent_span_id", "decided_at"):
        alike[digest].append((span_id, decided_at))
    found = {}
    for approval in pending:
        if others := [at for span_id, at in alike[approval.digest] if span_id != approval.parent_span_id]:
            found[approval.pk] = Duplicates(others.count(None), max(filter(None, others), default=None))
    return found


def of(approval: Approval) -> Duplicates | None:
    return find([approval]).get(approval.pk)
