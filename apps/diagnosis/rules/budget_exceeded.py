"""A budget was spent or could not be kept, so the run was stopped or never began."""

from collections.abc import Iterator

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts import administrators
from apps.budgets.caps import Cap
from apps.budgets.enforcement import unpriced_model
from apps.diagnosis.causes import Cause, Code, Link, Page, edit_fleet, edit_role, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing
from apps.fleets.models import Fleet
from apps.fleets.spec import BudgetSpec
from apps.llm.prices import has_price
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.BUDGET_EXCEEDED):
        run = node.run
        budgets = listing(run.fault_subjects) or _("a budget")
        if model := unpriced_model(run.error):
            yield _unpriced(node, model, budgets)
            continue
        yield node.cause(
            Code.BUDGET_EXCEEDED,
            clause=_("the {role} was stopped by {budgets}").format(role=node.role, budgets=budgets),
            detail=run.error,
            fix=_("Raise the budget or wait for its next period, then run it again."),
            evidence=[run_link(run), Link(_("Spend against the budgets"), Page.SPEND)],
            remedies=[_raise_link(lineage.fleet, run.fault_subjects), *node.retry_links],
        )


def _raise_link(fleet: Fleet, spent: list[str]) -> Link:
    """To the budget's own row, unless that has been edited since."""
    label = _("Raise the budget")
    if any(name.startswith(("team ", "the organisation")) for name in spent):
        return Link(label, Page.EDIT_SHARED_BUDGETS)
    for row, budget in enumerate(fleet.spec.budgets):
        if any(_names(name, budget) for name in spent):
            return edit_fleet(label, "budgets", f"budget-{row}-amount")
    return edit_fleet(label, "budgets")


def _names(name: str, budget: BudgetSpec) -> bool:
    """A budget for any run is named after the role that it stopped."""
    cap = Cap("role" if budget.role else "fleet", budget.role or "", budget, Q())
    if budget.per == "run" and not budget.role:
        cap = Cap("run", name.partition("'")[0], budget, Q())
    return name == str(cap)


def _unpriced(node: Node, model: str, budgets: str) -> Cause:
    """The budget may be far from spent, and raising it would not help."""
    remedies = node.retry_links
    if has_price(model):
        clause = _("the {role} was stopped because its model had no known price").format(role=node.role)
        fix = _("{model} has a price now. Run it again.").format(model=model)
    else:
        clause = _("the {role} was stopped because its model has no known price").format(role=node.role)
        fix = _("Correct the model's name or have an administrator enter its price, then run it again.")
        if names := administrators.names():
            fix += " " + _("Administrators: {names}.").format(names=", ".join(names))
        remedies = [Link(_("Enter the price"), Page.ENTER_PRICE, (model,)), edit_role(node.role), *remedies]
    detail = _("Without a price for {model}, {budgets} could not be kept.").format(model=model, budgets=budgets)
    return node.cause(Code.BUDGET_EXCEEDED, clause=clause, detail=detail, fix=fix, remedies=remedies)
