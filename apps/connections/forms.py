"""A form for each connection. It tests what was typed before it stores it, and never shows a secret back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from email.utils import parseaddr
from typing import Any, ClassVar

from django import forms
from django.core.validators import RegexValidator, validate_email
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.connections import changes, checks
from apps.fleets.checks import model_choice
from apps.fleets.models import Fleet
from apps.fleets.spec import DEFAULT_MODEL
from apps.llm.hosts import Key
from apps.outbox.mail_server import MailServer, Security
from apps.privacy.secrets import masking
from apps.vault.connections import Setting
from apps.vault.store import Unreadable

_ONE_WORD = RegexValidator(r"^[!-~]+\Z", gettext_lazy("This holds a space or an unusual character. Copy it again."))
_PLAIN = RegexValidator(r"^[ -~]+\Z", gettext_lazy("Signing in to a mail server works only with ASCII characters."))


class SecretField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        # "off" alone would not keep a browser from filling in the password for fleetdash.
        widget = forms.PasswordInput({"autocomplete": "new-password", "spellcheck": "false"})
        super().__init__(**{"widget": widget, "max_length": 2000, "validators": [_ONE_WORD], **options})


class ConnectionForm(forms.Form):
    parts: ClassVar[dict[Setting, tuple[Setting, ...]]]  # what can be removed, each with what goes with it

    wide: tuple[str, ...] = ("anyway",)

    seen = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, data: Any, user: User) -> None:
        self.user, self.failed_its_test = user, False
        self.settings = [each for first, rest in self.parts.items() for each in (first, *rest)]
        self.version = changes.version(self.settings)
        super().__init__(data, initial={"seen": self.version, **self.shown()})

    def shown(self) -> dict[str, Any]:
        return {}

    def values(self) -> dict[Setting, str]:
        raise NotImplementedError

    def test_typed(self) -> str:
        raise NotImplementedError

    def test_in_use(self, setting: Setting) -> str:
        raise NotImplementedError

    def save(self) -> str:
        """What to tell the person. It is empty if the test failed, and the form then says why."""
        values = self.values()
        changes.require_changeable(self.settings, self.cleaned_data["seen"])
        try:
            with masking((setting.value, value) for setting, value in values.items()):
                report = _("Saved, and in use. %(found)s") % {"found": self.test_typed()}
        except checks.Failed as failure:
            self.failed_its_test = True
            if not self.data.get("anyway"):
                self.add_error(None, _("Nothing was saved. %(reason)s") % {"reason": failure})
                self.fields["anyway"] = forms.BooleanField(label=_("Save even if the test fails"), required=False)
                return ""
            report = _("Saved, though the test failed. %(reason)s") % {"reason": failure}
        changes.require_changeable(self.settings, self.cleaned_data["seen"])  # a test can take many seconds
        changes.store(values, actor=Actor.of(self.user), note=_("Its test failed.") if self.failed_its_test else "")
        return report


class ModelForm(ConnectionForm):
    parts = {Setting.MODEL_KEY: (Setting.MODEL_WORKSPACE,)}

    key = SecretField(label=gettext_lazy("API key"), help_text=gettext_lazy("It begins with sk-ant-."))
    workspace = forms.CharField(
        label=gettext_lazy("Workspace ID (optional)"),
        help_text=gettext_lazy("Only for a key that belongs to no single workspace."),
        required=False,
        max_length=200,
        validators=[_ONE_WORD],
    )

    def shown(self) -> dict[str, Any]:
        with suppress(Unreadable):
            return {"workspace": Setting.MODEL_WORKSPACE.read()}
        return {}

    def values(self) -> dict[Setting, str]:
        return {Setting.MODEL_KEY: self.cleaned_data["key"], Setting.MODEL_WORKSPACE: self.cleaned_data["workspace"]}

    def test_typed(self) -> str:
        return checks.model(self._model(), Key(self.cleaned_data["key"], self.cleaned_data["workspace"]))

    def test_in_use(self, setting: Setting) -> str:
        return checks.model(self._model())

    def _model(self) -> str:
        """One that the fleets use, as a gateway or a key may not serve the default."""
        fleets = Fleet.objects.filter(archived_at=None)
        used = {model for fleet in fleets for _path, model in model_choice.named(fleet.spec)}
        return DEFAULT_MODEL if DEFAULT_MODEL in used else min(used, default=DEFAULT_MODEL)


class SlackForm(ConnectionForm):
    parts = {Setting.SLACK_BOT_TOKEN: (), Setting.SLACK_APP_TOKEN: (), Setting.SLACK_SIGNING_SECRET: ()}
    wide = ("slack_bot_token", "anyway")

    slack_bot_token = SecretField(
        label=gettext_lazy("Bot token"),
        help_text=gettext_lazy("For posting. It begins with xoxb-, and is under OAuth & Permissions."),
        required=False,
    )
    slack_app_token = SecretField(
        label=gettext_lazy("App-level token"),
        help_text=gettext_lazy("For mentions by Socket Mode. It begins with xapp-, and is under Basic Information."),
        required=False,
    )
    slack_signing_secret = SecretField(
        label=gettext_lazy("Signing secret"),
        help_text=gettext_lazy("For mentions by the Events API instead. It is under Basic Information."),
        required=False,
    )

    def clean(self) -> None:
        for name, wrong in {"slack_bot_token": "xapp-", "slack_app_token": "xox", "slack_signing_secret": "x"}.items():
            if self.cleaned_data.get(name, "").startswith(wrong):
                self.add_error(name, _("This is one of Slack's other tokens."))
        if not self.errors and not self.values():
            raise forms.ValidationError(_("Fill in at least one. A field that is left empty stays as it is."))

    def values(self) -> dict[Setting, str]:
        return {setting: value for setting in self.parts if (value := self.cleaned_data[setting.value.lower()])}

    def test_typed(self) -> str:
        return self._test(self.values())

    def test_in_use(self, setting: Setting) -> str:
        return self._test({setting: setting.read()})

    def _test(self, values: dict[Setting, str]) -> str:
        tests: dict[Setting, Callable[[str], str]] = {
            Setting.SLACK_BOT_TOKEN: checks.slack_bot,
            Setting.SLACK_APP_TOKEN: checks.slack_socket,
            Setting.SLACK_SIGNING_SECRET: lambda secret: _("Only a request from Slack can test the signing secret."),
        }
        return " ".join(test(values[setting]) for setting, test in tests.items() if values.get(setting))


class MailForm(ConnectionForm):
    parts = {Setting.MAIL_SERVER: (Setting.MAIL_PASSWORD,)}

    host = forms.RegexField(
        r"^([\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F]*)\Z",
        label=gettext_lazy("SMTP server"),
        strip=True,
        max_length=253,
        widget=forms.TextInput({"placeholder": "smtp.example.com"}),
        error_messages={"invalid": gettext_lazy("Give the name alone, such as smtp.example.com.")},
    )
    port = forms.IntegerField(label=gettext_lazy("Port"), initial=587, min_value=1, max_value=65535)
    security = forms.ChoiceField(label=gettext_lazy("Encryption"), choices=Security.choices)
    username = forms.CharField(
        label=gettext_lazy("User name (optional)"),
        required=False,
        max_length=254,
        validators=[_PLAIN],
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    password = SecretField(label=gettext_lazy("Password"), required=False, strip=False, validators=[_PLAIN])
    sender = forms.CharField(
        label=gettext_lazy("Send from"),
        help_text=gettext_lazy("An address that the server lets you use. Saving sends you a test mail."),
        max_length=254,
        widget=forms.TextInput({"placeholder": "fleetdash@example.com"}),
    )

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data, user)
        if self.initial.get("username"):
            self.fields["password"].help_text = _("Leave it empty to keep it, if you change only the sender.")

    def shown(self) -> dict[str, Any]:
        stored = self._stored()
        return asdict(replace(stored, password="")) if stored else {}

    def clean_sender(self) -> str:
        sender: str = self.cleaned_data["sender"]
        validate_email(parseaddr(sender)[1] if sender.isprintable() else "")
        return sender

    def clean(self) -> None:
        if self.errors:
            return
        typed = self._typed()
        if typed.password and not typed.username:
            self.add_error("username", _("A password needs a user name."))
        elif typed.username and not typed.password:
            # The stored one goes only where it went before, or this form would be a way to read it.
            stored = self._stored()
            if stored and replace(stored, sender=typed.sender, password="") == typed:
                self.cleaned_data["password"] = stored.password
            else:
                self.add_error("password", _("Enter the password for this server and user name."))

    def values(self) -> dict[Setting, str]:
        return self._typed().as_settings()

    def test_typed(self) -> str:
        return checks.mail_server(self._typed(), to=self.user.email)

    def test_in_use(self, setting: Setting) -> str:
        return checks.mail_server(to=self.user.email)

    def _typed(self) -> MailServer:
        return MailServer(**{name: value for name, value in self.cleaned_data.items() if name != "seen"})

    def _stored(self) -> MailServer | None:
        with suppress(Unreadable):
            return MailServer.in_use() if Setting.MAIL_SERVER.chosen else None
        return None


class ConfinementForm(forms.Form):
    serves = forms.ChoiceField(
        label=gettext_lazy("It serves"),
        choices=[("all", gettext_lazy("Every fleet, also those made later")), ("some", gettext_lazy("Only these"))],
        widget=forms.RadioSelect,
    )
    fleets = forms.ModelMultipleChoiceField(
        Fleet.objects.order_by("slug"),
        label=gettext_lazy("Fleets"),
        to_field_name="slug",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    seen = forms.CharField(widget=forms.HiddenInput)

    def clean(self) -> None:
        if self.cleaned_data.get("serves") == "all" and self.cleaned_data.get("fleets") and not self.initial["fleets"]:
            raise forms.ValidationError(_("You ticked fleets. Choose “Only these” to confine it to them."))
