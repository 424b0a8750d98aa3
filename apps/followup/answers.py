"""What goes out when a run ends: the reply to whoever waits, and the role's `deliver`."""

from functools import partial

from django.urls import reverse

from apps.diagnosis.expectations import Expectation
from apps.fleets.spec import Destination
from apps.followup import holding
from apps.outbox import guard
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.runs import placeholders
from apps.runs.models import Run
from apps.runs.states import Status, Trigger

# Whoever asked in a channel may have no access to the fleet, so the cause stays behind the link.
_NO_ANSWER: dict[str, str] = {
    Status.SUCCEEDED: "I finished, but came up with no answer.",
    Status.FAILED: "Something went wrong, and I could not answer.",
    Status.TIMED_OUT: "I ran out of time before I had an answer.",
    Status.OVER_BUDGET: "My budget is spent, so I could not finish.",
    Status.TURNED_AWAY: "I could not start in time.",
    Status.CANCELLED: "This was cancelled before I had an answer.",
}
_GUARDED = {
    "ask": "My answer may hold confidential data, so a person has to approve it. If they do, it will appear here.",
    "deny": "My answer may hold confidential data, so I cannot post it here.",
}
_UNATTENDED = (Trigger.CRON, Trigger.WEBHOOK)


def queue_reply(run: Run) -> None:
    """Exactly one, however the run ended. `slack.mentions` fills in `Run.reply_to`."""
    if not run.reply_to or run.is_trial:
        return
    text, link, is_an_answer = run.output, "", run.status == Status.SUCCEEDED
    if not text.strip() or run.status not in (Status.SUCCEEDED, Status.TURNED_AWAY):
        partial_answer = text.strip() if run.status == Status.OVER_BUDGET else ""
        text = f"{partial_answer}\n\n{_NO_ANSWER[run.status]}".strip()
        link, is_an_answer = reverse("dashboard:run_why", args=[run.id]), bool(partial_answer)
    ruling = guard.on_reply(run) if is_an_answer else None
    reply = partial(
        enqueue, run.fleet, Destination(slack=run.reply_to["slack"]), thread=run.reply_to["thread"], run=run
    )
    subject = f"Reply from {run.role}"
    status = Message.Status.CHECKING if ruling else Message.Status.PENDING
    message = reply(
        subject=subject, text=text, link=link, purpose=Message.Purpose.REPLY, key=f"reply:{run.id}", status=status
    )
    if ruling and message.status == Message.Status.CHECKING:
        holding.stop(run, [message], ruling)
        notice, page = _GUARDED[run.fleet.spec.guard], reverse("dashboard:run", args=[run.id])
        reply(subject=subject, text=notice, link=page, purpose=Message.Purpose.NOTICE, key=f"guarded:{run.id}")


def queue_deliveries(run: Run) -> None:
    """An answer that is empty, or rests on something that failed, goes out only together with the reason."""
    destinations = run.role_version.spec.deliver
    if not destinations or run.status != Status.SUCCEEDED or run.parent_id or run.is_trial:
        return
    of_its_role = [expectation for expectation in Expectation.of_fleet(run.fleet) if expectation.role == run.role.name]
    outcomes = [expectation.outcome for expectation in of_its_role if expectation.applies_to(run)]
    is_aside = bool(of_its_role) and not outcomes
    if run.first_trigger == Trigger.CHAT or (is_aside and run.first_trigger not in _UNATTENDED):
        return  # it is for whoever asked
    check = holding.check(run)
    subject = f"{run.fleet}: {next(iter(outcomes), run.role)}"
    waiting = [
        to for to in destinations if to.approval or holding.applies_to(run) or guard.on_delivery(run, to.address)
    ]
    for destination in destinations:
        enqueue(
            run.fleet,
            destination,
            subject=placeholders.expand(destination.subject, run) if destination.subject else subject,
            text=run.output,
            warning=check.warning,
            link=check.link,
            purpose=Message.Purpose.DELIVERY,
            key=f"delivery:{run.id}:{destination.model_dump_json(exclude_defaults=True)}",
            run=run,
            status=Message.Status.CHECKING if destination in waiting else Message.Status.PENDING,
        )
    if waiting:
        holding.proceed(run, check)
