"""Lists and joins in a diagnosis: which runs count, one statement for a fault in many, and where a join stands."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from django.utils.translation import gettext as _

from apps.diagnosis import progress
from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Action, Cause, Code, Link, Page
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.progress import Progress
from apps.diagnosis.records import Records
from apps.diagnosis.wording import listing, particulars, sentence
from apps.fleets import feeders
from apps.handoffs.models import Join
from apps.runs.models import Run
from apps.runs.states import FAILURES, Status

_ABOUT_THE_ROLE = (Code.SOURCES_SKIPPED, Code.ROLE_CHANGED)  # their rules pick one run to stand for all


def counted(records: Records, runs: list[Run]) -> list[Run]:
    """Of one chain's runs: not those that a retry has replaced, nor retries that came too late for their join."""
    kept = [run for run in runs if not run.replaced]
    for join in records.joins[runs[0].trace_id] if runs else []:
        if join.run_id:
            before, began = feeders.upstream(join.feeders, join.role.name), records.runs[join.run_id].created_at
            kept = [run for run in kept if run.role.name not in before or run.created_at <= began]
    return kept


def deciding_last(results: list[Run]) -> list[Run]:
    """An outcome that branches make is under way while any is, and is there if any succeeded."""
    if not any(run.branch for run in results):
        return results
    return sorted(results, key=lambda run: (not run.is_finished, run.status == Status.SUCCEEDED))


def merge(lineage: Lineage, causes: list[Cause]) -> list[Cause]:
    """A fault in many branches is one cause, in the place of the first, and it names their items."""
    groups: defaultdict[object, list[Cause]] = defaultdict(list)
    at_work = {node.run.trace_id for node in lineage.nodes if _is_at_work(node.run)}
    for position, cause in enumerate(causes):
        run = cause.run
        if run is None or not run.branch:
            groups[position].append(cause)
        elif not (cause.code == Code.QUEUE_BLOCKED and _waits_its_turn(lineage, run, at_work)):
            groups[cause.code, cause.role, cause.suspect, run.trace_id, run.is_finished].append(cause)
    return [_as_one(lineage, group) for group in groups.values()]


def are_alike(one: Run, other: Run) -> bool:
    """Whether they are branches whose faults are told as one."""
    return bool(one.branch and other.branch) and (one.trace_id, one.role_id) == (other.trace_id, other.role_id)


def progress_of(lineage: Lineage) -> list[Progress]:
    """For each role that works through a list, unless the question was about one branch."""
    trace_id = _trace_of(lineage)
    if lineage.is_of_one_branch or not trace_id:
        return []
    on_the_way = [node.run for node in lineage.nodes if node.run.trace_id == trace_id]
    by_role: defaultdict[str, dict[str, Run]] = defaultdict(dict)
    for run in [*counted(lineage.records, lineage.records.chain(trace_id)), *on_the_way]:
        if run.branch and not run.parent_id:
            by_role[run.role.name][_place(lineage.records, run)] = run
    roles = dict.fromkeys(run.role.name for run in on_the_way if run.role.name in by_role)
    missing = {str(run.root_id) for join in _joins(lineage) for run in lineage.records.missing_from(join)}
    return [Progress.of(lineage.fleet.spec, role, by_role[role].values(), missing) for role in roles]


def loss(lineage: Lineage, causes: list[Cause]) -> str:
    """For a headline, where the first cause cost a list some of its items."""
    root = causes[0] if causes else None
    if root is None or root.suspect or root.run is None or not root.run.branch:
        return ""
    role = lineage.records.root_of(root.run.id).role.name
    return next((it.clause for it in progress_of(lineage) if it.role == role and it.lost), "")


def under_way(lineage: Lineage) -> str:
    return particulars(it.clause for it in progress_of(lineage) if it.under_way)


def remarks(lineage: Lineage) -> list[str]:
    """What a summary adds. How far unfinished lists are, it says in its own place."""
    finished = [it for it in progress_of(lineage) if not it.under_way]
    told = [it for it in finished if it.lost] or finished[:1]
    return [*(sentence(it.clause) for it in told), *(text for _join, text in joins(lineage))]


def joins(lineage: Lineage) -> Iterator[tuple[Join, str]]:
    """Those that wait, are withheld or started without something, each with the sentences that say so."""
    for join in _joins(lineage):
        lost = lineage.records.missing_from(join)
        names = {"role": join.role.name, "missing": _names(lost)}
        if join.status == Join.Status.WAITING and lineage.is_under_way:
            yield join, _("The {role} starts once everything on the way to it has ended.").format(**names)
        elif join.status == Join.Status.WITHHELD:
            yield join, _("The {role} is withheld, since it lacks {missing}.").format(**names)
        elif lost:
            text = _("The {role} started without {missing}.")
            if any(run.replaced for run in lost):
                text = _("The {role} started without {missing}, and does not run again for a retry.")
            yield join, text.format(**names)


def _trace_of(lineage: Lineage) -> str:
    seeds = lineage.results or lineage.seeds
    return seeds[-1].trace_id if seeds else ""


def _joins(lineage: Lineage) -> list[Join]:
    """Those that lie on the way."""
    if lineage.is_of_one_branch:
        return []
    joins = lineage.records.joins[_trace_of(lineage)]
    return [join for join in joins if join.role.name in lineage.roles]


def _place(records: Records, run: Run) -> str:
    """Its item. Attempts at one share it."""
    while run.once_key.startswith("retry:") and run.retry_of_id in records.runs:
        run = records.runs[run.retry_of_id]
    return run.once_key or run.id.hex


def _names(runs: list[Run]) -> str:
    return listing(progress.name(run) if run.branch else _("the {role}").format(role=run.role) for run in runs)


def _is_at_work(run: Run) -> bool:
    return run.status in (Status.RUNNING, Status.WAITING)


def _waits_its_turn(lineage: Lineage, run: Run, at_work: set[str]) -> bool:
    """Branches queue behind each other by design. It is a fault only if other work keeps them all from starting."""
    if run.is_finished:
        return run.status == Status.CANCELLED
    taken = [*lineage.admission.running, *lineage.admission.admitted]
    return run.trace_id in at_work or any(slot.branch for slot in taken)


def _as_one(lineage: Lineage, group: list[Cause]) -> Cause:
    group = sorted(group, key=lambda cause: cause.run.branch if cause.run else "")
    first, runs = group[0], [cause.run for cause in group if cause.run]
    if first.run is None or not first.run.branch or first.code in _ABOUT_THE_ROLE:
        return first
    alike = [cause.run for cause in group if cause.run and cause.clause == first.clause]
    clause = _("for {items}, {cause}").format(items=progress.names(alike), cause=first.clause)
    detail = _shared(group, "detail")
    if others := [cause.run for cause in group if cause.run and cause.clause != first.clause]:
        detail = _("The same kind of fault hit {items}.").format(items=progress.names(others))
    asides = (f"{progress.name(it.run)}: {it.aside}" for it in group if it.run and it.aside)
    subjects = [subject for cause in group for subject in cause.subjects]
    subjects += [run.item for run in runs if run.item and not first.suspect]
    each_run = [Link(progress.name(run), Page.RUN, (run.id,)) for run in runs[:MAX_EVIDENCE_LINKS]]
    return replace(
        first,
        clause=clause,
        aside=_shared(group, "aside") or particulars(asides),
        effect=_shared(group, "effect"),
        detail=detail,
        subjects=list(dict.fromkeys(subjects)),
        evidence=[*each_run, *(link for link in first.evidence if link.to != Page.RUN)]
        if group[1:]
        else first.evidence,
        remedies=_remedies(lineage, group),
    )


def _shared(group: list[Cause], field: str) -> str:
    texts = {getattr(cause, field) for cause in group}
    return texts.pop() if len(texts) == 1 else ""


def _remedies(lineage: Lineage, group: list[Cause]) -> list[Link]:
    """One button retries all that failed in the chain, in place of one for each."""
    first = group[0]
    assert first.run
    records, root = lineage.records, lineage.records.root_of(first.run.id)
    others = [link for link in first.remedies if link.to != Action.RETRY]
    if root.payloads_expired:
        return others
    lacking = [join for join in _joins(lineage) if root.id in {run.root_id for run in records.missing_from(join)}]
    withheld = [join.role.name for join in lacking if join.status == Join.Status.WITHHELD]
    label = _("Start {role} without them")
    starts = [Link(label.format(role=role), Action.START_JOIN, (root.id, role), role) for role in withheld]
    failed = [run for run in records.chain(root.trace_id) if _can_be_retried(run)]
    if len(failed) > 1 and root in failed and not lineage.is_of_one_branch:
        label = _("Retry the {count:,} that failed")
        retry = Link(label.format(count=len(failed)), Action.RETRY_BRANCHES, (root.trace_id,), root.role.name)
        return [retry, *starts, *others]
    label = _("Retry {item}").format(item=progress.name(root)) if root.branch else ""
    own = [link._replace(label=label or link.label) for link in first.remedies if link.to == Action.RETRY]
    return [*([] if root.replaced else own), *starts, *others]


def _can_be_retried(run: Run) -> bool:
    is_open = not (run.replaced or run.delivered_again or run.parent_id)
    return is_open and run.status in FAILURES and bool(run.once_key or run.branch)
