"""What a change to a contract would do, worked out before it is saved."""

from collections import Counter
from dataclasses import dataclass, field

from apps.fleets.models import Contract, Role
from apps.fleets.spec import HandoffSpec
from apps.handoffs.models import Handoff
from apps.validation.schemas import violations

RECENT_PAYLOADS = 100
EXAMPLES = 5


@dataclass
class Impact:
    consumers: list[tuple[Role, str]]  # each with what happens to it
    examined: int = 0
    rejected: list[tuple[Handoff, str]] = field(default_factory=list)  # each with its first violation
    rejected_already: int = 0  # of those, how many the current version rejects as well
    fixed: int = 0  # rejected now, and would fit

    @property
    def examples(self) -> list[tuple[Handoff, str]]:
        return self.rejected[:EXAMPLES]

    @property
    def held(self) -> int:
        return Counter(handoff.status for handoff, _ in self.rejected)[Handoff.Status.HELD]


def of(contract: Contract, proposed: HandoffSpec) -> Impact:
    """By the schema alone: whether a storage key existed at the time can no longer be told."""
    current = contract.current
    assert current is not None
    impact = Impact(_consumers(contract, current.spec.consumer, proposed.consumer))
    whole = contract.handoffs.filter(payloads_expired=False, producer_run__replay=None)
    for handoff in whole.order_by("-created_at")[:RECENT_PAYLOADS]:
        impact.examined += 1
        fits_now = not violations(current.schema, handoff.payload)
        if broken := violations(proposed.compiled_schema, handoff.payload):
            impact.rejected.append((handoff, str(broken[0])))
            impact.rejected_already += not fits_now
        else:
            impact.fixed += not fits_now
    return impact


def _consumers(contract: Contract, before: list[str], after: list[str]) -> list[tuple[Role, str]]:
    fates = dict.fromkeys(before, "would no longer get these payloads")
    fates |= {name: "reads these payloads" if name in before else "would start to get them" for name in after}
    roles = contract.fleet.roles.filter(name__in=fates).select_related("owner").order_by("name")
    return [(role, fates[role.name]) for role in roles]
