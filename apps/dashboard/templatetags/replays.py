from typing import Any

from django import template

from apps.accounts.models import User
from apps.accounts.signed_in import user_of
from apps.diagnosis.causes import Cause
from apps.diagnosis.explain import Diagnosis
from apps.fleets import permissions
from apps.replay import changes, estimates, originals, undoing, wording
from apps.runs.models import Run

register = template.Library()
register.filter("conclusion", wording.conclusion)


@register.inclusion_tag("dashboard/replays/test_cause.html", takes_context=True)
def test_cause(context: template.Context, diagnosis: Diagnosis, cause: Cause) -> dict[str, Any]:
    """The buttons that replay the chain without the cause, as far as the record and the person's rights allow."""
    run, user = cause.run, user_of(context["request"])
    if run is None:
        return {}
    offered = {"cause": cause, "may_edit": cause.code in undoing.OWN_DOING and _may_try_an_edit(user, run)}
    undo = undoing.of(cause, diagnosis.last_good)
    if undo is None or not changes.is_allowed(user, run, undo.changes):
        return offered
    of_chain = bool(diagnosis.outcome and diagnosis.start and diagnosis.start != diagnosis.run)
    return offered | {
        "csrf_token": context.get("csrf_token"),
        "how": undo.how,
        "cost": estimates.after_cure(run, undo.good),
        "asked_about": diagnosis.start if of_chain else diagnosis.run or diagnosis.start,
        "outcome": diagnosis.outcome if of_chain else "",
    }


def _may_try_an_edit(user: User, run: Run) -> bool:
    return permissions.editable_roles(user).filter(pk=run.role_id).exists() and not originals.obstacle(run)


@register.inclusion_tag("dashboard/replays/buttons.html", takes_context=True)
def replay_buttons(
    context: template.Context, run: Run | None, style: str = "", *, keep_only: bool = False
) -> dict[str, Any]:
    """What if, and Keep as a test. Their pages say what stands in the way, if anything does."""
    if run is None or not (run.is_real and run.is_finished) or run.is_observed or run.payloads_expired:
        return {}
    can = context["can"]
    may_keep = (
        can["manage"] or permissions.editable_roles(user_of(context["request"])).filter(fleet=run.fleet_id).exists()
    )
    return {"run": run, "style": style, "may_keep": may_keep, "may_replay": (may_keep or can["run"]) and not keep_only}
