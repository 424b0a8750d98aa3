from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.accounts.forms import ForgottenPasswordForm
from apps.accounts.models import User
from apps.backoffice import invitations


@login_not_required
def forgotten_password(request: HttpRequest) -> HttpResponse:
    """Answers the same whether or not the address has an account."""
    form = ForgottenPasswordForm(request, data=request.POST or None)
    asked = invitations.can_mail() and form.is_valid()
    if asked and (person := User.objects.filter(email__iexact=form.cleaned_data["email"], is_active=True).first()):
        invitations.mail(person, by=None)
    context = {"form": form, "asked": asked, "can_mail": invitations.can_mail()}
    return render(request, "backoffice/forgotten_password.html", context, status=429 if form.throttled else 200)
