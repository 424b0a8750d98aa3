"""A run looked for a key that had never been published."""

import difflib
from collections.abc import Iterator

from apps.diagnosis.causes import Cause, Code, Link, Page, Stage, edit_role, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.memory_misses import MemoryMiss
from apps.diagnosis.rules.shared import MAX_EVIDENCE_LINKS, in_run, retry
from apps.diagnosis.wording import listing, the
from apps.memory.models import Version

MAX_KEYS_COMPARED = 1000


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses if miss.run == node.run and not miss.eviction and not miss.in_payload]
        if not misses:
            continue
        first, keys = misses[0], [miss.key for miss in misses]
        writer = lineage.records.run(first.writer_id) if first.writer_id else None
        nearest = None if writer else _nearest_key(lineage, first.key)
        evidence = [
            span_link(miss.run, miss.span_id, f"The read of {miss.key}") for miss in misses[:MAX_EVIDENCE_LINKS]
        ]
        yield in_run(
            Code.MEMORY_NEVER_WRITTEN,
            node.run,
            span_id=first.span_id,
            at=first.at,
            subjects=keys,
            clause=f"{the(node.role)} found nothing in memory under {listing(keys)}",
            aside=_history(first, the(writer.role)) if writer else _advice(first.key, nearest),
            fix=f"Once {the(writer.role)} has succeeded, run {the(node.role)} again."
            if writer
            else "Make the prompts of the role that writes and the role that reads agree on the key, then run again.",
            evidence=evidence + ([Link(nearest, Page.MEMORY_ENTRY, (nearest,))] if nearest else []),
            remedies=[*retry(lineage, node.run), *([] if writer else [edit_role(node.role)])],
            stage=Stage.CALL,
        )


def _history(miss: MemoryMiss, writer: str) -> str:
    if miss.denial:
        return f"{writer} was not allowed to write it"
    if miss.unpublished and miss.unpublished.state == Version.State.ROLLED_BACK:
        return f"{writer} wrote it, but that was rolled back because its run did not succeed"
    if miss.unpublished:
        return f"{writer} had not finished, so its write was not published yet"
    return f"it was never written; the last run of {writer} did not get that far"


def _advice(key: str, nearest: str | None) -> str:
    if nearest == key:
        return "it was written only later"
    return "it was never written" + (f"; the nearest key that exists is {nearest}" if nearest else "")


def _nearest_key(lineage: Lineage, key: str) -> str | None:
    newest = lineage.fleet.memory_entries.order_by("-published_at").values_list("key", flat=True)[:MAX_KEYS_COMPARED]
    return next(iter(difflib.get_close_matches(key, list(newest), n=1, cutoff=0.3)), None)
