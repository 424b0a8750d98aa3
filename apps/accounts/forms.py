from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.forms import LoginForm
from django import forms
from django.contrib.auth import password_validation
from django.http import HttpRequest

from apps.accounts import throttle
from apps.accounts.models import User
from apps.core import clock


def _email() -> forms.EmailField:
    return forms.EmailField(max_length=254, widget=forms.EmailInput({"autocomplete": "username"}))


def _name() -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "name"})
    return forms.CharField(label="Your name", max_length=150, required=False, widget=widget)


def _known_password(label: str) -> forms.CharField:
    return forms.CharField(label=label, strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


def _new_password(label: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        help_text="At least 10 characters.",
        validators=[password_validation.validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class SignInForm(LoginForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.update(login=_email(), password=_known_password("Password"))
        self.fields["login"].label = "Email"

    def add_prefix(self, field_name: str) -> str:
        """Scripts and password managers know the field as `email`."""
        return "email" if field_name == "login" else field_name


class ForgottenPasswordForm(forms.Form):
    email = _email()

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.request = request

    def clean(self) -> None:
        if not self.errors:
            throttle.count(self.request, f"mail to {self.cleaned_data['email']}")


class ChoosePasswordForm(forms.Form):
    name = _name()
    password = _new_password("Password")


class FirstUserForm(ChoosePasswordForm):
    email = _email()
    field_order = ["name", "email", "password"]


class ChangePasswordForm(forms.Form):
    current_password = _known_password("Current password")
    new_password = _new_password("New password")

    def __init__(self, user: User, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.user = user
        if not user.has_usable_password():  # they came by a sign-in link, or by single sign-on
            del self.fields["current_password"]

    def clean_current_password(self) -> None:
        if not get_adapter().reauthenticate(self.user, self.cleaned_data["current_password"]):
            raise get_adapter().validation_error("incorrect_password")


class ProfileForm(forms.Form):
    name = _name()
    away_until = forms.DateField(
        required=False,
        help_text="Through this day, alerts about your fleets also go to their backup owners.",
        widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
    )

    def clean_away_until(self) -> Any:
        day = self.cleaned_data["away_until"]
        if day and day < clock.now().date():
            raise forms.ValidationError("That day is over. Leave the field empty if you are not away.")
        return day
