"""The guard's rule for answers: a confidential one goes only to a place that is marked for it."""

from django.utils.translation import gettext as _

from apps.fleets.extensions import Ruling
from apps.fleets.spec import RoleSpec
from apps.runs import labels
from apps.runs.labels import Label
from apps.runs.models import Run


def on_delivery(run: Run, address: str) -> Ruling | None:
    return _ruling(run, [[to.confidential for to in role.deliver if to.address == address] for role in _roles(run)])


def on_reply(run: Run) -> Ruling | None:
    assert run.reply_to
    place = run.reply_to.get("trigger", run.reply_to["slack"])
    return _ruling(run, [[by.confidential for by in role.triggers if by.slack == place] for role in _roles(run)])


def reason(run: Run) -> str:
    sentence = _("This answer may hold confidential data from {origin}, and its destination is not marked for that.")
    return sentence.format(origin=labels.origin(run, Label.CONFIDENTIAL))


def _roles(run: Run) -> list[RoleSpec]:
    """As it is now, and then as it ran."""
    return [role for role in (run.fleet.spec.roles.get(run.role.name), run.role_version.spec) if role]


def _ruling(run: Run, marks: list[list[bool]]) -> Ruling | None:
    """The first version of the role that names the place decides."""
    mode = run.fleet.spec.guard
    if mode == "off" or Label.CONFIDENTIAL not in run.labels or any(next(filter(None, marks), [])):
        return None
    return Ruling(mode, reason(run))
