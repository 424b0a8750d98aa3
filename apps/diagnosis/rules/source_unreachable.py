"""A page could not be read, and the run never did read it."""

from collections import Counter
from collections.abc import Iterator

from apps.core.text import clip, counted
from apps.diagnosis.causes import Cause, Code, edit_role
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import empty_handoff_effect as empty_handed
from apps.diagnosis.rules.shared import in_calls, retry
from apps.diagnosis.wording import particulars, the
from apps.runs.states import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in lineage.members:
        if failed := member.failed(Fault.SOURCE_UNREACHABLE):
            names = _short_names(member.pages)
            yield in_calls(
                Code.SOURCE_UNREACHABLE,
                member.run,
                failed,
                clause=f"{the(member.role)} could not reach {len(failed):,} of {counted(len(names), 'site')}",
                aside=particulars(f"{names[call.subject]}: {call.error}" for call in failed),
                effect=empty_handed(lineage, member),
                fix="Run it again once the sites are back. If one stays out of reach, give the role another address.",
                remedies=[*retry(lineage, member.run), edit_role(member.role, "Edit the sources")],
            )


def _short_names(urls: set[str]) -> dict[str, str]:
    """The host, or host and path where one host has several pages."""
    bare = {url: url.split("://")[-1].removeprefix("www.") for url in urls}
    hosts = {url: name.partition("/")[0] for url, name in bare.items()}
    pages = Counter(hosts.values())
    return {url: clip(hosts[url] if pages[hosts[url]] == 1 else bare[url], 80) for url in urls}
