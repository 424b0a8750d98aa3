"""An answer that must wait: first for the chain's required evals and then, unless all is well, for a person."""

import logging
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.alerts import monitoring
from apps.approvals import inbox
from apps.approvals.models import Approval
from apps.background.batches import each
from apps.confidential import readers
from apps.core import clock
from apps.core.db import OUTAGE
from apps.core.text import one_line
from apps.diagnosis import outcomes
from apps.diagnosis.assessment import State
from apps.diagnosis.wording import listing
from apps.evals import grading
from apps.evals.models import Grade
from apps.fleets.extensions import Ruling
from apps.fleets.spec import GUARD
from apps.outbox import guard, queueing
from apps.outbox.models import Message
from apps.privacy.secrets import mask
from apps.runs import spans
from apps.runs.labels import Label
from apps.runs.locking import assert_locked, locked_run, run_of
from apps.runs.models import Run
from apps.web import links

logger = logging.getLogger(__name__)

MAX_WAIT_MINUTES = 15  # a little longer than an overloaded judge is tried
LOOK_AGAIN_AFTER = timedelta(seconds=2)
BATCH = 20


@dataclass(frozen=True)
class Check:
    """What the diagnosis says of an answer."""

    run: Run
    warning: str  # none if its state is good
    awaits_evals: bool = False

    @property
    def link(self) -> str:
        return links.absolute(reverse("dashboard:run_why" if self.warning else "dashboard:run", args=[self.run.id]))


def applies_to(run: Run) -> bool:
    return any(outcome.hold and outcome.role == run.role.name for outcome in run.fleet.spec.outcomes.values())


def check(run: Run) -> Check:
    try:
        with transaction.atomic():
            assessment = outcomes.of_run(run)
            # Before the state is read, or a judge that ends in between would count as done and as not failed.
            awaits_evals = grading.are_awaited(node.run for node in assessment.lineage.nodes)
            # It goes where the answer goes. Only a confidential answer is kept from other eyes.
            with nullcontext() if Label.CONFIDENTIAL in run.labels else readers.for_outsiders(run.fleet):
                warning = "" if assessment.state == State.GOOD else one_line(mask(assessment.summary))
            return Check(run, warning, awaits_evals)
    except OUTAGE:
        raise
    except Exception:  # the answer must still go out, or reach a person
        logger.exception("Run %s could not be diagnosed", run.id)
        return Check(run, _("fleetdash could not check whether anything went wrong on the way to this answer."))


def proceed(run: Run, found: Check) -> None:
    """Sends the run's answers that wait for evals, asks a person about them, or leaves them waiting."""
    assert_locked(run.fleet_id)
    messages = _waiting().filter(run=run)
    if run.fleet.archived_at:
        queueing.withhold(messages, _("The fleet was archived."))
        return
    if found.awaits_evals and _may_wait(run):
        messages.update(due_at=clock.now() + LOOK_AGAIN_AFTER)
        return
    if found.awaits_evals:
        late = _("The required evals were not graded within {minutes} minutes.").format(minutes=MAX_WAIT_MINUTES)
        found = Check(run, f"{late} {found.warning}".strip())
    messages.update(warning=found.warning, link=found.link)
    rulings = {message: guard.on_delivery(run, message.address) for message in messages.defer("text")}
    if ruling := next(filter(None, rulings.values()), None):
        stop(run, [message for message in rulings if rulings[message]], ruling, found.warning)
    for group in _needing_a_person(run, messages, is_bad=bool(found.warning)):
        _ask(run, group, found.warning)
    queueing.release(messages)


def stop(run: Run, messages: list[Message], ruling: Ruling, warning: str = "") -> None:
    """Does as the guard has ruled. Only the fleet's owners decide its question, and that settles any other."""
    spans.record_ruling(run, GUARD, "delivery", ruling, below_span=run.span_id)
    if ruling.decision == "ask":
        _ask(run, messages, warning, objection=ruling.reason)
    else:
        why = _("The guard refused it. {reason}").format(reason=ruling.reason)
        for message in messages:
            queueing.refuse(message, why)


def look_again(run: Run) -> None:
    """At the answers of the run's chain."""
    for run_id in set(_waiting().filter(_in_chain_of(run)).values_list("run", flat=True)):
        _look_at(run_of(run.fleet, run_id))
    asked = Approval.objects.filter(kind=Approval.Kind.DELIVERY, status=Approval.Status.PENDING)
    for approval in asked.filter(_in_chain_of(run)):
        _update(approval, run_of(run.fleet, approval.run_id))


def catch_up() -> None:
    """For the evals of runs that were followed up late or lie in another chain, and for those that never end."""
    due = _waiting().filter(due_at__lte=clock.now()).order_by("due_at").values_list("run", flat=True)
    if run_ids := list(due[:BATCH]):
        each(Run.objects.filter(pk__in=run_ids).only("fleet"), _lock_and_look_at)


def _lock_and_look_at(run: Run) -> None:
    with locked_run(run) as run:
        _look_at(run)
        if not _waiting().filter(run=run).exists():
            monitoring.review_soon(run.fleet)  # an alert may have waited to see whether a person is asked


def _look_at(run: Run) -> None:
    if _may_wait(run) and _has_judges_at_work(run):
        proceed(run, Check(run, "", awaits_evals=True))
    else:
        proceed(run, check(run))


def _update(approval: Approval, run: Run) -> None:
    """The person still decides, but on what is known now, and that is also what the recipients are told."""
    if _has_judges_at_work(run) or (found := check(run)).awaits_evals:
        return
    if approval.answers.filter(purpose=Message.Purpose.DELIVERY).update(warning=found.warning, link=found.link) == 0:
        return  # a reply in Slack carries no warning
    objection = guard.reason(run) if GUARD in approval.hooks else ""
    approval.summary = asdict(_summary(run, approval.input["to"], found.warning, objection))
    approval.save(update_fields=["summary"])


def _has_judges_at_work(run: Run) -> bool:
    """A diagnosis reads the whole chain, so it is not made again for each of a thousand branches' judges."""
    required = [each.name for role in run.fleet.spec.roles.values() for each in role.evals if each.required]
    return Grade.objects.filter(_in_chain_of(run), status=Grade.Status.PENDING, name__in=required).exists()


def _in_chain_of(run: Run) -> Q:
    return Q(run__trace_id=run.trace_id, run__fleet=run.fleet_id)


def _may_wait(run: Run) -> bool:
    assert run.ended_at
    return clock.now() < run.ended_at + timedelta(minutes=MAX_WAIT_MINUTES)


def _waiting() -> QuerySet[Message]:
    return Message.objects.filter(status=Message.Status.CHECKING)


def _needing_a_person(run: Run, messages: QuerySet[Message], *, is_bad: bool) -> list[list[Message]]:
    """Destinations that name the same approvers share one approval."""
    groups = defaultdict(list)
    for message in messages.defer("text").order_by("created_at"):
        destinations = [each for each in run.role_version.spec.deliver if each.address == message.address]
        if any(each.approval for each in destinations) or (is_bad and applies_to(run)):
            groups[frozenset(address for each in destinations for address in each.approvers)].append(message)
    return list(groups.values())


def _ask(run: Run, messages: list[Message], warning: str, *, objection: str = "") -> None:
    recipients = [message.recipient for message in messages]
    names = (name for name, outcome in run.fleet.spec.outcomes.items() if outcome.role == run.role.name)
    approval = inbox.ask(
        run,
        Approval.Kind.DELIVERY,
        _summary(run, recipients, warning, objection),
        tool=next(names, run.role.name),
        input={"to": recipients, "answer": run.output},
        below_span=run.span_id,
        hooks=[GUARD] if objection else [],
    )
    approval.messages.add(*messages)
    approval.answers.update(status=Message.Status.HELD)


def _summary(run: Run, recipients: list[str], warning: str, objection: str) -> inbox.Summary:
    if warning:
        advice = _("Read it. Approve to send it to {recipients}, with the cause above it as a warning.")
        cause = f"{objection} {warning}".strip()
        return inbox.Summary(cause=cause, recommendation=advice.format(recipients=listing(recipients)))
    faultless = _("No fault was found in this answer of the {role}, and it needs approval.").format(role=run.role)
    return inbox.Summary(
        cause=objection or faultless,
        recommendation=_("Read it. Approve to send it to {recipients}.").format(recipients=listing(recipients)),
    )
