"""Where allauth asks how this project does things."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.contrib.auth import authenticate
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.accounts import rules, sessions, throttle
from apps.accounts.models import User
from apps.accounts.sessions import Way
from apps.core.errors import Conflict
from apps.vault import store


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": gettext_lazy("That email address and password do not go together."),
        "incorrect_password": gettext_lazy("That is not your current password."),
    }

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        rules.require_passwords()
        email = credentials["email"]
        tries = throttle.count(request, email)
        user = authenticate(request, username=email, password=credentials["password"])
        if user:
            throttle.forgive(email, tries)
        elif known := User.objects.filter(email__iexact=email).first():  # or anyone could fill the log
            sessions.record_refusal(request, known.email, "wrong password" if known.is_active else "switched off")
        return user

    def reauthenticate(self, user: User, password: str) -> bool:
        return self.authenticate(self.request, email=user.email, password=password) is not None

    def get_login_stages(self) -> list[str]:
        # The stage imports 11 MB of libraries, which an installation without codes is spared.
        return ["allauth.mfa.stages.AuthenticateStage"] if Authenticator.objects.exists() else []

    def post_login(self, request: HttpRequest, user: User, **login: Any) -> HttpResponse:
        sessions.began(request, user, Way((login["signal_kwargs"] or {}).get("way", Way.PASSWORD)))
        return super().post_login(request, user, **login)

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        if sessions.is_recent(self.request) or sessions.is_rescue(self.request):
            return False
        return bool(self.get_reauthentication_methods(self.request.user))

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        """A code from those who have codes. Else the password, from those who came in with it."""
        methods = {method["id"]: method for method in super().get_reauthentication_methods(user)}
        if "mfa_reauthenticate" in methods:
            return [methods["mfa_reauthenticate"]]
        return list(methods.values()) if sessions.way_of(self.request) == Way.PASSWORD else []

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The views say what happened, in the project's own words."""


class CodesAdapter(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": gettext_lazy("That code is wrong, or has been used. Try the next one that your app shows."),
    }

    def encrypt(self, text: str) -> str:
        return store.encrypt(text, label=_("The one-time codes of %(person)s") % {"person": self.request.user.email})

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return store.decrypt(encrypted_text)
        except store.Unreadable as error:
            text = _(
                "Your codes cannot be checked, as the server's encryption key is missing or wrong. "
                "An administrator can put the key back, or reset your codes."
            )
            raise Conflict(text) from error
