"""What came of a replay, in a sentence that claims no more than one replay can show."""

from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.assessment import Assessment, State, Verdict
from apps.diagnosis.causes import Code
from apps.diagnosis.wording import listing
from apps.replay.report import Pair, Report
from apps.runs.states import Status


@dataclass(frozen=True)
class Conclusion:
    tone: str  # good, warn, bad, busy or idle
    sentence: str
    recovered: bool = False


def conclusion(report: Report) -> Conclusion:
    if not report.is_done:
        return Conclusion("busy", _("The replay is under way."))
    if any(_was_stopped(pair) for pair in report.pairs):
        return Conclusion("idle", _("The replay was stopped."))
    changed = list(dict.fromkeys(pair.role for pair in report.pairs if pair.changed))
    if not changed:
        return Conclusion("idle", _("Nothing changed: every role gave the same answer."))
    for name, after in report.outcomes.items():
        before = report.original_outcomes.get(name)
        if before and (found := _of_outcome(name, before, after)):
            return found
    sentence = ngettext("The result of {roles} changed.", "The results of {roles} changed.", len(changed))
    sentence = sentence.format(roles=listing(changed))
    for name, after in report.outcomes.items():
        if not _is_well(after):
            return Conclusion("warn", f"{sentence} {_('The {outcome} did not recover.').format(outcome=name)}")
    failed = any(answer.run.status != Status.SUCCEEDED and not answer.run.parent_id for answer in report.answers)
    return Conclusion("warn" if failed else "idle", sentence)


def _of_outcome(name: str, before: Assessment, after: Assessment) -> Conclusion | None:
    words = {"outcome": name, "before": before.state.label.lower(), "after": after.state.label.lower()}
    if _is_well(before) and not _is_well(after):
        return Conclusion("bad", _("The {outcome} got worse: it was {before}, and is now {after}.").format(**words))
    if _is_well(before) or not _is_well(after):
        return None
    if after.state != State.GOOD:
        return Conclusion(
            "idle", _("The cause is gone, and the {outcome} had nothing to report.").format(**words), True
        )
    if {cause.code for cause in before.causes} == {Code.RATED_BAD}:
        return Conclusion(
            "idle", _("The {outcome} changed. It had been rated bad, so judge it yourself.").format(**words)
        )
    return Conclusion("good", _("The {outcome} recovered: it was {before}, and is now good.").format(**words), True)


def _was_stopped(pair: Pair) -> bool:
    before, after = (side is not None and side.run.status == Status.CANCELLED for side in (pair.before, pair.after))
    return after and not before and pair.after is not None and not pair.after.run.parent_id


def _is_well(outcome: Assessment) -> bool:
    return outcome.state == State.GOOD or outcome.verdict == Verdict.NOTHING_TO_REPORT
