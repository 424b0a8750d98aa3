"""Every state has a tone, an icon and a word, so that none is told by colour alone."""

from typing import NamedTuple

from django.db.models import Q
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from apps.diagnosis.assessment import Assessment, State, Verdict
from apps.diagnosis.causes import Code
from apps.diagnosis.explain import Diagnosis
from apps.diagnosis.verdicts import OutcomeVerdict
from apps.handoffs.models import Handoff
from apps.runs.models import HAS_A_FAULT, Run
from apps.runs.states import UNFINISHED, Reason, Status


class Look(NamedTuple):
    tone: str  # good, warn, bad, busy or idle
    icon: str
    word: str | Promise


# What it takes to show a run's look and its times. A run has fifty columns, and lists are quicker with only these.
RUN_COLUMNS = (
    *("status", "unrecovered", "cause", "broken_input", "lease_expires_at", "wait_reason"),
    *("unsent", "follow_up_errors", "delivered_again"),
    *("created_at", "started_at", "ended_at"),
)
# The runs that count as failed or as having had errors.
TROUBLED = ~Q(status__in=(*UNFINISHED, Status.SUCCEEDED, Status.CANCELLED)) | HAS_A_FAULT | Q(unsent=True)
WORKER_LOST = Look("bad", "warning", _("Worker lost"))
FIXED = Look("good", "check-circle", _("Fixed"))
BROKEN_INPUT = Look("warn", "warning", _("Ran on broken input"))

_STATES = {
    ("good", "check-circle"): "succeeded good ok delivered approved sent passed published resolved active",
    ("warn", "warning"): "degraded warn warning stale",
    ("warn", "clock"): "waiting held",
    ("warn", "pause-circle"): "paused",
    ("bad", "x-circle"): "failed error rejected missing bad denied",
    ("bad", "warning"): "empty",
    ("bad", "clock"): "timed_out",
    ("bad", "ban"): "over_budget turned_away",
    ("busy", "spinner"): "running busy",
    ("idle", "clock"): "queued pending staged",
    ("idle", "ban"): "cancelled expired rolled_back evicted archived",
}
_LOOKS = {state: look for look, states in _STATES.items() for state in states.split()}


def of_state(state: str) -> Look:
    tone, icon = _LOOKS.get(state, ("idle", "circle"))
    words = {"ok": _("OK"), "none": _("No runs yet")}
    return Look(tone, icon, words.get(state) or state.replace("_", " ").capitalize())


def of_run(run: Run) -> Look:
    """A run that succeeded on broken input, or whose answer did not go out, is never plain green."""
    if run.status == Status.SUCCEEDED and run.is_undelivered:
        return Look("warn", "warning", _("Not delivered"))
    if run.status != Status.SUCCEEDED and run.delivered_again:
        return Look("warn" if run.unrecovered else "idle", "retry", _("Failed, then delivered"))
    if run.status == Status.SUCCEEDED and run.unrecovered:
        word = ngettext("Finished with {count:,} error", "Finished with {count:,} errors", run.unrecovered)
        return Look("warn", "warning", word.format(count=run.unrecovered))
    if run.status == Status.SUCCEEDED and run.cause:
        return Look("warn", "warning", Code(run.cause).label)
    if run.status == Status.SUCCEEDED and run.broken_input:
        return BROKEN_INPUT
    if run.has_lost_its_worker:
        return WORKER_LOST
    return of_waiting(run.wait_reason) if run.status == Status.WAITING else of_state(run.status)


def of_waiting(reason: str) -> Look:
    """A caller whose sub-agents are at work needs nobody's attention."""
    if reason == Reason.SUB_AGENT:
        return Look("busy", "clock", Reason.SUB_AGENT.label)
    return Look("warn", "clock", Reason.PERSON.label if reason == Reason.PERSON else _("Waiting"))


def of_handoff(handoff: Handoff) -> Look:
    if handoff.status == Handoff.Status.DELIVERED and handoff.left_out:
        return Look("idle", "ban", _("Condition not met"))
    if handoff.errors and handoff.status in (Handoff.Status.DELIVERED, Handoff.Status.STAGED):  # between observed roles
        return of_state("warning")._replace(word=_("Broke its contract"))
    if handoff.status != Handoff.Status.DELIVERED or handoff.item_count is None:
        return of_state(handoff.status)
    word = ngettext("{count:,} item", "{count:,} items", handoff.item_count).format(count=handoff.item_count)
    return of_state("delivered" if handoff.item_count else "warning")._replace(word=word)


def of_outcome(found: Assessment | Diagnosis | OutcomeVerdict) -> Look:
    state, verdict = found.state, found.verdict
    if found.saved_baselines:
        return Look("idle", "check-circle", _("Baselines saved"))
    if verdict == Verdict.NOTHING_TO_REPORT:
        return Look("idle", "check-circle", verdict.label)
    if state == State.PENDING and verdict == Verdict.EXPLAINED:
        return Look("warn", "clock", _("Held up"))
    if state == State.PENDING:
        return Look("busy", "spinner", state.label)
    return of_state(state)._replace(word=state.label) if state else Look("idle", "why", "")


def severity(look: Look) -> int:
    return ("idle", "good", "busy", "warn", "bad").index(look.tone)


def worst_first(outcomes: list[OutcomeVerdict]) -> list[tuple[OutcomeVerdict, Look]]:
    judged = [(outcome, of_outcome(outcome)) for outcome in outcomes]
    return sorted(judged, key=lambda pair: severity(pair[1]), reverse=True)
