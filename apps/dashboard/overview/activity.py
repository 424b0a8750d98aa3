"""What happened last in a fleet: its runs, hand-offs and ingested traces, and what people did to it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop, ngettext

from apps.accounts.models import AuditEntry
from apps.core.money import money
from apps.core.text import clip
from apps.dashboard import formats, statuses
from apps.dashboard.explorer import labels
from apps.dashboard.statuses import Look
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.privacy.confidential import HIDDEN
from apps.runs.models import Run
from apps.runs.states import Reason, Status
from apps.traces import reading
from apps.traces.models import Trace

SHOWN = 10
_RUN_COLUMNS = ("fleet", "trace_id", "role__name", "trigger", "mode", "cost", "error", "item", *statuses.RUN_COLUMNS)

# The audit log also holds what only owners may see, such as tokens and invitations.
_ACTIONS = {
    "fleet.apply": (gettext_noop("Applied the fleet file"), "overview"),
    "fleet.edit": (gettext_noop("Edited the fleet"), "overview"),
    "fleet.pause": (gettext_noop("Paused the fleet"), "queue"),
    "fleet.resume": (gettext_noop("Resumed the fleet"), "queue"),
    "fleet.archive": (gettext_noop("Archived the fleet"), "overview"),
    "fleet.restore": (gettext_noop("Restored the fleet"), "overview"),
    "role.pause": (gettext_noop("Paused {subject}"), "queue"),
    "role.resume": (gettext_noop("Resumed {subject}"), "queue"),
    "run.cancel": (gettext_noop("Cancelled a run"), "runs"),
    "run.retry": (gettext_noop("Retried a run"), "runs"),
    "join.start": (gettext_noop("Started a join without its failed runs"), "runs"),
    "cause.dismiss": (gettext_noop("Dismissed a suspect"), "runs"),
    "cause.restore": (gettext_noop("Took back a dismissal"), "runs"),
    "approval.decide": (gettext_noop("Decided an approval"), "approvals"),
    "handoff.release": (gettext_noop("Released a hand-off"), "handoffs"),
    "handoff.deliver_again": (gettext_noop("Delivered a hand-off again"), "handoffs"),
    "memory.delete": (gettext_noop("Deleted {subject}"), "memory"),
}


@dataclass(frozen=True)
class Event:
    key: str
    at: datetime
    subject: str
    look: Look
    detail: str
    url: str


def recent(fleet: Fleet) -> list[Event]:
    own_runs, own_handoffs = fleet.runs.filter(replay=None), fleet.handoffs.filter(producer_run__replay=None)
    # An item's run stands for what it handed over, or a long list would push all else out.
    own_handoffs = own_handoffs.filter(Q(producer_run__item="") | ~Q(status=Handoff.Status.DELIVERED))
    runs = own_runs.select_related("role").only(*_RUN_COLUMNS).order_by("-created_at", "id")[:SHOWN]
    handoffs = own_handoffs.select_related("contract").defer("payload").order_by("-created_at", "id")
    actions = AuditEntry.objects.filter(fleet=fleet.slug, action__in=_ACTIONS).defer("before", "after").order_by("-at")
    shown = {run.trace_id for run in runs}
    traces = (trace for trace in reading.ingested_traces(fleet.pk)[:SHOWN] if trace.trace_id not in shown)
    events = [
        *(_of_run(run, statuses.of_run(run)) for run in runs),
        *(_of_handoff(fleet, handoff) for handoff in handoffs[:SHOWN]),
        *(_of_trace(fleet, trace) for trace in traces),
        *(_of_action(fleet, entry) for entry in actions.select_related("user")[:SHOWN]),
    ]
    return sorted(events, key=lambda event: event.at, reverse=True)[:SHOWN]


def _of_run(run: Run, look: Look) -> Event:
    facts = [_("Trial") if run.is_trial else run.get_trigger_display()]
    if run.is_finished and run.started_at:
        facts += [formats.duration(run.duration), money(run.cost)]
    elif run.status == Status.QUEUED and run.wait_reason:
        facts.append(Reason(run.wait_reason).label)
    detail, url = clip(run.error, 200) or " · ".join(facts), reverse("dashboard:run", args=[run.id])
    subject = f"{run.role.name}: {run.item}" if run.item else run.role.name
    return Event(f"run-{run.id}", run.created_at, subject, look, detail, url)


def _of_handoff(fleet: Fleet, handoff: Handoff) -> Event:
    look = statuses.of_handoff(handoff)
    detail = clip(handoff.problems, 200) or _("Hand-off {status}").format(status=handoff.get_status_display().lower())
    if handoff.left_out:
        detail = _("Its consumers were left out")
    url = reverse("dashboard:handoff", args=[fleet.slug, handoff.id])
    return Event(f"handoff-{handoff.id}", handoff.created_at, handoff.contract.name, look, detail, url)


def _of_trace(fleet: Fleet, trace: Trace) -> Event:
    look, count = labels.look_of_trace(trace), trace.span_count
    detail = ngettext("Ingested trace · {count:,} span", "Ingested trace · {count:,} spans", count).format(count=count)
    url = reverse("dashboard:trace", args=[fleet.slug, trace.trace_id])
    return Event(f"trace-{trace.pk}", trace.started_at, trace.name or trace.trace_id, look, detail, url)


def _of_action(fleet: Fleet, entry: AuditEntry) -> Event:
    subject, note = entry.subject, entry.note
    if not entry.action.startswith(("fleet.", "role.")) and confidential.is_barred(fleet.pk):
        subject, note = HIDDEN, ""  # a key, or a person's words about a run
    words, page = _ACTIONS[entry.action]
    url = reverse(f"dashboard:{page}", args=[entry.fleet])
    who = entry.user.email if entry.user else entry.actor  # cut short, a name could be anyone's
    look, what = Look("idle", "person", clip(who, 24)), clip(_(words).format(subject=subject), 80)
    return Event(f"action-{entry.pk}", entry.at, what, look, clip(note, 200), url)
