"""Every state has a tone, an icon and a word, so that none is told by colour alone."""

from typing import NamedTuple

from apps.runs.models import Run
from apps.runs.vocabulary import Status


class Look(NamedTuple):
    tone: str  # good, warn, bad, busy or idle
    icon: str
    word: str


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
_WORDS = {"ok": "OK", "none": "No runs yet"}


def of_state(state: str) -> Look:
    tone, icon = _LOOKS.get(state, ("idle", "circle"))
    return Look(tone, icon, _WORDS.get(state) or state.replace("_", " ").capitalize())


def of_run(run: Run) -> Look:
    """A run that succeeded on broken input is never plain green."""
    if run.status == Status.SUCCEEDED and run.unrecovered:
        return Look("warn", "warning", f"Finished with {run.unrecovered} error{'s' if run.unrecovered > 1 else ''}")
    return of_state(run.status)
