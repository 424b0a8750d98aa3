"""A role's sources that neither it nor its sub-agents tried."""

from apps.agents.tools.base import listed_tools
from apps.agents.tools.pages import WatchPage
from apps.evidence import terms
from apps.evidence.material import Material
from apps.evidence.records import MAX_SUBJECTS, Evidence, Kind, Sign, Tally
from apps.evidence.terms import bare
from apps.evidence.work import PAGE_TOOLS, Work
from apps.runs.models import ToolCall
from apps.runs.states import Fault, Status, Trigger


def check(work: Work, material: Material, evidence: Evidence) -> None:
    evidence.changed = len(material.changes)
    sources = _asked_for(work)
    if not sources or work.is_chat:
        return
    visits = ToolCall.objects.filter(run__in=[work.run.id, *work.sub_agent_ids], name__in=PAGE_TOOLS)
    tried = {(bare(url), state == ToolCall.State.OK) for url, state in visits.values_list("subject", "state")}
    read = [url for url in sources if any(worked and _is_at(visit, url, sources) for visit, worked in tried)]
    evidence.sources = Tally(count=len(read), total=len(sources))
    skipped = [url for url in sources if url not in read and (bare(url), False) not in tried]
    had_its_turn = work.run.status == Status.SUCCEEDED or work.run.fault == Fault.HANDOFF_MISSING
    if skipped and had_its_turn and _reads_them_as_its_job(work):
        sign = Sign(kind=Kind.SOURCES_SKIPPED, subjects=skipped[:MAX_SUBJECTS], count=len(skipped), total=len(sources))
        evidence.signs.append(sign)


def _asked_for(work: Work) -> list[str]:
    """All of them, unless the input names some: "Check only bolt.example"."""
    sources, text = [source.url for source in work.role.sources], work.run.input
    by_address = [url for url in sources if terms.mentions(text, bare(url))]
    by_site = [url for url in sources if terms.mentions(text, bare(url).partition("/")[0])]
    return by_address or by_site or sources


def _reads_them_as_its_job(work: Work) -> bool:
    """As against a role that answers questions, and looks things up there when it needs to."""
    tools = set(listed_tools(work.run))
    if tools.isdisjoint(PAGE_TOOLS) and not work.role.delegates:
        return False
    if work.run.first_trigger == Trigger.CRON:
        return True
    if not (work.is_producer or work.outcomes or work.run.parent_id):
        return False
    earlier = [it for it in work.earlier.values() if it.sources.total]
    if WatchPage.kind in tools or any(it.sources.count == it.sources.total > 1 for it in earlier):
        return True
    return not earlier and work.run.first_trigger != Trigger.WEBHOOK


def _is_at(visit: str, source: str, sources: list[str]) -> bool:
    """A page below a source counts for it, unless that page is a source itself."""
    below = visit.startswith((f"{bare(source)}/", f"{bare(source)}?"))
    return visit == bare(source) or (below and visit not in map(bare, sources))
