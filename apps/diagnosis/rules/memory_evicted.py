"""What a run needed had been in memory, and was gone."""

from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import MAX_EVIDENCE_LINKS, in_run, retry
from apps.diagnosis.wording import listing, the, when
from apps.memory.models import Event


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses if miss.run == node.run and miss.eviction]
        if not misses or (eviction := misses[0].eviction) is None:
            continue
        keys, by_hand = list(dict.fromkeys(miss.key for miss in misses)), eviction.reason == Event.Reason.DELETED
        writer_id = eviction.version.run_id if eviction.version else None
        gone = "deleted" if by_hand else "evicted"
        moment = when(eviction.at, lineage.fleet)
        yield in_run(
            Code.MEMORY_EVICTED,
            node.run,
            span_id=misses[0].span_id,
            at=misses[0].at,
            subjects=keys,
            clause=f"{the(node.role)} needed {listing(keys)}, which had been {gone} from memory",
            aside=f"by {eviction.detail} {moment}" if by_hand else f"{moment}, because {eviction.detail}",
            fix=_FIXES[eviction.reason],
            evidence=[
                span_link(node.run, misses[0].span_id, "The look that found nothing"),
                *(Link(f"History of {key}", Page.MEMORY_ENTRY, (key,)) for key in keys[:MAX_EVIDENCE_LINKS]),
            ],
            remedies=[
                *([] if by_hand else [Link("Change what memory keeps", Page.EDIT_FLEET)]),
                *(retry(lineage, lineage.records.run(writer_id)) if writer_id else []),
            ],
            stage=Stage.CALL,
        )


_FIXES: dict[str, str] = {
    Event.Reason.TTL: "Give the namespace a longer ttl, then run the role that wrote the entry again.",
    Event.Reason.MAX_ENTRIES: "Raise the namespace's max_entries, then run the role that wrote the entry again.",
    Event.Reason.DELETED: "Run the role that wrote the entry again.",
}
