"""A budget was spent or could not be kept, so the run was stopped or never began."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Place, edit_role, run_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.members import Member
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import listing, the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in ended_by(lineage, Fault.BUDGET_EXCEEDED):
        run = member.run
        if "has no known price" in run.error:
            yield _unpriced(lineage, member)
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


def _unpriced(lineage: Lineage, member: Member) -> Cause:
    """The budget may be far from spent, and raising it would not help."""
    return in_run(
        Code.BUDGET_EXCEEDED,
        member.run,
        clause=f"{the(member.role)} was stopped because its model has no known price",
        detail=member.run.error,
        fix="Correct the model's name or give it a price, then run it again.",
        remedies=[edit_role(member.role), *retry(lineage, member.run)],
    )
