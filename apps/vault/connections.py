"""How the model, Slack and the mail server are reached. What was set in the browser wins over the environment."""

from django.conf import settings
from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from apps.vault import loaded


class Setting(TextChoices):
    MODEL_KEY = "ANTHROPIC_API_KEY", _("The model's key")
    MODEL_WORKSPACE = "ANTHROPIC_WORKSPACE_ID", _("The workspace of the model's key")
    SLACK_BOT_TOKEN = "SLACK_BOT_TOKEN", _("Slack's bot token")
    SLACK_APP_TOKEN = "SLACK_APP_TOKEN", _("Slack's app-level token")
    SLACK_SIGNING_SECRET = "SLACK_SIGNING_SECRET", _("Slack's signing secret")
    MAIL_SERVER = "EMAIL_URL", _("The mail server")
    MAIL_PASSWORD = "EMAIL_PASSWORD", _("The mail server's password")

    @property
    def entry(self) -> str:
        return f"connection/{self.value}"

    @property
    def stored(self) -> loaded.Value | None:
        return None if are_ignored() else loaded.current().get(self.entry)

    @property
    def in_environment(self) -> str:
        """Not for the model: the SDK has many ways to sign in, and reads them itself."""
        return getattr(settings, self.value, "")

    @property
    def is_set(self) -> bool:
        return bool(self.stored or self.in_environment)

    @property
    def chosen(self) -> loaded.Value | None:
        """The stored value, unless it cannot be read and the environment has one, as where CI restores a backup."""
        stored = self.stored
        return None if stored and stored.problem and self.in_environment else stored

    def read(self) -> str:
        """Raises `Unreadable`."""
        return chosen.read() if (chosen := self.chosen) else self.in_environment


def are_ignored() -> bool:
    """The demo's runs must reach no real model, channel or mailbox by way of these."""
    return settings.FLEETDASH_DEMO or settings.FLEETDASH_SIMULATED_MODEL
