"""The two things that happen to an old chain."""

from collections.abc import Collection

from django.db.models.functions import Length

from apps.alerts.models import Incident
from apps.approvals.models import Approval
from apps.fleets.models import Fleet
from apps.handoffs.models import Handoff
from apps.outbox.models import Message
from apps.runs.locking import assert_locked
from apps.runs.models import Replay, Step
from apps.runs.states import Mode

_NO_SUMMARY = {"customer": None, "cause": "", "amount": None, "recommendation": ""}


def expire_payloads(fleet: Fleet, chains: Collection[str]) -> None:
    """Empties what was said, and leaves what happened, which is all that a diagnosis reads."""
    assert_locked(fleet.pk)
    runs = fleet.runs.filter(trace_id__in=chains, payloads_expired=False)
    Step.objects.filter(run__in=runs).update(content=[], value=None)
    Handoff.objects.filter(producer_run__in=runs).update(payload=None, payloads_expired=True)
    inputs = dict.fromkeys(["input", "correction", "corrected_input"])
    Approval.objects.filter(run__in=runs).update(**inputs, digest="", summary=_NO_SUMMARY, payloads_expired=True)
    Incident.objects.filter(run__in=runs, kind=Incident.Kind.APPROVAL).update(text="")  # it repeats the summary
    Replay.objects.filter(runs__in=runs).update(results={})
    Message.objects.filter(run__in=runs).update(text="", payloads_expired=True)

    # An outcome's answers are its archive, and `expect` is held against them whenever it is shown.
    outcomes = fleet.spec.outcomes.values()
    answers = runs.exclude(role__name__in=[outcome.role for outcome in outcomes], mode=Mode.REAL)
    answers.filter(output__regex=r"\S").update(expired_output_length=Length("output"), output="")
    judged_by_input = [outcome.role for outcome in outcomes if "input" in (outcome.expect or "")]
    runs.exclude(role__name__in=judged_by_input, mode=Mode.REAL).update(input="")
    runs.update(item="", payloads_expired=True)


def delete(fleet: Fleet, chains: Collection[str]) -> None:
    """The ledger of spend, and what they wrote to memory, stay without them."""
    assert_locked(fleet.pk)
    fleet.runs.filter(trace_id__in=chains).only("pk").delete()
