"""Where each connection's value comes from, for the pages and `doctor`. Nothing here calls a service."""

from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from apps.llm import hosts
from apps.vault import loaded
from apps.vault.connections import Setting


@dataclass(frozen=True)
class Standing:
    setting: Setting
    stored: loaded.Value | None
    in_environment: bool

    @property
    def is_set(self) -> bool:
        return bool(self.stored or self.in_environment)

    @property
    def state(self) -> str:
        return "bad" if self.stored and self.stored.problem else "good" if self.is_set else "none"

    @property
    def word(self) -> str:
        if self.stored:
            return _("Cannot be read") if self.stored.problem else _("Set here")
        return _("From the environment") if self.in_environment else _("Not set")


def of(setting: Setting) -> Standing:
    if setting != Setting.MODEL_KEY:
        return Standing(setting, setting.stored, bool(setting.in_environment))
    if settings.FLEETDASH_MODEL_HOST != "anthropic":
        return Standing(setting, None, not hosts.missing_credentials())
    return Standing(setting, setting.stored, hosts.in_environment())
