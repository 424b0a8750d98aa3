"""A required eval failed, or could not be graded: either way the answer has not passed it."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Stage, edit_role, run_link, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing, particulars
from apps.evals.models import Grade
from apps.fleets.spec import EvalSpec
from apps.runs.states import FollowUp, Status


def find(lineage: Lineage) -> Iterator[Cause]:
    nodes = [node for node in lineage.nodes if _required(node) and _counts(lineage, node)]
    if not nodes:
        return
    unpassed = (Grade.Status.FAILED, Grade.Status.UNGRADED)
    grades = Grade.objects.filter(run__in=[node.run for node in nodes], status__in=unpassed)
    by_eval = {(grade.run_id, grade.name): grade for grade in grades}
    for node in nodes:
        found = [by_eval[key] for name in _required(node) if (key := (node.run.id, name)) in by_eval]
        if found:
            yield _not_passed(node, found)
        elif FollowUp.GRADING in node.run.follow_up_errors:
            error = _("an error inside fleetdash: {errors}").format(errors=node.run.follow_up_errors[FollowUp.GRADING])
            yield _not_passed(node, [Grade(name=name, reason=error) for name in _required(node)])


def _required(node: Node) -> dict[str, EvalSpec]:
    return {spec.name: spec for spec in node.run.role_version.spec.evals if spec.required}


def _counts(lineage: Lineage, node: Node) -> bool:
    """Not what a caller made of the answer afterwards, nor an answer that is empty for want of news."""
    run = node.run
    if run.status != Status.SUCCEEDED or any(str(run.id) in result.ancestor_ids for result in lineage.results):
        return False
    return not (run in lineage.results and lineage.is_quiet and not lineage.expectation.is_met_by(run))


def _not_passed(node: Node, grades: list[Grade]) -> Cause:
    failed = [grade for grade in grades if grade.status == Grade.Status.FAILED]
    named = failed or grades
    if failed:
        clause = ngettext(
            "the {role} failed its required eval {names}", "the {role} failed its required evals {names}", len(named)
        )
        fix = _("Read the answer. If the eval is right, change the prompt and run it again; if not, change the eval.")
    else:
        clause = ngettext(
            "the required eval {names} of the {role} could not be graded",
            "the required evals {names} of the {role} could not be graded",
            len(named),
        )
        fix = _("The answer may be sound, so read it yourself. Then remove what kept it from being graded.")
    judged = [span_link(node.run, grade.span_id, grade.name) for grade in grades if grade.span_id]
    return node.cause(
        Code.EVAL_FAILED,
        subjects=[grade.name for grade in grades],
        clause=clause.format(role=node.role, names=listing(f"“{grade.name}”" for grade in named)),
        aside=particulars(clip(_reason(node, grade), 200) for grade in named),
        fix=fix,
        evidence=[run_link(node.run), *judged],
        remedies=[edit_role(node.role), *node.retry_links],
        stage=Stage.AFTER,
    )


def _reason(node: Node, grade: Grade) -> str:
    if grade.status != Grade.Status.FAILED:
        return grade.reason
    if check := _required(node)[grade.name].check:
        return _("{check} does not hold").format(check=check)
    return _("model-judged: {reason}").format(reason=grade.reason)
