"""The answer to "why?", for an outcome, a role, a run or a question. It reads rows and asks no model."""

from dataclasses import dataclass, field
from uuid import UUID

from apps.core.errors import Invalid
from apps.diagnosis import changes, outcomes, questions, story
from apps.diagnosis.causes import Cause, Link
from apps.diagnosis.changes import Change
from apps.diagnosis.goals import Goal
from apps.diagnosis.occurrences import Occurrence, State, Verdict
from apps.diagnosis.questions import Choice
from apps.diagnosis.routes import leading_to, starters
from apps.diagnosis.rules.shared import retry, start
from apps.diagnosis.story import Step
from apps.diagnosis.wording import sentence
from apps.fleets.models import Fleet
from apps.runs.creation import active_role
from apps.runs.models import Run
from apps.runs.vocabulary import Status
from apps.traces.models import Trace

EXPIRED = "The payloads of this chain have expired, so its messages and tool results can no longer be opened."


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    summary: str
    causes: list[Cause] = field(default_factory=list)
    headline: str = ""
    state: State | None = None
    outcome: str = ""
    run: Run | None = None
    start: Run | None = None
    under_way: bool = False
    steps: list[Step] = field(default_factory=list)
    last_good: Run | None = None
    changes: list[Change] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    remedies: list[Link] = field(default_factory=list)  # what can be done where no cause offers a fix
    evidence_expired: bool = False
    choices: list[Choice] = field(default_factory=list)  # for a question that named nothing, or too much


def explain_outcome(fleet: Fleet, name: str, *, chain: UUID | None = None) -> Diagnosis:
    """Its newest occurrence, or the one whose chain began with this run."""
    goal = Goal.of_outcome(fleet, name)
    return explain(outcomes.of_chain(fleet, goal, chain) if chain else outcomes.newest(fleet, goal))


def explain_run(run: Run) -> Diagnosis:
    return explain(outcomes.of_run(run))


def explain_role(fleet: Fleet, name: str) -> Diagnosis:
    """Whichever of its runs has been held up longest, or else its newest chain."""
    role = active_role(fleet, name)
    held_up = role.runs.filter(status__in=(Status.QUEUED, Status.WAITING), trial=False).order_by("created_at").first()
    if held_up and (diagnosis := explain_run(held_up)).causes:
        return diagnosis
    outcome = next((outcome for outcome, spec in fleet.spec.outcomes.items() if spec.role == name), None)
    return explain(outcomes.newest(fleet, Goal.of_outcome(fleet, outcome) if outcome else Goal(name)))


def answer(fleet: Fleet, question: str) -> Diagnosis:
    """Without a question, the outcome that is worst off."""
    if len(question) > questions.MAX_QUESTION_CHARACTERS:
        raise Invalid(f"A question has at most {questions.MAX_QUESTION_CHARACTERS:,} characters.")
    if not question.strip() and fleet.spec.outcomes:
        found = [outcomes.newest(fleet, Goal.of_outcome(fleet, name)) for name in fleet.spec.outcomes]
        return explain(min(found, key=lambda occurrence: list(State).index(occurrence.state)))
    match questions.match(fleet.spec, question):
        case [Choice("outcome", name)]:
            return explain_outcome(fleet, name)
        case [Choice("role", name)]:
            return explain_role(fleet, name)
        case matches:
            choices = matches or questions.choices(fleet.spec)
    headline = "The question fits more than one name." if matches else "Which outcome or role do you mean?"
    named = ", ".join(f"the {choice.kind} {choice.name}" for choice in choices)
    return Diagnosis(Verdict.UNKNOWN, f"{headline} Name one of: {named}.", headline=headline, choices=choices)


def explain(occurrence: Occurrence) -> Diagnosis:
    lineage, summary, ruled_out = occurrence.lineage, [occurrence.summary], story.ruled_out(occurrence)
    unexplained = occurrence.verdict == Verdict.UNKNOWN and not lineage.is_under_way
    if unexplained and ruled_out:
        summary.append(f"Ruled out: {'; '.join(ruled_out)}.")
    if occurrence.verdict == Verdict.HEALTHY:
        summary += [step.text for member in lineage.members for step in story.waits(lineage, member)][-1:]
    traces = {member.run.trace_id for member in lineage.members}
    if expired := Trace.objects.filter(fleet=lineage.fleet, trace_id__in=traces, payloads_expired=True).exists():
        summary.append(EXPIRED)
    good = None if occurrence.state == State.GOOD else lineage.last_good
    return Diagnosis(
        occurrence.verdict,
        " ".join(summary),
        occurrence.causes,
        headline=occurrence.headline,
        state=occurrence.state,
        outcome=occurrence.name,
        run=occurrence.run,
        start=occurrence.start,
        under_way=lineage.is_under_way,
        steps=story.tell(occurrence),
        last_good=good.result if good else None,
        changes=changes.since_last_good(lineage) if good else [],
        ruled_out=[sentence(note) for note in ruled_out + story.recovered(lineage)],
        remedies=_another_try(occurrence) if unexplained else [],
        evidence_expired=expired,
    )


def _another_try(occurrence: Occurrence) -> list[Link]:
    if run := occurrence.run or occurrence.start:
        return retry(occurrence.lineage, run)
    spec = occurrence.lineage.fleet.spec
    return [start(role) for role in starters(spec, leading_to(spec, occurrence.role))]
