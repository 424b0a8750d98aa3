from typing import Any

from django import forms
from django.contrib.auth import authenticate, password_validation
from django.http import HttpRequest

from apps.accounts import throttle
from apps.accounts.models import User
from apps.core import clock
from apps.core.errors import TooMany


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


class ThrottledForm(forms.Form):
    throttled = False

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.request = request

    def count_try(self, account: str) -> list[int]:
        try:
            return throttle.count(account, throttle.client_of(self.request))
        except TooMany as error:
            self.throttled = True
            raise forms.ValidationError(str(error)) from error

    def user_with(self, email: str, password: str) -> User | None:
        tries = self.count_try(email)
        user = authenticate(self.request, username=email, password=password)
        if user:
            throttle.forgive(email, tries)
        return user


class SignInForm(ThrottledForm):
    email = _email()
    password = _known_password("Password")

    def clean(self) -> None:
        if not self.errors:
            self.user = self.user_with(self.cleaned_data["email"], self.cleaned_data["password"])
            if self.user is None:
                raise forms.ValidationError("That email address and password do not go together.")

    def get_user(self) -> User | None:
        return self.user


class ForgottenPasswordForm(ThrottledForm):
    email = _email()

    def clean(self) -> None:
        if not self.errors:
            self.count_try(f"mail to {self.cleaned_data['email']}")


class ChoosePasswordForm(forms.Form):
    name = _name()
    password = _new_password("Password")


class FirstUserForm(ChoosePasswordForm):
    email = _email()
    field_order = ["name", "email", "password"]


class ChangePasswordForm(ThrottledForm):
    current_password = _known_password("Current password")
    new_password = _new_password("New password")

    def __init__(self, request: HttpRequest, user: User, **kwargs: Any) -> None:
        super().__init__(request, **kwargs)
        self.user = user
        if user.is_invited:  # they came by a sign-in link, and have none
            del self.fields["current_password"]

    def clean_current_password(self) -> None:
        if self.user_with(self.user.email, self.cleaned_data["current_password"]) is None:
            raise forms.ValidationError("That is not your current password.")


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
