"""What goes out when a run ends: the reply to whoever waits, and the role's `deliver`."""

import logging

from django.db import transaction
from django.urls import reverse

from apps.core.db import OUTAGE
from apps.diagnosis.assessment import State
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.explain import explain_run
from apps.fleets.spec import Destination
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.runs.models import Run
from apps.runs.states import Status, Trigger

logger = logging.getLogger(__name__)

# Whoever asked in a channel may have no access to the fleet, so the cause stays behind the link.
_NO_ANSWER: dict[str, str] = {
    Status.SUCCEEDED: "I finished, but came up with no answer.",
    Status.FAILED: "Something went wrong, and I could not answer.",
    Status.TIMED_OUT: "I ran out of time before I had an answer.",
    Status.OVER_BUDGET: "My budget is spent, so I could not finish.",
    Status.TURNED_AWAY: "I could not start in time.",
    Status.CANCELLED: "This was cancelled before I had an answer.",
}
_UNATTENDED = (Trigger.CRON, Trigger.WEBHOOK)


def queue_reply(run: Run) -> None:
    """Exactly one, however the run ended. `slack.mentions` fills in `Run.reply_to`."""
    if not run.reply_to or run.is_trial:
        return
    text, link = run.output, ""
    if not text.strip() or run.status not in (Status.SUCCEEDED, Status.TURNED_AWAY):
        partial_answer = text.strip() if run.status == Status.OVER_BUDGET else ""
        text = f"{partial_answer}\n\n{_NO_ANSWER[run.status]}".strip()
        link = reverse("dashboard:run_why", args=[run.id])
    enqueue(
        run.fleet,
        Destination(slack=run.reply_to["slack"]),
        thread=run.reply_to["thread"],
        subject=f"Reply from {run.role}",
        text=text,
        link=link,
        purpose=Message.Purpose.REPLY,
        key=f"reply:{run.id}",
        run=run,
    )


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
    warning, title = _warning(run), next(iter(outcomes), run.role)
    for destination in destinations:
        enqueue(
            run.fleet,
            destination,
            subject=f"{run.fleet}: {title}",
            text=run.output,
            warning=warning,
            link=reverse("dashboard:run_why" if warning else "dashboard:run", args=[run.id]),
            purpose=Message.Purpose.DELIVERY,
            key=f"delivery:{run.id}:{destination.model_dump_json()}",
            run=run,
        )


def _warning(run: Run) -> str:
    try:
        with transaction.atomic():
            diagnosis = explain_run(run)
    except OUTAGE:
        raise
    except Exception:  # the answer must still go out
        logger.exception("Run %s could not be diagnosed", run.id)
        return "fleetdash could not check whether anything went wrong on the way to this answer."
    return "" if diagnosis.state == State.GOOD else diagnosis.summary
