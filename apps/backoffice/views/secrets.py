"""A fleet's `${NAME}` secrets: which it names, which it lacks, and setting its own."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.debug import sensitive_post_parameters

from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice.editors.fleet import TABS
from apps.connections.forms import SecretField
from apps.core.errors import Conflict, Refused
from apps.fleets import permissions, secret_values
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action


class SecretForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"), widget=forms.TextInput({"placeholder": "CRM_KEY", "autocomplete": "off"})
    )
    value = SecretField(label=gettext_lazy("Value"), max_length=None, validators=[])
    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def clean_name(self) -> str:
        return self.cleaned_data["name"].removeprefix("${").removesuffix("}")


@sensitive_post_parameters()
def secrets(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = permissions.fleet_for(user_of(request), Action.MANAGE, slug)
    form = SecretForm(request.POST if request.POST.get("do") == "set" else None)
    if request.POST.get("do") == "remove":
        return _remove(request, fleet)
    if form.is_valid():
        try:
            return _set(request, fleet, **form.cleaned_data)
        except Refused as error:
            if form.cleaned_data["seen"]:  # from a row, and not from the form below the list
                raise
            form.add_error(None, str(error))
    context = {"fleet": fleet, "tabs": TABS, "tab": "secrets", "form": form, "secrets": secret_values.listed(fleet)}
    return render(request, "backoffice/secrets.html", context)


def _set(request: HttpRequest, fleet: Fleet, name: str, value: str, seen: str) -> HttpResponse:
    if not seen and name in fleet.own_secrets():
        raise Conflict(_("The fleet has ${%(name)s} already. Replace it in the list.") % {"name": name})
    secret_values.put(fleet, name, value, actor=actor_of(request), seen=seen or None)
    messages.success(request, _("Saved ${%(name)s}. New runs use it from now on.") % {"name": name})
    return redirect(request.path)


def _remove(request: HttpRequest, fleet: Fleet) -> HttpResponse:
    name = request.POST.get("name", "")
    secret_values.remove(fleet, name, actor=actor_of(request), seen=request.POST.get("seen", ""))
    messages.success(request, _("Removed ${%(name)s}.") % {"name": name})
    return redirect(request.path)
