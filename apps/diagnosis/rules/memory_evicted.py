"""What a run needed had been in memory, and was gone."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Cause, Code, Link, Page, Stage, retry_links, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, when
from apps.memory.models import Event


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses[node.run.id] if miss.eviction]
        if not misses or (eviction := misses[0].eviction) is None:
            continue
        keys = list(dict.fromkeys(miss.key for miss in misses))
        if eviction.reason == Event.Reason.DELETED:
            clause = _("the {role} needed {keys}, which had been deleted from memory")
            aside, remedies = _("by {detail} {when}"), []
        else:
            clause = _("the {role} needed {keys}, which had been evicted from memory")
            aside, remedies = _("{when}, because {detail}"), [Link(_("Change what memory keeps"), Page.EDIT_FLEET)]
        if eviction.version and eviction.version.run_id:
            remedies += retry_links(lineage.records.root_of(eviction.version.run_id))
        history = [Link(_("History of {key}").format(key=key), Page.MEMORY_ENTRY, (key,)) for key in keys]
        lookup = span_link(node.run, misses[0].span_id, _("The lookup that found nothing"))
        yield node.cause(
            Code.MEMORY_EVICTED,
            span_id=misses[0].span_id,
            at=misses[0].at,
            subjects=keys,
            clause=clause.format(role=node.role, keys=listing(keys)),
            aside=aside.format(detail=eviction.detail, when=when(eviction.at, lineage.fleet)),
            fix=_fix(eviction.reason),
            evidence=[lookup, *history[:MAX_EVIDENCE_LINKS]],
            remedies=remedies,
            stage=Stage.CALL,
        )


def _fix(reason: str) -> str:
    if reason == Event.Reason.TTL:
        return _("Give the namespace a longer ttl, then run the role that wrote the entry again.")
    if reason == Event.Reason.MAX_ENTRIES:
        return _("Raise the namespace's max_entries, then run the role that wrote the entry again.")
    return _("Run the role that wrote the entry again.")
