"""What a role's run is expected to yield."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from apps.core.errors import NotFound
from apps.core.text import did_you_mean
from apps.diagnosis import topology
from apps.evals import variables
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.runs.models import HAS_A_FAULT, Run
from apps.runs.states import Gap, Mode, Status, Trigger
from apps.validation import expressions

MAX_EARLIER_RUNS = 50  # how far back the last good one is looked for


@dataclass(frozen=True)
class Expectation:
    role: str
    outcome: str = ""  # none for a role that yields no outcome
    expect: str | None = None
    due: str | None = None
    needs_handoff: bool = False  # hand-offs feed the role, so its answer to a question is not the outcome

    @classmethod
    def of_outcome(cls, fleet: Fleet, name: str) -> "Expectation":
        if (spec := fleet.spec.outcomes.get(name)) is None:
            message = _("{fleet} has no outcome {name!r}.").format(fleet=fleet, name=name)
            raise NotFound(message + did_you_mean(name, fleet.spec.outcomes))
        return cls(spec.role, name, spec.expect, spec.due, topology.is_fed_by_handoffs(fleet.spec, spec.role))

    @classmethod
    def of_fleet(cls, fleet: Fleet) -> list["Expectation"]:
        return [cls.of_outcome(fleet, name) for name in fleet.spec.outcomes]

    @classmethod
    def of_run(cls, run: Run) -> "Expectation":
        """Of its role's outcomes, the first that it falls short of."""
        own = [expectation for expectation in cls.of_fleet(run.fleet) if expectation.applies_to(run)]
        return min(own, key=lambda expectation: expectation.is_met_by(run), default=cls(run.role.name))

    def applies_to(self, run: Run) -> bool:
        """A trial stands in for a run that a hand-off started."""
        return run.role.name == self.role and (not self.needs_handoff or run.is_trial or run.was_handed_its_input)

    def without_questions(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        """Leaves out the runs of its role that it does not apply to."""
        if not self.needs_handoff:
            return runs
        received = Handoff.consumer_runs.through.objects.filter(run=OuterRef("pk"))
        return runs.filter(~Q(role__name=self.role) | Q(trigger=Trigger.HANDOFF) | ~Q(once_key="") | Exists(received))

    def starting_roles(self, fleet: Fleet) -> set[str]:
        """The roles in which one of its chains can begin."""
        roles = topology.on_the_way_to(fleet, self.role)
        return roles - {self.role} if self.needs_handoff else roles

    def is_met_by(self, run: Run) -> bool:
        return run.status == Status.SUCCEEDED and not self.problem_with(run)

    @confidential.unrestricted()
    def problem_with(self, run: Run) -> str:
        """What is wrong with the run's answer, if anything, as a relative clause."""
        if run.expired_output_length:  # it was not blank, and no outcome expected more of it
            return ""
        if Gap.NO_ANSWER in run.gaps:  # nothing is known against it, and Why says that it was not seen
            return ""
        if not self.expect:
            return "" if run.output.strip() else _("which is blank")
        try:
            holds = expressions.holds(self.expect, variables.of_answer(run, self.expect))
            return "" if holds else _("which is not what is expected ({expect})").format(expect=self.expect)
        except expressions.ExpressionError as error:
            return _("which could not be checked ({expect}: {error})").format(expect=self.expect, error=error)

    def last_good(self, fleet: Fleet, before: datetime, *, however_old: bool = False) -> Run | None:
        """The newest run that met it, in a chain with no unrecovered failed call and no other cause."""
        # Asked for one status, SQLite would walk every run that has it, and not the few of a role or a chain.
        succeeded = Run.objects.exclude(status__in=[status for status in Status if status != Status.SUCCEEDED])
        troubled = succeeded.filter(trace_id=OuterRef("trace_id"), replaced=False, fleet=fleet).filter(HAS_A_FAULT)
        runs = succeeded.filter(role=fleet.roles.filter(name=self.role)[:1], mode=Mode.REAL, created_at__lt=before)
        runs = self.without_questions(runs).exclude(Exists(troubled)).order_by("-created_at")
        if "input" not in (self.expect or ""):
            runs = runs.defer("input")
        for start in range(0, runs.count() if however_old else 1, MAX_EARLIER_RUNS):
            if good := next(filter(self.is_met_by, runs[start : start + MAX_EARLIER_RUNS]), None):
                return good
        return None
