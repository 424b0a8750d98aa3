"""How far one role has got with the items of a list."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.diagnosis.wording import listing
from apps.fleets.spec import FleetSpec
from apps.runs.models import Run
from apps.runs.states import Status

COLUMNS = ("status", "branch", "item", "delivered_again")


@dataclass(frozen=True)
class Progress:
    role: str
    noun: str  # the list's name, such as "leads"
    runs: list[Run]
    lost: list[Run]  # those that failed, were cancelled, or whose hand-off a join misses

    @classmethod
    def of(cls, spec: FleetSpec, role: str, runs: Iterable[Run], missing: Collection[str] = ()) -> "Progress":
        runs = sorted(runs, key=lambda run: run.branch)
        lost = [run for run in runs if _has_failed(run) or str(run.id) in missing]
        return cls(role, _noun(spec, role), runs, lost)

    @property
    def under_way(self) -> int:
        return sum(not run.is_finished for run in self.runs)

    @property
    def tally(self) -> str:
        """Such as: 18 of 20 leads."""
        done = len(self.runs) - len(self.lost) - self.under_way
        return _("{done:,} of {count:,} {items}").format(done=done, count=len(self.runs), items=self.noun)

    @property
    def losses(self) -> str:
        """Such as: 2 failed."""
        cancelled = sum(run.status == Status.CANCELLED for run in self.lost)
        counts = {
            _("{count:,} failed"): len(self.lost) - cancelled,
            ngettext("{count:,} was cancelled", "{count:,} were cancelled", cancelled): cancelled,
        }
        return listing(text.format(count=count) for text, count in counts.items() if count)

    @property
    def clause(self) -> str:
        text = _("the {role} has finished {tally}") if self.under_way else _("the {role} finished {tally}")
        done = text.format(role=self.role, tally=self.tally)
        if not self.lost:
            return done
        return _("{done}; {losses} ({items})").format(done=done, losses=self.losses, items=names(self.lost))


def name(run: Run) -> str:
    """An item may have no name, and loses it with its payloads."""
    numbers = ".".join(str(int(position) + 1) for position in run.branch.split("."))
    return run.item or _("item {number}").format(number=numbers)


def names(runs: Iterable[Run]) -> str:
    return listing(map(name, runs))


def _has_failed(run: Run) -> bool:
    return run.is_finished and run.status != Status.SUCCEEDED and not run.delivered_again


def _noun(spec: FleetSpec, role: str) -> str:
    """Of the nearest list upstream. Hand-offs form no cycle, so the search ends."""
    roles = {role}
    while inbound := [handoff for handoff in spec.handoffs if roles.intersection(handoff.consumer)]:
        if each := next((handoff.each for handoff in inbound if handoff.each), None):
            return each.replace("_", " ")
        roles = {handoff.producer for handoff in inbound}
    return _("items")
