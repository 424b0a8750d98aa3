"""Entries from an earlier chain, whose writer ran in this one and was to rewrite them."""

from apps.evidence import lists, terms
from apps.evidence.material import Material
from apps.evidence.records import Evidence, Kind, Sign
from apps.evidence.terms import Terms
from apps.evidence.work import Work
from apps.memory.models import Version
from apps.runs.states import Status

_HABIT = 2  # a key that so many of its writer's last runs each rewrote is no standing note


def check(work: Work, _material: Material, evidence: Evidence) -> None:
    run = work.run
    for version in work.read:
        if version.trace_id == run.trace_id or version.run is None:
            continue
        chain = run.fleet.runs.filter(trace_id=run.trace_id, status=Status.SUCCEEDED, ended_at__lte=run.ended_at)
        writer = chain.filter(role=version.run.role_id).order_by("ended_at").last()
        if writer and _was_to_rewrite(Work(writer), version):
            span_id = next(call.record.span_id for call in work.calls if call.record.subject == version.key)
            sign = Sign(kind=Kind.STALE_MEMORY, subjects=[version.key], span_id=span_id, other_run_id=writer.id)
            sign.detail = version.written_at.isoformat()
            evidence.signs.append(sign)


def _was_to_rewrite(writer: Work, version: Version) -> bool:
    key = version.key
    if key in writer.written:  # after the read, or it would have been seen
        return False
    payload = terms.text_of([handoff.payload for handoff in writer.handed_over])
    if terms.mentions(payload, key):  # beside fresh keys, it is a reference to earlier work
        return not any(terms.mentions(payload, fresh) for fresh in writer.written)
    if terms.mentions(writer.prompt, key):
        looked_at_it = any(call.record.subject == key and call.worked for call in writer.calls)
        return not looked_at_it or _had_other_news(writer, Terms(f"{payload}\n{terms.text_of(version.value)}"))
    last_runs = list(writer.earlier)[:_HABIT]
    return Version.objects.filter(key=key, run__in=last_runs).values("run").distinct().count() == _HABIT


def _had_other_news(writer: Work, passed_on: Terms) -> bool:
    """Whether it had changes or records of which neither the entry nor its payload names any."""
    tables = [terms.text_of(call.reply) for call in writer.replies if lists.is_a_table(call.reply)]
    news = Terms("\n".join([*tables, *(change.terms.text for change in Material(writer).changes)]))
    return bool(news.names) and news.names.isdisjoint(passed_on.phrases) and not writer.written
