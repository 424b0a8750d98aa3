"""A budget of which 80% is used."""

from decimal import Decimal

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import incidents
from apps.alerts.incidents import Finding
from apps.alerts.models import Incident, Symptom
from apps.background.batches import each
from apps.budgets import caps
from apps.budgets.caps import Cap
from apps.budgets.models import SharedBudget
from apps.core.text import digest
from apps.diagnosis.wording import sentence
from apps.fleets.models import Fleet
from apps.runs.locking import locked_fleet
from apps.runs.models import Run

WARN_AT = Decimal("0.8")


def update_after_run(run: Run) -> None:
    if not run.parent_id:
        update_incidents(run.fleet)


def update_incidents(fleet: Fleet) -> None:
    for cap in _nearly_spent(fleet):
        cause, shared = _cause(fleet, cap), isinstance(cap.budget, SharedBudget)
        fix = _("What to do: See where it went, and if that is expected, raise the budget.")
        if shared:
            fix = _("What to do: See where it went, and if that is expected, have an administrator raise the budget.")
        effect = _("While it is spent, new runs end without an answer. It resets each {period}.")
        usage = _("{budget} is at {amount}").format(budget=cap, amount=cap.amount(cap.used))
        finding = Finding(
            kind=Incident.Kind.BUDGET,
            cause=cause,
            symptom=Symptom(key=f"{cause}:{cap.limit}"),  # a raised budget can reach its 80% again
            title=_("{percent}% of {budget} is used.").format(percent=int(100 * cap.used / cap.limit), budget=cap),
            paragraphs=[sentence(usage), effect.format(period=cap.budget.per), fix],
            link=reverse("dashboard:spend", args=[fleet.slug]),
            for_administrators=shared,
        )
        incidents.report(fleet, finding)


def close_resolved() -> None:
    """A new period has begun, or the budget was raised or removed."""
    warned = Incident.objects.filter(kind=Incident.Kind.BUDGET, closed_at=None)
    each(warned.select_related("fleet"), _close_if_resolved)


def _close_if_resolved(incident: Incident) -> None:
    if incident.cause not in {_cause(incident.fleet, cap) for cap in _nearly_spent(incident.fleet)}:
        with locked_fleet(incident.fleet) as fleet:
            incidents.clear(fleet, Q(incident=incident))


def _nearly_spent(fleet: Fleet) -> list[Cap]:
    """A budget of nothing is a way to stop spending, and no news."""
    return [cap for cap in caps.of_fleet(fleet) if cap.limit and cap.used >= WARN_AT * cap.limit]


def _cause(fleet: Fleet, cap: Cap) -> str:
    """A team's or the organisation's budget is one incident, whichever of its fleets comes upon it first."""
    whose = cap.budget.pk if isinstance(cap.budget, SharedBudget) else [fleet.pk, cap.holder]
    return f"budget:{digest(cap.scope, whose, cap.in_dollars, cap.budget.per, str(cap.since))}"
