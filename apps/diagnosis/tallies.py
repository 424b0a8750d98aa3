"""What went into a chain and what came out, as far as it was checked."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.diagnosis.wording import listing, site_names
from apps.evals.models import Grade
from apps.evidence.records import Evidence, Kind, Tally
from apps.handoffs.models import Handoff
from apps.runs.states import Fault

_SELECTIONS_SHOWN = 2


@dataclass(frozen=True)
class Tallies:
    sources: Tally  # read, of those listed
    changed: int | None  # none where no page is watched
    handed_over: int | None  # the items that reached the answer's role
    findings: Tally  # used, of those that can be recognised
    figures: Tally  # traced
    unread: list[str]  # sources
    left_out: list[str]  # findings, by any role
    selections: list[str]  # sentences on roles that handed over less than a tool listed
    complete: bool  # whether every run was checked

    @classmethod
    def of(cls, lineage: Lineage) -> "Tallies":
        chain = {run.trace_id for run in lineage.results}
        nodes = [node for node in lineage.nodes if node.run.is_finished and (not chain or node.run.trace_id in chain)]
        checked = {node.run.id: node.evidence for node in nodes if node.evidence}
        last = checked.get(lineage.result.id, Evidence()) if lineage.result else Evidence()
        # Runs of one role share its sources, and a caller's count holds its sub-agents' visits.
        by_role = {node.role: it.sources for node in nodes if (it := node.evidence) and it.sources.total}
        return cls(
            sources=sum(by_role.values(), Tally()),
            changed=sum(it.changed for it in checked.values()) if any(node.watches for node in nodes) else None,
            handed_over=_handed_over(lineage),
            findings=last.findings,
            figures=last.figures,
            unread=[name for node in nodes for name in _unread(node)],
            left_out=[name for node in nodes for name in _left_out(node)],
            selections=[it for node in nodes if not node.run.branch for it in _selection(node)][:_SELECTIONS_SHOWN],
            complete=len(checked) == len(nodes) and not any(it.incomplete for it in checked.values()),
        )

    def __bool__(self) -> bool:
        counts = (self.changed, self.handed_over)
        return any(it.total for it in (self.sources, self.findings, self.figures)) or counts != (None, None)

    def sentences(self) -> Iterator[str]:
        if parts := list(self._parts()):
            yield _("Checked: {parts}.").format(parts=", ".join(parts))
        yield from self.selections
        if not self.complete:
            yield _("Faults that raise no error could not be looked for in all of it.")

    def _parts(self) -> Iterator[str]:
        sources, findings, figures = self.sources, self.findings, self.figures
        templates = [
            (sources, ngettext("{count} of {total} source read", "{count} of {total} sources read", sources.total)),
            (findings, ngettext("{count} of {total} finding used", "{count} of {total} findings used", findings.total)),
            (figures, ngettext("{count} of {total} figure traced", "{count} of {total} figures traced", figures.total)),
        ]
        yield from (text.format(count=f"{it.count:,}", total=f"{it.total:,}") for it, text in templates if it.total)


def _selection(node: Node) -> Iterator[str]:
    """The records cannot show whether it was right to leave the others out, so it is said and not blamed."""
    evidence = node.evidence or Evidence()
    lists = [(tool, it.items) for tool, it in evidence.yields.items() if it.items]
    if len(lists) == 1 and evidence.handed_over is not None and not node.signs(Kind.EMPTY_RESULT):
        [(tool, listed)] = lists
        text = ngettext(
            "The {role} handed over {count:,} of the {total:,} item that {tool} listed; its choice was not checked.",
            "The {role} handed over {count:,} of the {total:,} items that {tool} listed; its choice was not checked.",
            listed,
        )
        if evidence.handed_over < listed:
            yield text.format(role=node.role, count=evidence.handed_over, total=listed, tool=tool)


def _unread(node: Node) -> list[str]:
    skipped = [url for sign in node.signs(Kind.SOURCES_SKIPPED) for url in sign.subjects]
    urls = [*skipped, *(call.subject for call in node.failed(Fault.SOURCE_UNREACHABLE))]
    names = site_names({*urls, *node.pages})
    return [names[url] for url in urls]


def _left_out(node: Node) -> list[str]:
    names = site_names(node.pages)
    return [names.get(subject, subject) for sign in node.signs(Kind.FINDINGS_DROPPED) for subject in sign.subjects]


def _handed_over(lineage: Lineage) -> int | None:
    passed = [handoff for handoff in lineage.handoffs if handoff.status == Handoff.Status.DELIVERED]
    inbound = [handoff for handoff in passed if lineage.expectation.role in handoff.contract_version.spec.consumer]
    counts = [handoff.item_count for handoff in inbound if handoff.item_count is not None]
    return sum(counts) if counts else None


def failed_evals(lineage: Lineage) -> Iterator[str]:
    """Those that are not required, and so are no cause."""
    roles = {node.run.id: node.role for node in lineage.nodes if node.run.role_version.spec.evals and not node.until}
    failed = Grade.objects.filter(run__in=roles, status=Grade.Status.FAILED).order_by("name")
    grades = list(failed.values_list("run", "name"))
    for role in dict.fromkeys(roles[run_id] for run_id, _name in grades):
        names = list(dict.fromkeys(f"“{name}”" for run_id, name in grades if roles[run_id] == role))
        text = ngettext("The {role} failed the eval {names}.", "The {role} failed the evals {names}.", len(names))
        yield text.format(role=role, names=listing(names))
