"""The page on which an administrator sets up single sign-on, and requires it or one-time codes."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from apps.accounts import codes, issuers, providers, rules
from apps.accounts.models import SignInSettings, User
from apps.accounts.providers import PROVIDER_ID, Provider
from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import provider_tests
from apps.backoffice.views.single_sign_on import go_to_provider
from apps.core.errors import Forbidden, Invalid, Refused


class ProviderForm(forms.Form):
    issuer = forms.CharField(max_length=500, help_text=gettext_lazy("Such as https://accounts.google.com"))
    client_id = forms.CharField(label=gettext_lazy("Client ID"), max_length=500)
    client_secret = forms.CharField(
        max_length=2000,
        required=False,
        help_text=gettext_lazy("Stored encrypted, and never shown again."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def __init__(self, data: Any, *, failed: Provider | None) -> None:
        """After a failed test, the form holds what was tested."""
        typed = failed and {"issuer": failed.issuer, "client_id": failed.client_id}
        super().__init__(data, initial=typed or providers.public_part())
        self.failed = failed
        if self.initial.get("issuer"):
            self.fields["client_secret"].help_text = _("Leave it empty to keep the present one, which is never shown.")

    def clean_issuer(self) -> str:
        if issuer := issuers.parse(self.cleaned_data["issuer"]):
            return issuer
        raise forms.ValidationError(_("Give an https address, with no query."))

    def clean(self) -> None:
        """A secret is kept only for the issuer that it came from, so that no other server can be sent it."""
        if self.errors or self.cleaned_data["client_secret"]:
            return
        if self.cleaned_data["issuer"] != self.initial.get("issuer"):
            self.add_error("client_secret", _("Enter the secret that this provider gave you."))
            return
        try:
            self.cleaned_data["client_secret"] = (self.failed or providers.current()).client_secret
        except Refused as error:
            self.add_error("client_secret", str(error))


@never_cache
@sensitive_post_parameters()
def sign_in_settings(request: HttpRequest) -> HttpResponse:
    if not user_of(request).is_administrator:
        raise Forbidden(_("Only an administrator can change how people sign in."))
    action = request.POST.get("do")
    if request.method == "POST" and action != "save":
        return _act(request, action)
    form = ProviderForm(request.POST or None, failed=provider_tests.new_settings(request))
    if form.is_valid():
        return _test(request, Provider(**form.cleaned_data))
    context = {
        "form": form,
        "rules": SignInSettings.current(),
        "provider": providers.public_part(),
        "is_in_environment": providers.is_in_environment(),
        "overrides_environment": bool(settings.FLEETDASH_OIDC) and not providers.is_in_environment(),
        "has_passed": provider_tests.has_passed(request),
        "callback": request.build_absolute_uri(reverse("openid_connect_callback", args=[PROVIDER_ID])),
        "has_codes": codes.app_of(user_of(request)) is not None,
        "people": User.objects.filter(is_active=True).count(),
        "with_codes": codes.people_with().filter(is_active=True).count(),
    }
    return render(request, "backoffice/sign_in_settings.html", context)


def _act(request: HttpRequest, action: str | None) -> HttpResponse:
    actor, wanted = actor_of(request), request.POST.get("to") == "on"
    match action:
        case "test":
            return _test(request)
        case "remove":
            providers.remove(actor=actor)
        case "provider_only":
            rules.set_provider_only(wanted, has_tested=provider_tests.has_passed(request), actor=actor)
        case "codes_required":
            rules.set_codes_required(wanted, actor=actor)
        case _:
            raise Invalid(_("That is not something this page does."))
    messages.success(request, _("Saved."))
    return redirect("backoffice:sign_in_settings")


def _test(request: HttpRequest, new: Provider | None = None) -> HttpResponse:
    provider_tests.begin(request, new)
    return go_to_provider(request)
