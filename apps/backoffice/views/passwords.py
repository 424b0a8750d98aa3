from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.accounts import rules, sessions, throttle, users
from apps.accounts.forms import ChoosePasswordForm, ForgottenPasswordForm
from apps.accounts.models import User
from apps.accounts.sessions import Way
from apps.accounts.views import by_link, next_page
from apps.backoffice import invitations, members


@login_not_required
def forgotten_password(request: HttpRequest) -> HttpResponse:
    """Answers the same whether or not the address has an account."""
    rules.require_passwords()
    form = ForgottenPasswordForm(request, data=request.POST or None)
    asked = invitations.can_mail() and form.is_valid()
    if asked and (person := User.objects.filter(email__iexact=form.cleaned_data["email"], is_active=True).first()):
        invitations.mail(person, by=None)
    context = {"form": form, "asked": asked, "can_mail": invitations.can_mail()}
    return render(request, "backoffice/forgotten_password.html", context, status=throttle.status_of(form))


@by_link
def choose_password(request: HttpRequest, secret: str) -> HttpResponse:
    link = invitations.find(secret)
    assert link.user is not None
    if not rules.passwords_work():  # an invitation from before they were switched off
        return redirect("account_login")
    form = ChoosePasswordForm(request.POST or None, initial={"name": link.user.name})
    if form.is_valid():
        person = users.set_password_by_link(link, **form.cleaned_data)
        members.complete_successions(person)
        return sessions.begin(request, person, Way.PASSWORD, then=next_page(request))
    return render(request, "accounts/choose_password.html", {"form": form, "person": link.user})
