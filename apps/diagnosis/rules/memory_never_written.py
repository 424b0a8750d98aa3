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
    run_link,
    span_link,
)
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.memory_misses import MemoryMiss
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing
from apps.evidence.terms import mentions
from apps.memory.keys import any_covers
from apps.memory.models import Version
from apps.runs import placeholders


def find(lineage: Lineage) -> Iterator[Cause]:
    blamed: set[str] = set()
    for node in lineage.nodes:
        misses = [miss for miss in lineage.misses[node.run.id] if not miss.eviction and not miss.in_payload]
        if meant := next(filter(None, (_meant_to_write(lineage, node, miss) for miss in misses)), None):
            unwritten = [miss for miss in misses if _meant_to_write(lineage, node, miss) is meant]
            misses = [miss for miss in misses if miss not in unwritten]
            if meant.role not in blamed:
                blamed.add(meant.role)
                yield _at_the_writer(lineage, meant, node, unwritten)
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
            if nearest := _nearest(lineage, first.key):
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


def _meant_to_write(lineage: Lineage, reader: Node, miss: MemoryMiss) -> Node | None:
    """A role upstream that ran, may write the key, and names it in its prompt. A sub-agent's task is its prompt too."""
    for node in [] if miss.writer_id else reversed(lineage.nodes):
        run, role = node.run, node.run.role_version.spec
        came_first = run.ended_at is not None and run.ended_at <= miss.at and node.role != reader.role
        if came_first and any_covers(role.memory.write, miss.key):
            instructions = f"{placeholders.expand(role.prompt, run)} {run.input if run.parent_id else ''}"
            if mentions(instructions, miss.key):
                return node
    return None


def _at_the_writer(lineage: Lineage, writer: Node, reader: Node, misses: list[MemoryMiss]) -> Cause:
    keys, read = [miss.key for miss in misses], misses[0]
    nearest = _nearest(lineage, read.key)
    return writer.cause(
        Code.MEMORY_NEVER_WRITTEN,
        shown_in=reader.run,
        subjects=keys,
        clause=_("the {role} did not write {keys} as it was told").format(role=writer.role, keys=listing(keys)),
        aside=_("the nearest key that exists is {key}").format(key=nearest) if nearest not in ("", read.key) else "",
        effect=_("the {role} found nothing there").format(role=reader.role),
        fix=_("Say in its prompt that it must write that key before it ends, then run it again."),
        evidence=[
            run_link(writer.run),
            span_link(reader.run, read.span_id, _("The read of {key}").format(key=read.key)),
        ],
        remedies=[*writer.retry_links, edit_role(writer.role)],
        stage=Stage.AFTER,
    )


def _nearest(lineage: Lineage, key: str) -> str:
    return next(iter(difflib.get_close_matches(key, lineage.newest_keys, n=1, cutoff=0.3)), "")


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
