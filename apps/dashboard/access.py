"""How a view gets its fleet or run. A refusal is raised, and the middleware turns it into a page or a message."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.signed_in import user_of
from apps.core.errors import NotFound
from apps.core.paging import Row
from apps.core.text import storable
from apps.fleets import permissions
from apps.fleets.models import Fleet, Role
from apps.fleets.permissions import Action
from apps.handoffs.models import Handoff
from apps.privacy import confidential
from apps.runs.models import Replay, Run


def fleet_for(request: HttpRequest, slug: str, action: Action = Action.VIEW) -> Fleet:
    with suppress(Fleet.DoesNotExist, NotFound):  # an outsider cannot tell the two apart
        fleet = Fleet.objects.get(slug=storable(slug))
        enter(request, fleet, action)
        return fleet
    raise NotFound(_("There is no fleet {slug!r}, or it has not been shared with you.").format(slug=slug))


def role_for(request: HttpRequest, slug: str, name: str, action: Action = Action.VIEW) -> Role:
    """Also an archived role, whose history stays readable."""
    fleet = fleet_for(request, slug)
    roles = fleet.roles.select_related("current", "owner").filter(name=storable(name), current__isnull=False)
    role = first_or_404(roles, _("{fleet} has no role {name!r}.").format(fleet=fleet, name=name))
    enter(request, fleet, action, role)
    return role


def run_for(request: HttpRequest, run_id: UUID, action: Action = Action.VIEW) -> Run:
    with suppress(Run.DoesNotExist, NotFound):
        run = Run.objects.select_related("fleet", "role", "role_version").get(id=run_id)
        enter(request, run.fleet, action, run.role)
        return run
    raise NotFound(_("There is no such run, or its fleet has not been shared with you."))


def replay_for(request: HttpRequest, replay_id: UUID) -> Replay:
    with suppress(Replay.DoesNotExist, NotFound):
        replay = Replay.objects.select_related("fleet", "original").get(id=replay_id)
        enter(request, replay.fleet)
        confidential.require_readable(replay)  # placeholders would look like answers that did not change
        return replay
    raise NotFound(_("There is no such replay, or its fleet has not been shared with you."))


def handoff_for(request: HttpRequest, slug: str, handoff_id: UUID, action: Action = Action.VIEW) -> Handoff:
    fleet = fleet_for(request, slug, action)
    related = ("contract__current", "contract_version", "fitted_version", "producer_run__role", "producer_run__fleet")
    handoffs = fleet.handoffs.select_related(*related, "approval").filter(id=handoff_id)
    return first_or_404(handoffs, _("{fleet} has no such hand-off.").format(fleet=fleet))


def first_or_404(rows: QuerySet[Row], message: str) -> Row:
    if (row := rows.first()) is None:
        raise NotFound(message)
    return row


def enter(request: HttpRequest, fleet: Fleet, action: Action = Action.VIEW, role: Role | None = None) -> None:
    """Checks the permission, and gives the page its `fleet`, its `can` and the fleet's time zone."""
    allowed = permissions.allowed(user_of(request), fleet, role)
    if action not in allowed:
        permissions.require(user_of(request), action, fleet, role)
    confidential.enter(fleet)
    can = {each.name.lower(): each in allowed for each in Action}
    vars(request)["fleet_context"] = {"fleet": fleet, "can": can, "is_barred": confidential.is_barred(fleet.pk)}
    timezone.activate(fleet.zone)


def context(request: HttpRequest) -> dict[str, Any]:
    """The context processor that hands over what `enter` found."""
    return vars(request).get("fleet_context", {})


def runnable_roles(request: HttpRequest, fleet: Fleet) -> dict[int, str]:
    """The names, by key, of the roles whose runs the user may start and cancel: for a role's owner, just theirs."""
    user = user_of(request)
    may_run_all = Action.RUN in permissions.allowed(user, fleet)
    roles = fleet.roles.all() if may_run_all else permissions.editable_roles(user).filter(fleet=fleet)
    return {pk: name for pk, name in roles.values_list("pk", "name") if not fleet.spec.is_observed(name)}
