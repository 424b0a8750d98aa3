"""Runs checks under one budget, and says how each went."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from time import monotonic, sleep

import yaml
from django.conf import settings
from django.db.models import Sum

from apps.accounts.audit import Actor
from apps.approvals.models import Approval
from apps.budgets.models import SharedBudget, Spend
from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import controls, triggers
from apps.evals.models import Grade
from apps.fleets import definitions
from apps.llm import hosts
from apps.runs.models import Run
from apps.runs.states import UNFINISHED, Status, Trigger
from apps.traces import reading
from apps.traces.models import Span
from apps.traces.records import Kind

ACTOR = Actor("make test-live")
TURNS = 10


class Failed(Exception):
    label = "FAILED"


class Unfinished(Failed):
    label = "DID NOT FINISH"


def expect(condition, complaint):
    if not condition:
        raise Failed(complaint)


@dataclass
class Session:
    model: str
    usd: Decimal
    max_tokens: int
    seconds: int
    wait: Callable[[], None] = lambda: sleep(0.25)

    def run_checks(self, checks):
        """Whether all of them passed."""
        SharedBudget.objects.create(usd=self.usd, per=SharedBudget.Period.MONTH)
        address = "the address in ANTHROPIC_BASE_URL" if os.environ.get("ANTHROPIC_BASE_URL") else hosts.provider_name()
        print(f"Calling {self.model} at {address}, with a budget of ${self.usd}.")
        passed = 0
        try:
            for name, check in checks.items():
                passed += self._run_check(name, check)
        except KeyboardInterrupt:
            _cancel_runs()
            print("Interrupted. The other checks did not run.")
        print(f"{passed} of {len(checks)} checks passed. In all: {_spent(Spend.objects.all())}.")
        return passed == len(checks)

    def example(self, name):
        return yaml.safe_load((settings.RESOURCES / "examples" / f"{name}.yaml").read_text())

    def apply(self, definition):
        """With the cheap model and tight limits for every role and judge, and with no schedule."""
        limits = {"model": self.model, "max_tokens": self.max_tokens, "max_turns": TURNS, "timeout": f"{self.seconds}s"}
        for role in definition["roles"].values():
            role.update(limits, triggers=[])
            role["evals"] = [
                spec | {"model": self.model} if "judge" in spec else spec for spec in role.get("evals", [])
            ]
        return definitions.apply_file(json.dumps(definition), actor=ACTOR).fleet

    def run(self, fleet, role, text=""):
        """Waits for the run and all that it starts, each of which must succeed."""
        run = triggers.start_run(fleet, role, Trigger.MANUAL, text, actor=ACTOR)
        while fleet.runs.filter(followed_up=False).exists() or _is_being_judged(fleet):
            if asking := Approval.objects.filter(run__fleet=fleet, status=Approval.Status.PENDING).first():
                raise Failed(f"{asking.run.role.name} asked for a person, which this task does not need.")
            if monotonic() > self._deadline:
                raise Unfinished(f"It was stopped after {self.seconds} s.")
            self.wait()
        for other in fleet.runs.exclude(status=Status.SUCCEEDED).order_by("ended_at"):
            raise Failed(f"{other.role.name} ended as {other.status}: {other.error}")
        return Run.objects.get(pk=run.pk)

    def _run_check(self, name, check):
        began_at, self._deadline, failure = clock.now(), monotonic() + self.seconds, None
        try:
            check(self)
        except Failed as error:
            failure = error
        except Exception as error:  # the other checks, and the cost, are still wanted
            failure = Failed(f"{type(error).__name__}: {error}")
        _cancel_runs()
        seconds, spent = (clock.now() - began_at).total_seconds(), _spent(Spend.objects.filter(at__gte=began_at))
        print(f"{failure.label if failure else 'passed'}: {name} ({seconds:.0f} s, {spent})")
        if failure:
            print(f"  {failure}", *_steps(since=began_at), sep="\n")
        return failure is None


def _cancel_runs():
    for run in Run.objects.filter(status__in=UNFINISHED, parent=None):
        with suppress(Conflict):  # it has just ended
            controls.cancel(run, actor=ACTOR)


def _is_being_judged(fleet):
    return Grade.objects.filter(run__fleet=fleet, status=Grade.Status.PENDING).exists()


def _spent(ledger):
    if ledger.filter(cost=None).exists():
        return f"{ledger.count()} billed calls, at an unknown price"
    return f"{ledger.count()} billed calls, ${ledger.aggregate(total=Sum('cost'))['total'] or 0:.4f} at list prices"


def _steps(*, since):
    """Each model call with its request id, which Anthropic's support asks for, and each tool call."""
    spans = Span.objects.filter(started_at__gte=since, kind__in=(Kind.MODEL, Kind.TOOL)).order_by("started_at")
    for detail in reading.details_of(spans):
        span = detail.span
        request = f" [{detail.attributes.get('anthropic.request.id', 'no request id')}]" * (span.kind == Kind.MODEL)
        yield f"    {span.role}: {span.name}{request}: {span.error or span.status}"
