"""Two runs side by side."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from apps.agents.schemas.translation import original_input
from apps.core.money import money
from apps.core.text import as_text, clip
from apps.dashboard import formats, statuses
from apps.privacy.personal_data import redact
from apps.runs import transcript
from apps.runs.models import Run, Step, ToolCall
from apps.traces.messages import decoded

MAX_CALLS = 300
RECENT_RUNS = 30
SEARCHED_RUNS = 200  # of the role, in each direction, for a good one
MAX_COMPARED_CHARACTERS = 200_000
INPUT_CHARACTERS = 300

# How two calls can be alike, the closest first.
_LIKENESSES: tuple[Callable[[ToolCall], object], ...] = (
    lambda call: (call.request_digest, call.state, call.result_digest),
    lambda call: call.request_digest,
    lambda call: (call.name, call.subject) if call.subject else call,  # without a subject, it is like no other
)


@dataclass(frozen=True)
class Figure:
    label: str
    before: str
    after: str
    change: str


@dataclass(frozen=True)
class CallPair:
    before: ToolCall | None
    after: ToolCall | None
    inputs: list[str]  # the one that both had, or each one's

    @property
    def call(self) -> ToolCall | None:
        return self.after or self.before

    @property
    def change(self) -> tuple[str, str]:
        """A tone and some words. Both are empty where nothing changed."""
        if not self.before or not self.after:
            return ("info", _("New")) if self.after else ("warn", _("Not made"))
        if self.before.request_digest != self.after.request_digest:
            return "idle", _("Other input")
        failed = ToolCall.State.ERROR
        if (self.before.state == failed) != (self.after.state == failed):
            return ("bad", _("Fails now")) if self.after.state == failed else ("good", _("Works now"))
        return ("idle", _("Other result")) if self.before.result_digest != self.after.result_digest else ("", "")


def last_good_run(run: Run) -> Run | None:
    """The role's latest clean success before this run, or else its first one since."""
    others = run.role.runs.filter(replay=None).defer("input", "output")
    before = others.filter(created_at__lt=run.created_at).order_by("-created_at")
    for nearest in (before, others.filter(created_at__gt=run.created_at).order_by("created_at")):
        runs = [other for other in nearest[:SEARCHED_RUNS] if not other.is_trial]
        if good := next((other for other in runs if statuses.of_run(other).tone == "good"), None):
            return good
    return None


def candidates(run: Run, chosen: Run | None) -> list[Run]:
    others = run.role.runs.filter(replay=None).exclude(id=run.id)
    recent = list(others.defer("input", "output").order_by("-created_at")[:RECENT_RUNS])
    return recent if chosen is None or chosen in recent else [*recent, chosen]


@dataclass(frozen=True)
class Comparison:
    before: Run
    after: Run

    @property
    def sides(self) -> tuple[Run, Run]:
        return self.before, self.after

    def figures(self) -> list[Figure]:
        return [
            self._figure(_("Duration"), lambda run: run.duration and run.duration.total_seconds(), formats.duration),
            self._figure(_("Cost"), lambda run: run.cost, money),
            self._figure(_("Input tokens"), lambda run: run.input_tokens, formats.tokens),
            self._figure(_("Output tokens"), lambda run: run.output_tokens, formats.tokens),
            self._figure(_("Turns"), lambda run: run.steps.filter(kind=Step.Kind.REPLY).count(), formats.tokens),
            self._figure(_("Tool calls"), lambda run: run.calls.count(), formats.tokens),
        ]

    def _figure(self, label: str, measure: Callable[[Run], Any], show: Callable[[Any], str]) -> Figure:
        before, after = measure(self.before), measure(self.after)
        change = f"{after / before - 1:+,.0%}".replace("-", "−") if before and after is not None else ""
        return Figure(label, show(before), show(after), "" if change in ("+0%", "−0%") else change)

    def settings(self) -> list[tuple[str, str, str]]:
        """What differs between the two versions, the prompt aside."""
        before, after = (run.role_version.spec.model_dump(mode="json") for run in self.sides)
        changed = [name for name in after if name != "prompt" and before[name] != after[name]]
        return [(name, as_text(before[name]), as_text(after[name])) for name in changed]

    def prompts(self) -> list[str]:
        return [run.observed_prompt if run.is_observed else run.role_version.spec.prompt for run in self.sides]

    def inputs(self) -> list[str]:
        return [formats.payload(redact(decoded(run.input)))[:MAX_COMPARED_CHARACTERS] for run in self.sides]

    def outputs(self) -> list[str]:
        return [redact(run.output)[:MAX_COMPARED_CHARACTERS] for run in self.sides]

    @property
    def is_cut(self) -> bool:
        texts = (self.before.input, self.before.output, self.after.input, self.after.output)
        return max(map(len, texts)) > MAX_COMPARED_CHARACTERS or any(len(side) == MAX_CALLS for side in self._calls)

    @cached_property
    def _calls(self) -> list[list[ToolCall]]:
        return [list(run.calls.order_by("turn", "position")[:MAX_CALLS]) for run in self.sides]

    @cached_property
    def calls(self) -> list[CallPair]:
        """In this run's order, then those that it did not make."""
        before, after = self._calls
        partners = _partners(before, after)
        matched = set(partners.values())
        pairs: list[tuple[ToolCall | None, ToolCall | None]] = [(partners.get(call), call) for call in after]
        pairs += [(call, None) for call in before if call not in matched]
        inputs = _inputs(self.before, before) | _inputs(self.after, after)
        return [CallPair(*pair, list(dict.fromkeys(inputs[call] for call in pair if call in inputs))) for pair in pairs]


def _partners(before: list[ToolCall], after: list[ToolCall]) -> dict[ToolCall, ToolCall]:
    """For calls of `after`, the closest one of `before`, wherever it stands. None is used twice."""
    partners: dict[ToolCall, ToolCall] = {}
    for likeness in _LIKENESSES:
        taken = set(partners.values())
        free: defaultdict[object, deque[ToolCall]] = defaultdict(deque)
        for call in before:
            if call not in taken:
                free[likeness(call)].append(call)
        for call in after:
            if call not in partners and (alike := free[likeness(call)]):
                partners[call] = alike.popleft()
    return partners


def _inputs(run: Run, calls: list[ToolCall]) -> dict[ToolCall, str]:
    """The beginning of each, where it says more than the call's subject does."""
    by_place = {(call.turn, call.position): call for call in calls}
    inputs = {}
    for reply in run.steps.filter(kind=Step.Kind.REPLY, turn__in={call.turn for call in calls}):
        for position, use in enumerate(transcript.tool_uses(reply), 1):
            call, given = by_place.get((reply.turn, position)), original_input(use, run.setup)
            if call and given and not (isinstance(given, dict) and list(given.values()) == [call.subject]):
                inputs[call] = clip(as_text(redact(given)), INPUT_CHARACTERS)
    return inputs
