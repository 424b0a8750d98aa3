"""What a run needed had been in memory, and was gone."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Cause, Code, Link, Page, Stage, edit_fleet, retry_links, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, when
from apps.fleets.models import Fleet
from apps.memory.keys import covers
from apps.memory.models import Event


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses[node.run.id] if miss.eviction]
        if not misses or (eviction := misses[0].eviction) is None:
            continue
        keys = list(dict.fromkeys(miss.key for miss in misses))
        if eviction.reason == Event.Reason.DELETED:
            clause = ngettext(
                "the {role} needed a memory entry that {detail} had deleted",
                "the {role} needed {count:,} memory entries that {detail} had deleted",
                len(keys),
            )
            remedies = []
        else:
            clause = ngettext(
                "the {role} needed a memory entry that had been evicted, because {detail}",
                "the {role} needed {count:,} memory entries that had been evicted, because {detail}",
                len(keys),
            )
            remedies = [_policy_link(lineage.fleet, eviction)]
        if len({(miss.eviction.reason, miss.eviction.detail) for miss in misses if miss.eviction}) > 1:
            clause = _("the {role} needed {count:,} memory entries that had been evicted or deleted")
        gone = ngettext("Its key is {keys}, and it went {when}.", "They are {keys}. The first went {when}.", len(keys))
        if eviction.version and eviction.version.run_id:
            remedies += retry_links(lineage.records.root_of(eviction.version.run_id))
        history = [Link(_("History of {key}").format(key=key), Page.MEMORY_ENTRY, (key,)) for key in keys]
        lookup = span_link(node.run, misses[0].span_id, _("The lookup that found nothing"))
        yield node.cause(
            Code.MEMORY_EVICTED,
            span_id=misses[0].span_id,
            at=misses[0].at,
            subjects=keys,
            clause=clause.format(role=node.role, count=len(keys), detail=eviction.detail),
            detail=gone.format(keys=listing(keys), when=when(eviction.at, lineage.fleet)),
            fix=_fix(eviction.reason),
            evidence=[lookup, *history[:MAX_EVIDENCE_LINKS]],
            remedies=remedies,
            stage=Stage.CALL,
        )


def _policy_link(fleet: Fleet, eviction: Event) -> Link:
    field = "ttl" if eviction.reason == Event.Reason.TTL else "max_entries"
    for row, (namespace, policy) in enumerate(fleet.spec.memory.items()):
        if covers(namespace, eviction.key) and getattr(policy, field):
            return edit_fleet(_("Change what memory keeps"), "memory", f"namespace-{row}-{field}")
    return edit_fleet(_("Change what memory keeps"), "memory")


def _fix(reason: str) -> str:
    if reason == Event.Reason.TTL:
        return _("Give the namespace a longer ttl, then run the role that wrote the entry again.")
    if reason == Event.Reason.MAX_ENTRIES:
        return _("Raise the namespace's max_entries, then run the role that wrote the entry again.")
    return _("Run the role that wrote the entry again.")
