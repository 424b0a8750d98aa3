"""A page could not be read, and the run never did read it."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import particulars, site_names
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if failed := node.failed(Fault.SOURCE_UNREACHABLE):
            names = site_names(node.pages - {call.subject for call in node.harmless_calls})
            clause = ngettext(
                "the {role} could not reach {failed:,} of {count:,} site",
                "the {role} could not reach {failed:,} of {count:,} sites",
                len(names),
            )
            yield node.cause_in_calls(
                Code.SOURCE_UNREACHABLE,
                failed,
                clause=clause.format(role=node.role, failed=len(failed), count=len(names)),
                aside=particulars(f"{names[call.subject]}: {call.error}" for call in failed),
                effect=lineage.empty_handoff_effect(node),
                fix=_(
                    "Run it again once the sites are back. If one stays out of reach, test it: "
                    "accept it if it is the real page, or give the role another address."
                ),
                remedies=[*node.retry_links, Link(_("Test the sources"), Page.TEST_SOURCES, (node.role,), node.role)],
            )
