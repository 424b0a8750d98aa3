"""A role was removed; or it was edited, and then an outcome or its score fell, which makes the edit a suspect."""

from collections.abc import Iterator

from apps.diagnosis import edits
from apps.diagnosis.causes import Cause, Code, Link, Page, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import listing, the, when
from apps.runs.vocabulary import Fault

_ONLY_A_SUSPECT = "That came after the last good run; the records do not prove that it is the reason."


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in ended_by(lineage, Fault.ROLE_REMOVED):
        yield in_run(
            Code.ROLE_CHANGED,
            node.run,
            subjects=[node.role],
            clause=f"{the(node.role)} was removed from the fleet while its run was queued",
            fix="Put the role back in the fleet file, then run it again.",
            remedies=[Link("Edit the fleet", Page.EDIT_FLEET)],
        )
    if lineage.is_under_way:
        return
    suspects = {edit.node.role: (edit, sentence) for edit, sentence in edits.that_lowered_a_score(lineage)}
    if not lineage.is_quiet and not (lineage.result and lineage.expectation.is_met_by(lineage.result)):
        suspects = {edit.node.role: (edit, _ONLY_A_SUSPECT) for edit in edits.since_last_good(lineage)} | suspects
    for edit, detail in suspects.values():
        yield _suspect(lineage, edit, detail)


def _suspect(lineage: Lineage, edit: edits.Edit, detail: str) -> Cause:
    role, run, version, number = edit.node.role, edit.node.run, edit.last_version(), edit.before.number
    restore = Link(f"Restore version {number} of {role}", Page.RESTORE_ROLE, (role, number), role)
    moment = when(version.created_at, lineage.fleet)
    is_current = run.role.current_id == edit.after.pk
    return in_run(
        Code.ROLE_CHANGED,
        run,
        at=version.created_at,
        subjects=edit.fields,
        clause=f"{the(role)} had its {listing(edit.fields)} changed by {version.author} {moment}",
        aside=f"from version {number} to {'a draft' if edit.after.draft else edit.after.number}",
        detail=detail,
        fix=f"Compare the versions. If the edit is to blame, restore version {number} and run it again.",
        evidence=[Link(f"Versions of {role}", Page.ROLE, (role,))],
        remedies=[*([restore] if is_current else []), *retry(lineage, run), edit_role(role)],
        suspect=True,
    )
