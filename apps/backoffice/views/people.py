"""A fleet's People page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from apps.accounts import users
from apps.accounts.models import Team, User
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import invitations, staffing
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action


class AddForm(forms.Form):
    email = forms.EmailField(max_length=254)
    part = forms.ChoiceField(label="As", initial="viewer")

    def __init__(self, data: Any, fleet: Fleet) -> None:
        super().__init__(data)
        self.fields["part"].choices = list(staffing.parts_in(fleet).items())  # type: ignore[attr-defined]


class TeamForm(forms.Form):
    team = forms.ModelChoiceField(
        Team.objects.order_by("name"),
        required=False,
        empty_label="No team",
        help_text="Its members can see this fleet, and its budget applies. Administrators say who is in a team.",
    )


@never_cache
def people(request: HttpRequest, slug: str) -> HttpResponse:
    user, doing = user_of(request), request.POST.get("do")
    fleet = permissions.fleet_for(user, Action.MANAGE if request.method == "POST" else Action.VIEW, slug)
    add = AddForm(request.POST if doing == "add" else None, fleet)
    team = TeamForm(request.POST if doing == "team" else None, initial={"team": fleet.team})
    try:
        if add.is_valid():
            _add(request, fleet, **add.cleaned_data)
        elif team.is_valid():
            staffing.set_team(fleet, str(team.cleaned_data["team"] or ""), actor=actor_of(request))
            messages.success(request, "Saved.")
        elif doing and doing not in ("add", "team"):
            _act_on_person(request, fleet, doing)
    except (Conflict, Forbidden, Invalid, NotFound) as error:
        if add.is_bound:
            add.add_error("email", str(error))
        else:
            messages.error(request, str(error))
    if request.method == "POST" and not add.errors and not team.errors:
        user.refresh_from_db()
        return redirect(request.path if permissions.allowed(user, Fleet.objects.get(pk=fleet.pk)) else "/")
    may_manage, names = Action.MANAGE in permissions.allowed(user, fleet), staffing.parts_in(fleet)
    rows = [
        {
            "person": person,
            "parts": [(part, names[part]) for part in parts],
            "is_confirmed": person.is_confirmed_for(fleet.slug),
            "why_no_link": invitations.why_no_link(person, by=user) if may_manage and person.is_invited else "",
        }
        for person, parts in staffing.people_of(fleet).items()
    ]
    context = {"fleet": fleet, "rows": rows, "add": add, "team": team, "may_manage": may_manage}
    context |= {"can_mail": invitations.can_mail(), "invitation": request.session.pop(_shown_once(fleet), None)}
    return render(request, "backoffice/people.html", context)


def _add(request: HttpRequest, fleet: Fleet, email: str, part: str) -> None:
    person = staffing.give(fleet, email, part, by=user_of(request))
    messages.success(request, f"{person} is now: {staffing.parts_in(fleet)[part]}.")
    if not (person.is_invited and person.is_active):
        return
    if invitations.can_mail():
        _mail(request, fleet, person)
    elif reason := invitations.why_no_link(person, by=user_of(request)):
        messages.warning(request, reason)
    else:
        _show_link(request, fleet, person)


def _act_on_person(request: HttpRequest, fleet: Fleet, doing: str) -> None:
    person = next((one for one in staffing.people_of(fleet) if str(one.pk) == request.POST.get("person")), None)
    if person is None:
        raise NotFound("That person is no longer part of this fleet.")
    if doing == "remove":
        staffing.take(fleet, person, request.POST.get("part", ""), by=user_of(request))
        messages.success(request, f"Took that part from {person}.")
    elif doing == "accept":
        users.accept_in(fleet.slug, person, actor=actor_of(request))
        messages.success(request, f"{person} now has access to this fleet.")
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
