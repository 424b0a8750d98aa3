"""What goes out when a run ends: the reply to whoever waits, and the role's `deliver`."""

from apps.engine.models import Process
from apps.fleets.spec import Destination
from apps.outbox import claims, courier
from apps.outbox.models import Message
from apps.outbox.sending import enqueue
from apps.runs.models import Run
from apps.runs.vocabulary import Status

# Whoever asked in a channel may have no access to the fleet, so the cause stays behind the link.
_NO_ANSWER: dict[str, str] = {
    Status.SUCCEEDED: "I finished, but came up with no answer.",
    Status.FAILED: "Something went wrong, and I could not answer.",
    Status.TIMED_OUT: "I ran out of time before I had an answer.",
    Status.OVER_BUDGET: "My budget is spent, so I could not finish.",
    Status.TURNED_AWAY: "I could not start in time.",
    Status.CANCELLED: "This was cancelled before I had an answer.",
}


def reply(run: Run) -> None:
    """Exactly one, however the run ended. `Run.reply_to` is `{"slack": CHANNEL, "thread": TS}`."""
    if not run.reply_to or run.trial:
        return
    text, link = run.output, ""
    if not text.strip() or run.status not in (Status.SUCCEEDED, Status.TURNED_AWAY):
        partial_answer = text.strip() if run.status == Status.OVER_BUDGET else ""
        text, link = f"{partial_answer}\n\n{_NO_ANSWER[run.status]}".strip(), f"/runs/{run.id}/why/"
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


def deliver(run: Run) -> None:
    if run.status != Status.SUCCEEDED or run.parent_id or run.trial:
        return
    for destination in run.role_version.spec.deliver:
        enqueue(
            run.fleet,
            destination,
            subject=f"{run.fleet}: {run.role}",
            text=run.output,
            link=f"/runs/{run.id}/",
            purpose=Message.Purpose.DELIVERY,
            key=f"delivery:{run.id}:{destination.model_dump_json()}",
            run=run,
        )


def catch_up() -> None:
    # With no worker to answer, the broker would only fill up.
    if claims.due().exists() and Process.objects.alive(Process.Kind.WORKER).exists():
        courier.ring_for_due()
