"""How a replay stands, and how each of its runs differs from the original."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models import Count, Q, Sum

from apps.budgets.models import Spend
from apps.diagnosis import outcomes, topology
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.records import Records
from apps.evals.models import Grade
from apps.fleets.merge import differences, same
from apps.fleets.spec import FleetSpec
from apps.handoffs.models import Handoff
from apps.provenance import tracing
from apps.runs.models import Replay, Run, Step, ToolCall

_HANDED_OVER = (Handoff.Status.DELIVERED, Handoff.Status.HELD, Handoff.Status.STAGED)


@dataclass
class Answer:
    """What one run yielded."""

    run: Run
    payloads: dict[str, Any] = field(default_factory=dict)  # by contract: the one that went through, or else the last
    grades: list[Grade] = field(default_factory=list)

    @property
    def unsourced(self) -> str:
        return self.figures(tracing.Status.UNSOURCED)

    @cached_property
    def traced(self) -> list[tracing.Traced]:
        return tracing.trace(self.run, self.run.output)

    def figures(self, status: tracing.Status) -> str:
        """Those of its answer that have this status, as a list in a sentence."""
        return ", ".join(dict.fromkeys(figure.text for figure in self.traced if figure.status == status))

    def equals(self, other: "Answer") -> bool:
        same_words = (self.run.status, self.run.output) == (other.run.status, other.run.output)
        return same_words and same(self.payloads, other.payloads)


@dataclass(frozen=True)
class Pair:
    """A run and its original. Either may be missing."""

    before: Answer | None
    after: Answer | None

    @property
    def role(self) -> str:
        answer = self.after or self.before
        assert answer
        return answer.run.role.name

    @property
    def changed_payloads(self) -> list[tuple[str, Any, Any]]:
        """Each with its contract. One that a side lacks is blank there."""
        before, after = (side.payloads if side else {} for side in (self.before, self.after))
        sides = [(contract, before.get(contract, ""), after.get(contract, "")) for contract in before | after]
        return [(contract, old, new) for contract, old, new in sides if not same(old, new)]

    @property
    def changed(self) -> bool:
        if self.after and not self.after.run.is_finished:
            return False
        return not (self.before and self.after and self.before.equals(self.after))


class Report:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        # First, so that nothing that is read afterwards can be older than the word that it is done.
        self.is_done = is_done(replay)

    @cached_property
    def answers(self) -> list[Answer]:
        return _answers(list(self.replay.runs.select_related("role", "role_version").order_by("created_at")))

    @cached_property
    def pairs(self) -> list[Pair]:
        """In the replay's order, and then the original's runs that did not come about again."""
        recorded = self.replay.recorded_runs.select_related("role", "role_version").order_by("created_at")
        before = {answer.run.id: answer for answer in _answers(list(recorded))}
        pairs = [Pair(before.get(it.run.original_id) if it.run.original_id else None, it) for it in self.answers]
        if not self.is_done:
            return pairs
        accounted_for = {it.run.original_id for it in self.answers}
        accounted_for |= {it.run.id for it in before.values() if it.run.replaced}
        return pairs + [Pair(answer, None) for run_id, answer in before.items() if run_id not in accounted_for]

    @cached_property
    def model_calls(self) -> dict[str, int]:
        steps = Step.objects.filter(run__replay=self.replay).exclude(request_digest="")
        return steps.aggregate(recorded=Count("copied_from"), live=Count("pk", filter=Q(copied_from=None)))

    @cached_property
    def first_live_call(self) -> Step | None:
        """Where it parts from the original."""
        live = Step.objects.filter(run__replay=self.replay, copied_from=None).exclude(request_digest="")
        return live.select_related("run__role").defer("content", "value").order_by("id").first()

    @property
    def unapproved(self) -> list[str]:
        """The contracts under which it handed over a new payload that a person would have had to approve."""
        asking = {handoff.handoff for handoff in self.replay.spec.handoffs if handoff.approval}
        changed = (
            name for pair in self.pairs if pair.changed for name, _old, new in pair.changed_payloads if new != ""
        )
        return sorted(asking.intersection(changed))

    @cached_property
    def edits_since(self) -> list[str]:
        """What else differs from the original, because the replay began from the fleet of its own day."""
        later = self.replay.later_definition
        lines = differences(self.replay.recorded_spec, FleetSpec.model_validate(later)) if later else []
        return [line.partition(":")[0] for line in lines]  # a value may be a secret

    @cached_property
    def live_tool_calls(self) -> list[ToolCall]:
        calls = ToolCall.objects.filter(run__replay=self.replay, live=True).select_related("run__role")
        return list(calls.defer("run__input", "run__output").order_by("started_at"))

    @cached_property
    def cost(self) -> Decimal | None:
        """With its judges. None if a price is unknown."""
        spent = Spend.objects.filter(run__replay=self.replay)
        found = spent.aggregate(total=Sum("cost"), unpriced=Count("pk", filter=Q(cost=None)))
        return None if found["unpriced"] else found["total"] or Decimal()

    @cached_property
    def outcomes(self) -> dict[str, Assessment]:
        return _outcomes(self.replay, self.replay.definition, self.answers[0].run) if self.answers else {}

    @cached_property
    def original_outcomes(self) -> dict[str, Assessment]:
        return _outcomes(self.replay, self.replay.recorded_definition, self.replay.original)


def is_done(replay: Replay) -> bool:
    """Runs first: the follow-up that ends one leaves its grades."""
    if replay.runs.filter(followed_up=False).exists():
        return False
    return not Grade.objects.filter(run__replay=replay, status=Grade.Status.PENDING).exists()


def _answers(runs: list[Run]) -> list[Answer]:
    answers = {run.id: Answer(run) for run in runs}
    for grade in Grade.objects.filter(run__in=answers).order_by("id"):
        answers[grade.run_id].grades.append(grade)
    handoffs = Handoff.objects.filter(producer_run__in=answers).select_related("contract").order_by("created_at")
    for handoff in sorted(handoffs, key=lambda handoff: handoff.status in _HANDED_OVER):
        answers[handoff.producer_run_id].payloads[handoff.contract.name] = handoff.payload
    return list(answers.values())


def _outcomes(replay: Replay, definition: dict[str, Any], first: Run) -> dict[str, Assessment]:
    """Those that the chain leads to, by the one diagnosis, which is shown the fleet with that definition."""
    fleet = replay.fleet.with_definition(definition)
    records = Records(fleet)
    start = records.run(first.id)
    return {
        expectation.outcome: outcomes.beginning_with(records, expectation, start)
        for expectation in Expectation.of_fleet(fleet)
        if _leads_to(expectation, fleet.spec, start)
    }


def _leads_to(expectation: Expectation, spec: FleetSpec, start: Run) -> bool:
    if start.role.name == expectation.role:
        return expectation.applies_to(start)
    return start.role.name in topology.leading_to(spec, expectation.role)
