"""Runs that ran elsewhere: their spans may leave things out, and a fix has to be made in their own program."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.diagnosis.causes import Action, Cause, Code, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import role_listing
from apps.runs.states import Gap

_UNSEEN: dict[Gap, Promise] = {
    Gap.NO_ANSWER: _("The spans do not hold the answer of {roles}, so it could not be checked."),
    Gap.NO_INPUT: _("The spans do not hold the input of {roles}."),
    Gap.NO_RESULTS: _("The spans do not hold every tool result of {roles}, so an empty or wrong one would not show."),
    Gap.NO_CALLS: _("The trace tells of no model call, so a fault in one would not show."),
    Gap.TOO_LARGE: _("Only a part of the work of {roles} was read, because there is too much of it."),
    Gap.NO_PRODUCER: _("No run was found that handed over to {roles}, so what came before is not known."),
    Gap.TOO_MANY_SPANS: _("The trace is too long, so only its first part was read."),
    Gap.NO_ROOT: _("The trace's root span has not arrived, so more may be missing."),
}
_NOT_RECORDED = {Gap.NO_ANSWER, Gap.NO_INPUT, Gap.NO_RESULTS}
_RECORD_CONTENT = _("If the program does not record content in its spans, switch that on.")

# In place of those that speak of running it again, or of a key of the fleet file.
_FIXES: dict[Code, Promise] = {
    Code.TOOL_FAILED: _("Open the call for its input and its result. Fix the tool, or the service behind it."),
    Code.MODEL_ERROR: _(
        "Open the call for its error. The model, its key and its retries are set in the agent's program."
    ),
    Code.MODEL_REFUSED: _("Open the call for what the model was sent, and change that in the agent's program."),
    Code.OUTPUT_TRUNCATED: _("Raise the limit on a reply's tokens in the agent's program, or ask for less at once."),
    Code.CONTRACT_VIOLATED: _("Change the agent's prompt in its own program, or loosen the contract."),
    Code.CONTRACT_CHANGED: _("Bring the contract in line with what the agent's program hands over."),
    Code.FINDINGS_DROPPED: _("If they matter, say what it must pass on in its prompt, which is in its own program."),
    Code.EVAL_FAILED: _(
        "Read the answer. If the eval is right, fix the agent in its program; if not, change the eval."
    ),
}
_ONLY_FOR_OUR_OWN = {
    *(Page.EDIT_ROLE, Page.RESTORE_ROLE, Page.TEST_SOURCES, Page.EDIT_FLEET),
    *(Action.START, Action.RETRY, Action.RESUME_ROLE, Action.DELIVER_AGAIN),
}


def unseen(lineage: Lineage) -> list[str]:
    """Sentences on what the spans on the way do not show."""
    roles = {gap: [node.role for node in lineage.nodes if gap in node.run.gaps] for gap in _UNSEEN}
    found = {gap: role_listing(names) for gap, names in roles.items() if names}
    sentences = [str(_UNSEEN[gap]).format(roles=names) for gap, names in found.items()]
    if found.keys() & _NOT_RECORDED:
        sentences.insert(len(found.keys() & _NOT_RECORDED), str(_RECORD_CONTENT))
    return sentences


def adapted(causes: Iterable[Cause]) -> Iterator[Cause]:
    """With fixes that can be made. An edit here changes nothing about such a run, so it is no suspect."""
    for cause in causes:
        if cause.run is None or not cause.run.is_observed:
            yield cause
        elif cause.code != Code.ROLE_CHANGED:
            remedies = [link for link in cause.remedies if link.to not in _ONLY_FOR_OUR_OWN]
            yield replace(cause, fix=str(_FIXES.get(cause.code, cause.fix)), remedies=remedies)
