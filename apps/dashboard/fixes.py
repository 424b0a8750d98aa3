"""Turns a diagnosis's links into addresses, and its remedies into the buttons that this person may press."""

from typing import NamedTuple

from django.urls import reverse

from apps.accounts.models import User
from apps.diagnosis.causes import Action as Deed
from apps.diagnosis.causes import Link
from apps.diagnosis.causes import Page as Place
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action


class Button(NamedTuple):
    label: str
    url: str
    icon: str
    posts: bool
    confirm: str


class _Route(NamedTuple):
    name: str
    icon: str
    needs: Action = Action.VIEW
    confirm: str = ""


_ROUTES: dict[Place | Deed, _Route] = {
    Place.RUN: _Route("dashboard:run", "runs"),
    Place.SPAN: _Route("dashboard:span", "trace"),
    Place.HANDOFF: _Route("dashboard:handoff", "handoffs"),
    Place.CONTRACT: _Route("dashboard:contract", "document"),
    Place.MEMORY_ENTRY: _Route("dashboard:memory_entry", "memory"),
    Place.ROLE: _Route("dashboard:role", "role"),
    Place.QUEUE: _Route("dashboard:queue", "queue"),
    Place.APPROVALS: _Route("dashboard:approvals", "approvals"),
    Place.SPEND: _Route("dashboard:spend", "spend"),
    Place.DELIVERIES: _Route("dashboard:deliveries", "deliveries"),
    Place.EDIT_ROLE: _Route("admin:fleets_role_change", "edit", Action.EDIT_ROLE),
    Place.EDIT_CONTRACT: _Route("admin:fleets_contract_change", "edit", Action.MANAGE),
    Place.EDIT_FLEET: _Route("admin:fleets_fleet_change", "settings", Action.MANAGE),
    Place.EDIT_SHARED_BUDGETS: _Route("admin:budgets_sharedbudget_changelist", "spend", Action.MANAGE),
    Place.ENTER_PRICE: _Route("admin:llm_modelprice_add", "spend", Action.MANAGE),
    Place.RESTORE_ROLE: _Route("admin:fleets_role_restore", "compare", Action.EDIT_ROLE),
    Place.RESTORE_CONTRACT: _Route("admin:fleets_contract_restore", "compare", Action.MANAGE),
    Deed.START: _Route("dashboard:start_run", "play", Action.RUN),
    Deed.RETRY: _Route("dashboard:retry_run", "retry", Action.RUN),
    Deed.CANCEL: _Route("dashboard:cancel_run", "x", Action.RUN, "Cancel that run? Its work so far is rolled back."),
    Deed.RESUME_FLEET: _Route("dashboard:resume_fleet", "play", Action.MANAGE),
    Deed.RESUME_ROLE: _Route("dashboard:resume_role", "play", Action.EDIT_ROLE),
    Deed.DELIVER_AGAIN: _Route("dashboard:deliver_again", "handoffs", Action.RUN),
    Deed.RELEASE: _Route("dashboard:release_handoff", "handoffs", Action.RUN),
    Deed.SEND_AGAIN: _Route("dashboard:send_again", "deliveries", Action.RUN),
}


class Buttons:
    def __init__(self, user: User, fleet: Fleet) -> None:
        self.user, self.fleet = user, fleet
        self._roles = {role.name: role for role in fleet.roles.filter(archived=False)}
        self._allowed: dict[str, set[Action]] = {}

    def of(self, links: list[Link]) -> list[Button]:
        return [button for link in dict.fromkeys(links) if (button := self._button(link))]

    def _button(self, link: Link) -> Button | None:
        route = _ROUTES[link.to]
        if route.needs != Action.VIEW and not self._may(route.needs, link):
            return None
        query = {"model": str(link.target[0])} if link.to == Place.ENTER_PRICE else None
        url = reverse(route.name, args=self._arguments(link), query=query)
        return Button(link.label, url, route.icon, isinstance(link.to, Deed), route.confirm)

    def _may(self, action: Action, link: Link) -> bool:
        if link.to in (Place.EDIT_SHARED_BUDGETS, Place.ENTER_PRICE):
            return permissions.is_administrator(self.user)
        if link.role and link.role not in self._roles and link.to != Deed.CANCEL:
            return False  # it has left the fleet
        if link.role not in self._allowed:
            self._allowed[link.role] = permissions.allowed(self.user, self.fleet, self._roles.get(link.role))
        return action in self._allowed[link.role]

    def _arguments(self, link: Link) -> list[object]:
        match link.to, link.target:
            case Place.RUN | Deed.RETRY | Deed.CANCEL, target:
                return [*target]
            case Place.EDIT_ROLE | Place.RESTORE_ROLE, (name, *version):
                return [self._roles[str(name)].pk, *version]
            case Place.EDIT_CONTRACT | Place.RESTORE_CONTRACT, (name, *version):
                return [self.fleet.contracts.get(name=name).pk, *version]
            case Place.EDIT_FLEET, _:
                return [self.fleet.pk]
            case Place.EDIT_SHARED_BUDGETS | Place.ENTER_PRICE, _:
                return []
        return [self.fleet.slug, *link.target]
