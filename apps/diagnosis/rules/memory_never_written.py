"""A run looked for a key that had never been published."""

import difflib
from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import (
    MAX_EVIDENCE_LINKS,
    Cause,
    Code,
    Link,
    Page,
    Stage,
    edit_role,
    span_link,
)
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.memory_misses import MemoryMiss
from apps.diagnosis.wording import listing
from apps.memory.models import Version


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses[node.run.id] if not miss.eviction and not miss.in_payload]
        if not misses:
            continue
        first, keys = misses[0], [miss.key for miss in misses]
        reads = misses[:MAX_EVIDENCE_LINKS]
        evidence = [span_link(miss.run, miss.span_id, _("The read of {key}").format(key=miss.key)) for miss in reads]
        remedies = node.retry_links
        if first.writer_id:
            writer = lineage.records.run(first.writer_id).role
            aside = _history(first).format(writer=writer)
            fix = _("Once the {writer} has succeeded, run the {role} again.").format(writer=writer, role=node.role)
        else:
            if nearest := next(iter(difflib.get_close_matches(first.key, lineage.newest_keys, n=1, cutoff=0.3)), ""):
                evidence.append(Link(nearest, Page.MEMORY_ENTRY, (nearest,)))
            aside = _advice(first.key, nearest)
            fix = _(
                "Make the prompts of the role that writes and the role that reads agree on the key, then run again."
            )
            remedies.append(edit_role(node.role))
        yield node.cause(
            Code.MEMORY_NEVER_WRITTEN,
            span_id=first.span_id,
            at=first.at,
            subjects=keys,
            clause=_("the {role} found nothing in memory under {keys}").format(role=node.role, keys=listing(keys)),
            aside=aside,
            fix=fix,
            evidence=evidence,
            remedies=remedies,
            stage=Stage.CALL,
        )


def _history(miss: MemoryMiss) -> str:
    if miss.denial:
        return _("the {writer} was not allowed to write it")
    if miss.unpublished and miss.unpublished.state == Version.State.ROLLED_BACK:
        return _("the {writer} wrote it, but that was rolled back because its run did not succeed")
    if miss.unpublished:
        return _("the {writer} had not finished, so its write was not published yet")
    return _("it was never written; the last run of the {writer} did not get that far")


def _advice(key: str, nearest: str) -> str:
    if nearest == key:
        return _("it was written only later")
    if nearest:
        return _("it was never written; the nearest key that exists is {key}").format(key=nearest)
    return _("it was never written")
