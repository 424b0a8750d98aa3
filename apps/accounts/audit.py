"""Who did what."""

from dataclasses import dataclass
from typing import Any

from apps.accounts.models import AuditEntry, User
from apps.core.text import storable


@dataclass(frozen=True)
class Actor:
    """Whoever asks a service to do something: a person, a token, the command line or fleetdash itself."""

    name: str
    user: User | None = None  # for a token, the person who made it
    is_administrator: bool = False

    @classmethod
    def of(cls, user: User) -> "Actor":
        return cls(user.signature, user, user.is_administrator)


COMMAND_LINE = Actor("the command line", is_administrator=True)
SYSTEM = Actor("fleetdash")


def record(
    actor: Actor,
    action: str,
    *,
    fleet: str = "",
    subject: str = "",
    before: Any = None,
    after: Any = None,
    note: str = "",
) -> None:
    details = storable({"subject": subject, "before": before, "after": after, "note": note})
    AuditEntry.objects.create(actor=actor.name, user=actor.user, action=action, fleet=fleet, **details)
