"""Turns a diagnosis's links into addresses, and its remedies into the buttons that this person may press."""

from typing import NamedTuple

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.diagnosis.causes import Action, Link, Page
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action as Permission


class Button(NamedTuple):
    label: str
    url: str
    icon: str
    posts: bool
    confirm: str


class _Route(NamedTuple):
    name: str
    icon: str
    needs: Permission = Permission.VIEW


_ROUTES: dict[Page | Action, _Route] = {
    Page.RUN: _Route("dashboard:run", "runs"),
    Page.SPAN: _Route("dashboard:span", "trace"),
    Page.HANDOFF: _Route("dashboard:handoff", "handoffs"),
    Page.CONTRACT: _Route("dashboard:contract", "document"),
    Page.MEMORY_ENTRY: _Route("dashboard:memory_entry", "memory"),
    Page.ROLE: _Route("dashboard:role", "role"),
    Page.QUEUE: _Route("dashboard:queue", "queue"),
    Page.APPROVALS: _Route("dashboard:approvals", "approvals"),
    Page.SPEND: _Route("dashboard:spend", "spend"),
    Page.DELIVERIES: _Route("dashboard:deliveries", "deliveries"),
    Page.EDIT_ROLE: _Route("admin:fleets_role_change", "edit", Permission.EDIT_ROLE),
    Page.TEST_SOURCES: _Route("backoffice:sources", "globe", Permission.EDIT_ROLE),
    Page.EDIT_CONTRACT: _Route("admin:fleets_contract_change", "edit", Permission.MANAGE),
    Page.EDIT_FLEET: _Route("admin:fleets_fleet_change", "settings", Permission.MANAGE),
    Page.EDIT_SHARED_BUDGETS: _Route("admin:budgets_sharedbudget_changelist", "spend", Permission.MANAGE),
    Page.ENTER_PRICE: _Route("admin:llm_modelprice_add", "spend", Permission.MANAGE),
    Page.MODEL_KEY: _Route("connections:model", "key", Permission.MANAGE),
    Page.RESTORE_ROLE: _Route("admin:fleets_role_restore", "compare", Permission.EDIT_ROLE),
    Page.RESTORE_CONTRACT: _Route("admin:fleets_contract_restore", "compare", Permission.MANAGE),
    Action.START: _Route("dashboard:start_run", "play", Permission.RUN),
    Action.RETRY: _Route("dashboard:retry_run", "retry", Permission.RUN),
    Action.RETRY_BRANCHES: _Route("dashboard:retry_branches", "retry", Permission.RUN),
    Action.START_JOIN: _Route("dashboard:start_join", "play", Permission.RUN),
    Action.CANCEL: _Route("dashboard:cancel_run", "x", Permission.RUN),
    Action.RESUME_FLEET: _Route("dashboard:resume_fleet", "play", Permission.MANAGE),
    Action.RESUME_ROLE: _Route("dashboard:resume_role", "play", Permission.EDIT_ROLE),
    Action.DELIVER_AGAIN: _Route("dashboard:deliver_again", "handoffs", Permission.RUN),
    Action.RELEASE: _Route("dashboard:release_handoff", "handoffs", Permission.RUN),
    Action.SEND_AGAIN: _Route("dashboard:send_again", "deliveries", Permission.RUN),
}


class Buttons:
    def __init__(self, user: User, fleet: Fleet) -> None:
        self.user, self.fleet = user, fleet
        self._roles = {role.name: role for role in fleet.roles.filter(archived=False)}
        self._allowed: dict[str, set[Permission]] = {}

    def of(self, links: list[Link]) -> list[Button]:
        return [button for link in dict.fromkeys(links) if (button := self._button(link))]

    def _button(self, link: Link) -> Button | None:
        route = _ROUTES[link.to]
        if route.needs != Permission.VIEW and not self._may(route.needs, link):
            return None
        url = reverse(route.name, args=self._arguments(link)) + _place_on_the_page(link)
        confirm = _("Cancel that run? Its work so far is rolled back.") if link.to == Action.CANCEL else ""
        if link.to == Action.START_JOIN:
            confirm = _("Start it with what there is? It runs only once, so a later retry will not reach it.")
        return Button(link.label, url, route.icon, isinstance(link.to, Action), confirm)

    def _may(self, action: Permission, link: Link) -> bool:
        if link.to in (Page.EDIT_SHARED_BUDGETS, Page.ENTER_PRICE, Page.MODEL_KEY):
            return permissions.is_administrator(self.user)
        if link.role and link.role not in self._roles and link.to != Action.CANCEL:
            return False  # it has left the fleet
        if link.role not in self._allowed:
            self._allowed[link.role] = permissions.allowed(self.user, self.fleet, self._roles.get(link.role))
        return action in self._allowed[link.role]

    def _arguments(self, link: Link) -> list[object]:
        match link.to, link.target:
            case Page.RUN | Action.RETRY | Action.START_JOIN | Action.CANCEL, target:
                return [*target]
            case Page.EDIT_ROLE | Page.RESTORE_ROLE, (name, *version):
                return [self._roles[str(name)].pk, *version]
            case Page.EDIT_CONTRACT | Page.RESTORE_CONTRACT, (name, *version):
                return [self.fleet.contracts.get(name=name).pk, *version]
            case Page.EDIT_FLEET, _:
                return [self.fleet.pk]
            case Page.EDIT_SHARED_BUDGETS | Page.ENTER_PRICE | Page.MODEL_KEY, _:
                return []
        return [self.fleet.slug, *link.target]


def _place_on_the_page(link: Link) -> str:
    match link.to, link.target:
        case Page.ENTER_PRICE, (model,):
            return "?" + urlencode({"model": str(model)})
        case Page.EDIT_FLEET, (tab, field):
            return f"?tab={tab}#id_{field}" if field else f"?tab={tab}"
    return ""
