"""A page could not be read, and the run never did read it."""

from collections import Counter
from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import particulars
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        if failed := node.failed(Fault.SOURCE_UNREACHABLE):
            names = _short_names(node.pages)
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


def _short_names(urls: set[str]) -> dict[str, str]:
    """The host, or host and path where one host has several pages."""
    bare = {url: url.split("://")[-1].removeprefix("www.") for url in urls}
    hosts = {url: name.partition("/")[0] for url, name in bare.items()}
    pages = Counter(hosts.values())
    return {url: clip(hosts[url] if pages[hosts[url]] == 1 else bare[url], 80) for url in urls}
