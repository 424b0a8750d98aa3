"""A role was removed; or it was edited, and then an outcome or its score fell, which makes the edit a suspect."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis import edits
from apps.diagnosis.causes import Cause, Code, Link, Page, edit_fleet, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, when
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.ROLE_REMOVED):
        yield node.cause(
            Code.ROLE_CHANGED,
            subjects=[node.role],
            clause=_("the {role} was removed from the fleet while its run was queued").format(role=node.role),
            fix=_("Put the role back in the fleet file, then run it again."),
            remedies=[edit_fleet(_("Edit the fleet"), "file")],
        )
    if lineage.is_under_way:
        return
    suspects = {edit.node.role: (edit, sentence) for edit, sentence in edits.that_lowered_a_score(lineage)}
    if not lineage.is_quiet and not (lineage.result and lineage.expectation.is_met_by(lineage.result)):
        unproven = _("That came after the last good run; the records do not prove that it is the reason.")
        suspects = {edit.node.role: (edit, unproven) for edit in edits.since_last_good(lineage)} | suspects
    for edit, detail in suspects.values():
        yield _suspect(lineage, edit, detail)


def _suspect(lineage: Lineage, edit: edits.Edit, detail: str) -> Cause:
    role, version, old = edit.node.role, edit.last_version(), edit.before.number
    remedies = [*edit.node.retry_links, edit_role(role)]
    if edit.node.run.role.current_id == edit.after.pk:
        label = _("Restore version {number} of {role}").format(number=old, role=role)
        remedies.insert(0, Link(label, Page.RESTORE_ROLE, (role, old), role))
    clause = _("the {role} had its {fields} changed by {author} {when}")
    aside = _("from version {old} to a draft") if edit.after.draft else _("from version {old} to {new}")
    fix = _("Compare the versions. If the edit is to blame, restore version {number} and run it again.")
    moment = when(version.created_at, lineage.fleet)
    return edit.node.cause(
        Code.ROLE_CHANGED,
        at=version.created_at,
        subjects=edit.fields,
        clause=clause.format(role=role, fields=listing(edit.fields), author=version.author, when=moment),
        aside=aside.format(old=old, new=edit.after.number),
        detail=detail,
        fix=fix.format(number=old),
        evidence=[Link(_("Versions of {name}").format(name=role), Page.ROLE, (role,))],
        remedies=remedies,
        suspect=True,
        topics=[str(edit.after.number)],
    )
