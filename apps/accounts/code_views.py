"""allauth's pages for one-time codes, with the audit log, the limit on guesses and the session's record added."""

from typing import Any

from allauth.core import context
from allauth.mfa.base import forms as base_forms
from allauth.mfa.base import views as base_views
from allauth.mfa.recovery_codes import views as recovery_views
from allauth.mfa.totp import views as totp_views
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from apps.accounts import codes, sessions, throttle
from apps.accounts.models import SignInSettings
from apps.core.errors import Conflict, Invalid


class CodeForm(base_forms.BaseAuthenticateForm):
    code = forms.CharField(
        max_length=50,
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric", "autofocus": True}),
    )

    def clean_code(self) -> str:
        account = codes.throttled_as(self.user)
        tries = throttle.count(context.request, account)
        try:
            code = super().clean_code()
        except Conflict as error:
            raise forms.ValidationError(str(error)) from error
        except forms.ValidationError:
            sessions.record_refusal(context.request, self.user.email, "wrong code")
            raise
        throttle.forgive(account, tries)
        if self.authenticator.type == self.authenticator.Type.RECOVERY_CODES:
            sessions.record(context.request, self.user, "user.recovery_code")
        return code


class SignInCodeForm(CodeForm, base_forms.AuthenticateForm):
    pass


class ConfirmCodeForm(CodeForm, base_forms.ReauthenticateForm):
    pass


class SignInCode(base_views.AuthenticateView):
    form_class = SignInCodeForm

    def dispatch(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST" and "code" not in request.POST:  # allauth would take it for a security key
            raise Invalid(_("Enter a code."))
        return super().dispatch(request)

    def form_invalid(self, form: forms.Form) -> HttpResponse:
        return self.render_to_response(self.get_context_data(), status=throttle.status_of(form))


class TurnOn(totp_views.ActivateTOTPView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {"is_required": SignInSettings.current().codes_required}

    def form_valid(self, form: forms.Form) -> HttpResponse:
        response = super().form_valid(form)
        sessions.set_app(self.request, codes.app_of(self.request.user))
        sessions.renew(self.request)
        sessions.record(self.request, self.request.user, "user.codes_on")
        return response


class TurnOff(totp_views.DeactivateTOTPView):
    success_url = reverse_lazy("accounts:profile")

    def form_valid(self, form: forms.Form) -> HttpResponse:
        response = super().form_valid(form)
        sessions.set_app(self.request, None)
        sessions.record(self.request, self.request.user, "user.codes_off")
        messages.success(self.request, _("One-time codes are off."))
        return response


class NewRecoveryCodes(recovery_views.GenerateRecoveryCodesView):
    def form_valid(self, form: forms.Form) -> HttpResponse:
        response = super().form_valid(form)
        sessions.record(self.request, self.request.user, "user.recovery_codes_new")
        messages.success(self.request, _("These are new. The earlier ones no longer work."))
        return response


sign_in_code = SignInCode.as_view()
confirm_code = base_views.ReauthenticateView.as_view(form_class=ConfirmCodeForm)
turn_on = never_cache(TurnOn.as_view())
turn_off = TurnOff.as_view()
recovery_codes = never_cache(recovery_views.ViewRecoveryCodesView.as_view())
new_recovery_codes = NewRecoveryCodes.as_view()
