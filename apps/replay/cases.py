"""Keeping chains as tests, replaying them, and whether they pass."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import F, OuterRef, Q, Subquery
from django.utils.translation import gettext as _
from pydantic import ValidationError

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.errors import Conflict, Invalid, Refused, TooMany
from apps.core.text import did_you_mean, one_line, storable
from apps.diagnosis.assessment import State
from apps.evals.models import Grade, Trial
from apps.fleets import permissions
from apps.fleets.checks.values import VARIABLES
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action, Principal
from apps.privacy import confidential
from apps.privacy.confidential import HIDDEN
from apps.provenance import tracing
from apps.replay import changes, originals, replays
from apps.replay.changes import Changes
from apps.replay.expectations import Expect
from apps.replay.models import MAX_NAME_LENGTH, Case, Purpose
from apps.replay.report import Answer, Pair, Report
from apps.runs.locking import locked_fleet
from apps.runs.models import Replay, Run
from apps.runs.states import Status
from apps.validation import expressions

MAX_CASES = 200  # of one fleet


@dataclass(frozen=True)
class Result:
    case: Case
    report: Report

    @property
    def passed(self) -> bool:
        return self.report.is_done and not self._failures

    @property
    def failures(self) -> list[str]:
        return [HIDDEN] if self._failures and confidential.hides(self.report.replay) else self._failures

    @cached_property
    @confidential.unrestricted()
    def _failures(self) -> list[str]:
        """A sentence for each. Whatever could not be checked has not passed."""
        if not self.report.is_done:
            return []
        expected, pairs = self.case.expectations, self.report.pairs
        answered = {answer.run.role.name for answer in self.report.answers if answer.run.status == Status.SUCCEEDED}
        found = [sentence for pair in pairs for sentence in self._failures_of(pair, answered)]
        owed = [*expected, *(pair.role for pair in pairs if self._owes_an_answer(pair))]
        ran = {pair.role for pair in pairs if pair.after}
        found += [_("{role} did not run.").format(role=role) for role in owed if role not in ran]
        return list(dict.fromkeys(found)) or self._emptied_outcomes

    @property
    def _emptied_outcomes(self) -> list[str]:
        """Where nothing in particular is expected, an answer that says nothing has not reached the outcome."""
        if self.case.expect:
            return []
        had = {name for name, it in self.report.original_outcomes.items() if it.state in (State.GOOD, State.DEGRADED)}
        return [it.headline for name, it in self.report.outcomes.items() if name in had and it.state == State.EMPTY]

    def _failures_of(self, pair: Pair, answered: set[str]) -> list[str]:
        if pair.after is None:
            return []
        run, expect = pair.after.run, self.case.expectations.get(pair.role)
        if run.status == Status.SUCCEEDED:
            return _unmet(pair.after, expect)
        if run.parent_id:  # its caller may have done without it
            matters = expect is not None and pair.role not in answered
        else:
            failed_before = pair.before is not None and pair.before.run.status != Status.SUCCEEDED
            is_judged = expect is not None or any(spec.required for spec in run.role_version.spec.evals)
            matters = is_judged or not failed_before or not self.case.expect
        sentence = _("{role} ended as {status}. {error}").format(role=pair.role, status=run.status, error=run.error)
        return [sentence.strip()] if matters else []

    def _owes_an_answer(self, pair: Pair) -> bool:
        """A case that expects nothing in particular expects the outcome that its chain had."""
        outcomes = self.report.replay.spec.outcomes.values()
        return not self.case.expect and any(outcome.role == pair.role for outcome in outcomes)


def keep(run: Run, name: str, expect: dict[str, Any], *, actor: Actor) -> Case:
    name, expect = one_line(name), storable(expect)
    if not name or len(name) > MAX_NAME_LENGTH:
        raise Invalid(_("name: it needs 1 to {most} characters.").format(most=MAX_NAME_LENGTH))
    _check(run, expect)
    with locked_fleet(run.fleet) as fleet:
        originals.first_run(run)
        if fleet.cases.filter(name=name).exists():
            raise Conflict(_("There is a test named {name!r} already.").format(name=name))
        if fleet.cases.count() >= MAX_CASES:
            raise TooMany(_("A fleet keeps at most {most} tests. Delete one first.").format(most=MAX_CASES))
        case = fleet.cases.create(name=name, run=run, expect=expect, author=actor.name[:254], author_account=actor.user)
        audit.record(actor, "case.keep", fleet=fleet.slug, subject=name, after={"run": str(run.id)})
    return case


def delete(case: Case, *, actor: Actor) -> None:
    with locked_fleet(case.fleet) as fleet:
        if fleet.cases.filter(pk=case.pk).delete()[0]:
            audit.record(actor, "case.delete", fleet=fleet.slug, subject=case.name)


def require_right(who: Principal, fleet: Fleet, roles: Collection[str]) -> None:
    """A role's owner may keep and delete the cases that are about that role alone."""
    if not roles:
        permissions.require(who, Action.MANAGE, fleet)
    for name in roles:
        permissions.require(who, Action.EDIT_ROLE, fleet, fleet.roles.filter(name=storable(name)).first())


def start(case: Case, changed: Changes, *, actor: Actor, trial: Trial | None = None) -> Replay:
    """On the fleet as it is now, with these changes."""
    plan = changes.plan(case.run, replace(changed, as_it_is_now=True))
    evals = {role: expect.evals for role, expect in case.expectations.items()}
    return replays.start(plan, actor=actor, evals=evals, case=case, trial=trial)


def obstacle(case: Case) -> str:
    """Why it cannot be replayed on the fleet as it is now, if it cannot."""
    try:
        changes.plan(case.run, Changes(as_it_is_now=True))
    except Refused as refusal:
        return str(refusal)
    return ""


def is_current(replay: Replay, fleet: Fleet) -> bool:
    """Whether it went by the fleet as it is now, and still has what its result is read from."""
    return replay.spec == fleet.spec and not replay.runs.filter(payloads_expired=True).exists()


def newest_replays(fleet: Fleet) -> dict[UUID | None, Replay]:
    """By case. One of a draft or a file counts once the fleet has become that."""
    on_the_fleet = Q(replay__definition=F("replay__later_definition")) | Q(replay__definition=fleet.definition)
    of_case = Purpose.objects.filter(on_the_fleet, case=OuterRef("pk")).order_by("-replay__created_at")
    newest = fleet.cases.values(replay=Subquery(of_case.values("replay")[:1]))
    found = fleet.replays.filter(pk__in=newest).select_related("purpose", "original")
    return {replay.purpose.case_id: replay for replay in found}


def _check(run: Run, expect: dict[str, Any]) -> None:
    roles = run.fleet.spec.roles
    for role, written in expect.items():
        if role not in roles:
            raise Invalid(_("expect: there is no role {role!r}.").format(role=role) + did_you_mean(role, roles))
        try:
            read = Expect.read(written)
            if read.check:
                expressions.check(read.check, VARIABLES)
        except ValidationError as error:
            first = error.errors()[0]
            raise Invalid(f"{'.'.join(map(str, ['expect', role, *first['loc']]))}: {first['msg']}.") from None
        except expressions.ExpressionError as error:
            raise Invalid(f"expect.{role}: {error}.") from None
        if not read.sentences:
            raise Invalid(_("expect.{role}: say what its answer is to be like.").format(role=role))


def _unmet(answer: Answer, expect: Expect | None) -> list[str]:
    run, grades = answer.run, {grade.name: grade for grade in answer.grades}
    found = []
    for spec in run.evals:
        grade = grades.get(spec.name)
        if not spec.required or (grade and grade.status == Grade.Status.PASSED):
            continue
        sentence = _("{role} could not be checked for: {name}. {reason}")
        if grade and grade.status == Grade.Status.FAILED:
            sentence = _("{role} failed: {name}. {reason}")
        name, reason = spec.name.rstrip("."), grade.reason if grade else ""
        found.append(sentence.format(role=run.role, name=name, reason=reason).strip())
    if expect and expect.sourced:
        if unsourced := answer.figures(tracing.Status.UNSOURCED):
            found.append(_("{role} has figures without a source: {figures}.").format(role=run.role, figures=unsourced))
        if unknown := answer.figures(tracing.Status.UNKNOWN):
            found.append(
                _("{role} has figures that cannot be traced: {figures}.").format(role=run.role, figures=unknown)
            )
    return found
