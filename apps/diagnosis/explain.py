"""The answer to "why?", for an outcome, a role, a run or a question. It reads rows and asks no model."""

from dataclasses import dataclass, field, replace
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.core.errors import Forbidden, Invalid
from apps.diagnosis import branches, changes, incidental, outcomes, questions, reruns, steps, topics
from apps.diagnosis.assessment import Assessment, State, Verdict
from apps.diagnosis.causes import Cause, Link, retry_links, start_link
from apps.diagnosis.changes import Change
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.held_answers import HeldAnswer
from apps.diagnosis.models import Dismissal
from apps.diagnosis.questions import Choice
from apps.diagnosis.steps import Step
from apps.diagnosis.tallies import Tallies, failed_evals
from apps.diagnosis.topology import starters
from apps.diagnosis.wording import sentence, when
from apps.fleets.models import Fleet
from apps.privacy import confidential
from apps.provenance.figures import find
from apps.provenance.inquiries import Inquiry
from apps.runs.creation import active_role
from apps.runs.models import Run
from apps.runs.states import Mode, Status
from apps.traces.models import Trace

EXPIRED = gettext_noop(
    "The payloads of this chain have expired, so its messages and tool results can no longer be opened."
)
WITHHELD = gettext_noop("This chain is confidential, so the particulars are left out.")


@dataclass(frozen=True)
class Rerun:
    run: Run
    sentence: str
    fixed: bool
    under_way: bool


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    summary: str
    causes: list[Cause] = field(default_factory=list)
    incidental: list[Cause] = field(default_factory=list)
    dismissed: list[tuple[Cause, Dismissal]] = field(default_factory=list)
    tallies: Tallies | None = None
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
    saved_baselines: bool = False
    held_answer: HeldAnswer | None = None
    rerun: Rerun | None = None  # what came of trying again
    choices: list[Choice] = field(default_factory=list)  # for a question that named nothing, or too much
    inquiry: Inquiry | None = None  # for a question about words or a figure


def explain_outcome(fleet: Fleet, name: str, *, chain: UUID | None = None) -> Diagnosis:
    """Its newest chain, or the one that began with this run."""
    expectation = Expectation.of_outcome(fleet, name)
    return explain(outcomes.of_chain(fleet, expectation, chain) if chain else outcomes.newest(fleet, expectation))


def explain_run(run: Run) -> Diagnosis:
    return explain(outcomes.of_run(run))


def explain_role(fleet: Fleet, name: str) -> Diagnosis:
    """Whichever of its runs has been blocked longest, or else its newest chain."""
    role = active_role(fleet, name)
    blocked = (
        role.runs.filter(status__in=(Status.QUEUED, Status.WAITING), mode=Mode.REAL).order_by("created_at").first()
    )
    if blocked and (diagnosis := explain_run(blocked)).causes:
        return diagnosis
    outcome = next((outcome for outcome, spec in fleet.spec.outcomes.items() if spec.role == name), None)
    return explain(outcomes.newest(fleet, Expectation.of_outcome(fleet, outcome) if outcome else Expectation(name)))


def answer(fleet: Fleet, question: str) -> Diagnosis:
    """Without a question, the outcome that is worst off."""
    if len(question) > questions.MAX_QUESTION_CHARACTERS:
        raise Invalid(_("A question has at most {limit:,} characters.").format(limit=questions.MAX_QUESTION_CHARACTERS))
    if not fleet.spec.roles:
        nothing = _("This fleet has no roles yet, so there is nothing to explain.")
        return Diagnosis(Verdict.UNKNOWN, nothing, headline=nothing)
    if not question.strip() and fleet.spec.outcomes:
        return explain(min(outcomes.current(fleet), key=lambda assessment: list(State).index(assessment.state)))
    asked = topics.topics(fleet.spec, question)
    match matches := questions.match(fleet.spec, topics.without_quotations(fleet.spec, question)):
        case [Choice("outcome", name)]:
            return _with_inquiry(explain_outcome(fleet, name), asked)
        case [Choice("role", name)]:
            return _with_inquiry(explain_role(fleet, name), asked)
    if matches or not asked:
        return _which(fleet, matches)

    # The words themselves tell which answer is meant.
    newest = [explain_outcome(fleet, name) for name in fleet.spec.outcomes] or _newest_run(fleet)
    answers = [_with_inquiry(diagnosis, asked) for diagnosis in newest]
    if known := [each for each in answers if each.inquiry and each.inquiry.is_known]:
        return known[0]
    if len(answers) == 1 and asked[0].is_certain:
        return answers[0]
    which = _which(fleet, [])
    if inquiry := next((each.inquiry for each in answers if each.inquiry), None):
        return replace(which, summary=f"{inquiry.headline} {which.summary}", inquiry=inquiry)
    return which


def _with_inquiry(diagnosis: Diagnosis, asked: list[topics.Topic]) -> Diagnosis:
    """Where there is no answer at all, the reason for that is also why the words are not in it."""
    if not asked or not diagnosis.run or not _has_an_answer(diagnosis):
        return diagnosis
    try:
        topic, inquiry = topics.look_into(diagnosis.run, asked)
    except Forbidden:
        if not any(topic.is_certain for topic in asked):
            return diagnosis
        raise
    if not inquiry.is_known and not topic.is_certain and (diagnosis.causes or find(topic.text)):
        return diagnosis
    if topic.is_certain or inquiry.is_known:
        sentences = [inquiry.summary] if diagnosis.verdict == Verdict.HEALTHY else [inquiry.summary, diagnosis.summary]
    else:
        sentences = [diagnosis.summary, inquiry.summary]
    return replace(diagnosis, summary=" ".join(sentences), inquiry=inquiry)


def _has_an_answer(diagnosis: Diagnosis) -> bool:
    return bool(diagnosis.run and diagnosis.run.status == Status.SUCCEEDED)


def _newest_run(fleet: Fleet) -> list[Diagnosis]:
    runs = fleet.runs.filter(status=Status.SUCCEEDED, mode=Mode.REAL, parent=None).order_by("-created_at")
    return [explain_run(run) for run in runs[:1]]


def _which(fleet: Fleet, matches: list[Choice]) -> Diagnosis:
    choices = matches or questions.choices(fleet.spec)
    headline = _("The question fits more than one name.") if matches else _("Which outcome or role do you mean?")
    kinds = {"outcome": _("the outcome {name}"), "role": _("the role {name}")}
    named = ", ".join(kinds[choice.kind].format(name=choice.name) for choice in choices)
    summary = _("{headline} Name one of: {choices}.").format(headline=headline, choices=named)
    return Diagnosis(Verdict.UNKNOWN, summary, headline=headline, choices=choices)


def explain(assessment: Assessment) -> Diagnosis:
    if assessment.is_withheld:
        return _withheld(assessment)
    lineage, summary, ruled_out = assessment.lineage, [assessment.summary], steps.ruled_out(assessment)
    rerun = _rerun(assessment)
    unexplained = assessment.verdict == Verdict.UNKNOWN and not lineage.is_under_way and not rerun
    if unexplained and ruled_out:
        summary.append(_("Ruled out: {checks}.").format(checks="; ".join(ruled_out)))
    tallies = Tallies.of(lineage)
    if assessment.verdict in (Verdict.HEALTHY, Verdict.NOTHING_TO_REPORT):
        summary += [*tallies.sentences(), *failed_evals(lineage)]
    if assessment.verdict == Verdict.HEALTHY:
        summary += [step.text for node in lineage.nodes for step in steps.queue_waits(lineage, node)][-1:]
    if held_answer := assessment.held_answer:
        summary.append(held_answer.text)
    if rerun:
        summary.append(rerun.sentence)
    traces = {node.run.trace_id for node in lineage.nodes}
    if expired := Trace.objects.filter(fleet=lineage.fleet, trace_id__in=traces, payloads_expired=True).exists():
        summary.append(_(EXPIRED))
    good = None if assessment.state == State.GOOD else lineage.last_good
    return Diagnosis(
        assessment.verdict,
        " ".join(summary),
        assessment.causes,
        incidental=branches.merge(lineage, list(incidental.find(lineage))),
        dismissed=assessment.dismissed,
        tallies=tallies,
        headline=assessment.headline,
        state=assessment.state,
        outcome=assessment.name,
        run=assessment.run,
        start=assessment.start,
        under_way=lineage.is_under_way,
        steps=steps.build(assessment),
        last_good=good.result if good else None,
        changes=changes.since_last_good(lineage) if good else [],
        ruled_out=[sentence(note) for note in [*ruled_out, *steps.recovered(lineage)]],
        remedies=_remedies(assessment) if unexplained else [],
        evidence_expired=expired,
        saved_baselines=assessment.saved_baselines,
        held_answer=held_answer,
        rerun=rerun,
    )


def _withheld(assessment: Assessment) -> Diagnosis:
    """The same verdict and the same causes, without anything that is worded from the chain's content."""
    lineage, causes = assessment.lineage, assessment.causes
    with confidential.unrestricted():
        harmless = branches.merge(lineage, list(incidental.find(lineage)))
    held_answer, rerun = assessment.held_answer, _rerun(assessment)
    more = [held_answer.text if held_answer else "", rerun.sentence if rerun else "", _(WITHHELD)]
    return Diagnosis(
        assessment.verdict,
        " ".join([assessment.headline, *filter(None, more)]),
        causes,
        incidental=assessment.as_told(harmless),
        dismissed=assessment.dismissed,
        headline=assessment.headline,
        state=assessment.state,
        outcome=assessment.name,
        run=assessment.run,
        start=assessment.start,
        under_way=lineage.is_under_way,
        steps=[Step(cause.text, cause.at, cause.evidence, cause=cause) for cause in causes],
        saved_baselines=assessment.saved_baselines,
        held_answer=held_answer,
        rerun=rerun,
    )


def _rerun(assessment: Assessment) -> Rerun | None:
    later = reruns.latest(assessment)
    if (sound := reruns.first_sound(assessment, later)) and sound.start and sound.at:
        text = _("This had been fixed {when}, when no fault was found.")
        return Rerun(sound.run or sound.start, text.format(when=when(sound.at, sound.lineage.fleet)), True, False)
    if later is None or (run := later.run or later.start) is None:
        return None
    fixed, under_way = reruns.is_fixed(later), later.lineage.is_under_way
    text = _("It has been tried again since. {headline}")
    if fixed:
        text = _("This has been fixed since. {headline}")
    elif under_way:
        text = _("It is being tried again. {headline}")
    return Rerun(run, text.format(headline=later.headline), fixed, under_way)


def _remedies(assessment: Assessment) -> list[Link]:
    if run := assessment.run or assessment.start:
        return retry_links(assessment.lineage.records.root_of(run.id))
    fleet, expectation = assessment.lineage.fleet, assessment.lineage.expectation
    return [start_link(role) for role in starters(fleet.spec, expectation.starting_roles(fleet))]
