"""A cause for someone who may not read its chain: what kind of fault it is and where, and none of its particulars."""

from django.utils.translation import gettext as _

from apps.diagnosis.causes import Cause, run_link


def without_content(cause: Cause) -> Cause:
    """Built anew, so that what a cause gains later stays out."""
    clause = _("“{fault}”, at the {role}") if cause.role else _("“{fault}”")
    return Cause(
        code=cause.code,
        role=cause.role,
        run=cause.run,
        span_id=cause.span_id,
        at=cause.at,
        clause=clause.format(fault=cause.code.label, role=cause.role),
        fix=_("The particulars are confidential. The fleet's owners, engineers and role owners can read them."),
        evidence=[run_link(cause.run)] if cause.run else [],
        stage=cause.stage,
        suspect=cause.suspect,
        silent=cause.silent,
        shown_in=cause.shown_in,
    )
