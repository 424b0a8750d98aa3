"""A fleet's People page, and the page on which one person is changed or removed."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from apps.accounts import users
from apps.accounts.models import Team, User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import invitations, members
from apps.core.db import write_transaction
from apps.core.errors import NotFound, Refused
from apps.fleets import permissions, tokens
from apps.fleets.models import Fleet, Membership
from apps.fleets.permissions import Action


class AddForm(forms.Form):
    email = forms.EmailField(max_length=254)
    part = forms.ChoiceField(label="As", initial="viewer")

    def __init__(self, data: Any, fleet: Fleet) -> None:
        super().__init__(data)
        self.fields["part"].choices = list(members.access_choices(fleet).items())  # type: ignore[attr-defined]


class PartsForm(forms.Form):
    part = forms.ChoiceField(label="In the fleet")
    roles = forms.MultipleChoiceField(label="Owns the roles", required=False, widget=forms.CheckboxSelectMultiple)
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, fleet: Fleet, held: list[str]) -> None:
        names = {
            access: name
            for access, name in members.access_choices(fleet).items()
            if not access.startswith(members.ROLE)
        }
        access = next((access for access in held if access in names), Membership.Level.VIEWER)
        super().__init__(data, initial={"part": access, "roles": held, "seen": " ".join(held)})
        fields: dict[str, Any] = self.fields
        fields["part"].choices = list(names.items())
        fields["roles"].choices = [(members.ROLE + name, name) for name in fleet.spec.roles]

    @property
    def grants(self) -> set[str]:
        access, roles = self.cleaned_data["part"], set(self.cleaned_data["roles"])
        return roles if roles and access == Membership.Level.VIEWER else {access, *roles}


class TeamForm(forms.Form):
    team = forms.ModelChoiceField(
        Team.objects.order_by("name"),
        required=False,
        empty_label="No team",
        help_text="Its members can see this fleet, and its budget applies.",
    )


@never_cache
def people(request: HttpRequest, slug: str) -> HttpResponse:
    user, doing = user_of(request), request.POST.get("do")
    fleet = permissions.fleet_for(user, Action.MANAGE if request.method == "POST" else Action.VIEW, slug)
    add = AddForm(request.POST if doing == "add" else None, fleet)
    team = TeamForm(request.POST if doing == "team" else None, initial={"team": fleet.team})
    try:
        if add.is_valid():
            if question := _ask_before_handing_over(request, fleet, add, add.cleaned_data["email"]):
                return question
            person = members.give(fleet, add.cleaned_data["email"], add.cleaned_data["part"], by=user)
            _report_parts(request, fleet, person)
            _invite(request, fleet, person)
        elif team.is_valid():
            members.set_team(fleet, str(team.cleaned_data["team"] or ""), actor=actor_of(request))
            messages.success(request, "Saved.")
        elif doing and doing not in ("add", "team"):
            _act_on_person(request, fleet, doing)
    except Refused as error:
        if add.is_bound:
            add.add_error("email", str(error))
        else:
            messages.error(request, str(error))
    if request.method == "POST" and not add.errors and not team.errors:
        return _back_to_people(user, fleet)
    may_manage = Action.MANAGE in permissions.allowed(user, fleet)
    context = {"fleet": fleet, "rows": _rows(fleet, user, may_manage), "add": add, "team": team}
    context |= {"may_manage": may_manage, "can_mail": invitations.can_mail()}
    context["invitation"] = request.session.pop(_shown_once(fleet), None)
    return render(request, "backoffice/people.html", context)


@never_cache
def change_person(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    user = user_of(request)
    fleet = permissions.fleet_for(user, Action.MANAGE, slug)
    person, held = _find(fleet, str(pk))
    is_removal = request.POST.get("do") == "remove"
    form = PartsForm(None if is_removal else request.POST or None, fleet, held)
    try:
        if is_removal:
            _remove(request, fleet, person)
            return _back_to_people(user, fleet)
        if form.is_valid():
            if question := _ask_before_handing_over(request, fleet, form, person.email):
                return question
            members.change(fleet, person, form.grants, seen=set(form.cleaned_data["seen"].split()), by=user)
            _report_parts(request, fleet, person)
            return _back_to_people(user, fleet)
    except Refused as error:
        messages.error(request, str(error))
        return redirect(request.path)
    context = {"fleet": fleet, "person": person, "form": form}
    context["tokens"] = tokens.perhaps_held_by(person, fleet.tokens.all())
    return render(request, "backoffice/change_person.html", context)


def _rows(fleet: Fleet, user: User, may_manage: bool) -> list[dict[str, Any]]:
    names, everyone = members.access_choices(fleet), members.everyone_in(fleet)
    promised = {succession.successor: names[succession.access] for succession in members.successions_in(fleet)}
    undelivered = invitations.undelivered(everyone, fleet)
    return [
        {
            "person": person,
            "grants": [names[access] for access in grants]
            + ["Approver"] * (person.email.lower() in fleet.spec.approvers),
            "promised": promised.get(person),
            "undelivered": undelivered.get(person.email),
            "is_confirmed": person.is_confirmed_for(fleet.slug),
            "why_no_link": invitations.why_no_link(person, by=user) if may_manage and person.is_invited else "",
        }
        for person, grants in everyone.items()
    ]


def _back_to_people(user: User, fleet: Fleet) -> HttpResponse:
    user.refresh_from_db()
    if permissions.allowed(user, Fleet.objects.get(pk=fleet.pk)):
        return redirect("backoffice:people", fleet.slug)
    return redirect("/")


def _ask_before_handing_over(request: HttpRequest, fleet: Fleet, form: forms.Form, address: str) -> HttpResponse | None:
    """The answer names the holder, so it does not take ownership from someone who got it meanwhile."""
    access, person = form.cleaned_data["part"], User.objects.filter(email__iexact=address).first()
    holder = members.holder_of(fleet, access)
    if holder is None or holder == person or request.POST.get("taken_from") == str(holder.pk):
        return None
    context = {
        "fleet": fleet,
        "part": members.OWNERS[access].lower(),
        "address": address.lower(),
        "person": person,
        "holder": holder,
        "waits": members.must_wait(fleet, access, person),
        "is_swap": person is not None and person == fleet.backup_owner,
        "tokens": holder.tokens.filter(fleet=fleet, revoked_at=None),
        "typed": [(name, value) for name in ("do", *form.fields) for value in request.POST.getlist(name)],
    }
    return render(request, "backoffice/hand_over.html", context)


def _report_parts(request: HttpRequest, fleet: Fleet, person: User) -> None:
    fleet = Fleet.objects.get(pk=fleet.pk)
    names = members.access_choices(fleet)
    grants = ", ".join(names[access] for access in members.people_of(fleet)[person])
    messages.success(request, f"{person} is now: {grants}.")
    for succession in members.successions_in(fleet):
        if succession.successor == person:
            access = names[succession.access].lower()
            messages.info(request, f"{succession.holder} stays the {access} until {person} can sign in to this fleet.")
    if person.is_administrator:
        messages.warning(request, f"{person} is also an administrator, and can do everything.")


def _remove(request: HttpRequest, fleet: Fleet, person: User) -> None:
    with write_transaction():
        members.remove(fleet, person, by=user_of(request))
        for token in tokens.perhaps_held_by(person, fleet.tokens.all()):
            if token.maker_id or str(token.pk) in request.POST.getlist("revoke"):
                tokens.revoke(token, actor=actor_of(request))
    messages.success(request, f"Removed {person} from this fleet.")
    if person.is_administrator:
        messages.warning(request, f"{person} is an administrator, and can still do everything.")
    elif person.teams.filter(fleets=fleet).exists():
        messages.warning(request, f"{person} still sees it, as a member of the team {fleet.team}.")


def _invite(request: HttpRequest, fleet: Fleet, person: User) -> None:
    if not (person.is_invited and person.is_active):
        return
    if invitations.can_mail():
        _mail(request, fleet, person)
    elif reason := invitations.why_no_link(person, by=user_of(request)):
        messages.warning(request, reason)
    else:
        _show_link(request, fleet, person)


def _find(fleet: Fleet, pk: str) -> tuple[User, list[str]]:
    for person, grants in members.everyone_in(fleet).items():
        if str(person.pk) == pk:
            return person, grants
    raise NotFound("That person is no longer part of this fleet.")


def _act_on_person(request: HttpRequest, fleet: Fleet, doing: str) -> None:
    person, _ = _find(fleet, request.POST.get("person", ""))
    if doing == "accept":
        users.accept_in(fleet.slug, person, actor=actor_of(request))
        members.complete_successions(person)
        messages.success(request, f"{person} now has access to this fleet.")
    elif doing == "call_off":
        members.call_off_succession(fleet, person, actor=actor_of(request))
        messages.success(request, f"Called off the hand-over to {person}.")
    elif doing == "mail":
        _mail(request, fleet, person)
    elif doing == "link":
        _show_link(request, fleet, person)


def _mail(request: HttpRequest, fleet: Fleet, person: User) -> None:
    invitations.mail(person, by=user_of(request), fleet=fleet)
    messages.success(request, f"A link is on its way to {person.email}.")


def _show_link(request: HttpRequest, fleet: Fleet, person: User) -> None:
    link = invitations.link_to_pass_on(person, by=user_of(request), fleet=fleet)
    request.session[_shown_once(fleet)] = {"email": person.email, "link": link}


def _shown_once(fleet: Fleet) -> str:
    return f"invitation to {fleet.slug}"
