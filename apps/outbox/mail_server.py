"""The mail server: the one that was set in the browser, or else the one that EMAIL_URL names."""

import json
from dataclasses import dataclass, field
from typing import Self

from django.conf import settings
from django.core.mail import get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from apps.vault.connections import Setting


class Security(TextChoices):
    STARTTLS = "starttls", _("STARTTLS, usually on port 587")
    TLS = "tls", _("TLS from the start, usually on port 465")
    NONE = "none", _("None, for a server on your own network")


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    security: str
    sender: str
    username: str = ""
    password: str = field(default="", repr=False)
    backend: str = "django.core.mail.backends.smtp.EmailBackend"

    @classmethod
    def in_use(cls) -> Self | None:
        """Raises `Unreadable`."""
        if stored := Setting.MAIL_SERVER.chosen:
            return cls(**json.loads(stored.read()), password=Setting.MAIL_PASSWORD.read())
        if not settings.EMAIL_URL:
            return None
        tls = Security.STARTTLS if settings.EMAIL_USE_TLS else Security.NONE
        return cls(
            settings.EMAIL_HOST,
            settings.EMAIL_PORT,
            Security.TLS if settings.EMAIL_USE_SSL else tls,
            settings.DEFAULT_FROM_EMAIL,
            settings.EMAIL_HOST_USER,
            settings.EMAIL_HOST_PASSWORD,
            settings.EMAIL_BACKEND,
        )

    def as_settings(self) -> dict[Setting, str]:
        """The password stands apart, so that it is masked."""
        server = {name: getattr(self, name) for name in ("host", "port", "security", "sender", "username")}
        return {Setting.MAIL_SERVER: json.dumps(server), Setting.MAIL_PASSWORD: self.password}

    def connection(self, timeout: float) -> BaseEmailBackend:
        return get_connection(
            self.backend,
            host=self.host,
            port=self.port,
            username=self.username,
            password=self.password,
            use_tls=self.security == Security.STARTTLS,
            use_ssl=self.security == Security.TLS,
            timeout=timeout,
        )
