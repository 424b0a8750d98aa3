"""A role whose job is to read its sources never tried some of them."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, site_names
from apps.evidence.records import Kind
from apps.evidence.terms import bare


def find(lineage: Lineage) -> Iterator[Cause]:
    # Several runs of a role, or several roles, may share the sources out.
    tried = {bare(page) for node in lineage.nodes for page in node.pages}
    for node, signs in {node.role: (node, signs) for node, signs in lineage.showing(Kind.SOURCES_SKIPPED)}.values():
        if skipped := [url for url in signs[0].subjects if bare(url) not in tried]:
            count, total = signs[0].count - len(signs[0].subjects) + len(skipped), signs[0].total
            clause = ngettext(
                "the {role} did not try {skipped:,} of its {count:,} source",
                "the {role} did not try {skipped:,} of its {count:,} sources",
                total,
            )
            names = site_names({source.url for source in node.run.role_version.spec.sources})
            yield node.cause_in_signs(
                Code.SOURCES_SKIPPED,
                signs,
                subjects=skipped,
                topics=skipped,
                clause=clause.format(role=node.role, skipped=count, count=total),
                aside=listing(names[url] for url in skipped),
                fix=_("Say in its prompt that it must read every source, then run it again."),
                remedies=[edit_role(node.role, _("Edit the prompt")), *node.retry_links],
            )
