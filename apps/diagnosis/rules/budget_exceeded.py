"""A budget was spent or could not be kept, so the run was stopped or never began."""

from collections.abc import Iterator

from apps.accounts import administrators
from apps.budgets.enforcement import unpriced_model
from apps.diagnosis.causes import Cause, Code, Link, edit_role, run_link
from apps.diagnosis.causes import Page as Place
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node as Member
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import listing, the
from apps.llm.prices import has_price
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in ended_by(lineage, Fault.BUDGET_EXCEEDED):
        run = member.run
        if model := unpriced_model(run.error):
            yield _unpriced(lineage, member, model)
            continue
        shared = any(name.startswith(("team ", "the organisation")) for name in run.fault_subjects)
        yield in_run(
            Code.BUDGET_EXCEEDED,
            run,
            clause=f"{the(member.role)} was stopped by {listing(run.fault_subjects) or 'a budget'}",
            detail=run.error,
            fix="Raise the budget or wait for its next period, then run it again.",
            evidence=[run_link(run), Link("Spend against the budgets", Place.SPEND)],
            remedies=[
                Link("Raise the budget", Place.EDIT_SHARED_BUDGETS if shared else Place.EDIT_FLEET),
                *retry(lineage, run),
            ],
        )


def _unpriced(lineage: Lineage, member: Member, model: str) -> Cause:
    """The budget may be far from spent, and raising it would not help."""
    remedies = retry(lineage, member.run)
    if has_price(model):
        clause = f"{the(member.role)} was stopped because its model had no known price"
        fix = f"{model} has a price now. Run it again."
    else:
        clause = f"{the(member.role)} was stopped because its model has no known price"
        fix = "Correct the model's name or have an administrator enter its price, then run it again."
        if names := administrators.names():
            fix += f" Administrators: {', '.join(names)}."
        remedies = [Link("Enter the price", Place.ENTER_PRICE, (model,)), edit_role(member.role), *remedies]
    detail = f"Without a price for {model}, {listing(member.run.fault_subjects) or 'a budget'} could not be kept."
    return in_run(Code.BUDGET_EXCEEDED, member.run, clause=clause, detail=detail, fix=fix, remedies=remedies)
