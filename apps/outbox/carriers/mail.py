"""Mail, as plain text and as HTML."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from email.utils import parseaddr
from functools import partial

from django.core.exceptions import ValidationError
from django.core.mail import EmailMultiAlternatives
from django.core.validators import validate_email
from django.utils.html import format_html

from apps.outbox import markdown
from apps.outbox.carriers.base import TIMEOUT_SECONDS, Part, Undelivered
from apps.outbox.mail_server import MailServer
from apps.outbox.models import Message


def parts(message: Message) -> list[Part]:
    if (server := MailServer.in_use()) is None:
        raise Undelivered(
            "No mail server is set up. An administrator sets one under Connections, or in EMAIL_URL. "
            "Then send this again.",
            permanent=True,
        )
    try:
        validate_email(message.address)
    except ValidationError:
        raise Undelivered(f"{message.address!r} is not an email address.", permanent=True) from None
    domain = parseaddr(server.sender)[1].rpartition("@")[2]
    mail = EmailMultiAlternatives(
        message.subject,
        "\n\n".join(filter(None, [message.markdown, message.link])),
        from_email=server.sender,
        to=[message.address],
        headers={"Message-ID": f"<{message.id}@{domain}>", "Auto-Submitted": "auto-generated"},
        connection=server.connection(TIMEOUT_SECONDS),
    )
    link = format_html('<p><a href="{}">Open in fleetdash</a></p>', message.link) if message.link else ""
    mail.attach_alternative(markdown.parser().render(message.markdown) + link, "text/html")
    return [partial(_send, mail)]


def _send(mail: EmailMultiAlternatives) -> None:
    with closing(mail.get_connection()), explained():  # Django leaves it open when signing in fails
        mail.send()


@contextmanager
def explained() -> Iterator[None]:
    """Turns whatever a session with the server raises into `Undelivered`."""
    try:
        yield
    except smtplib.SMTPRecipientsRefused as refusal:
        raise _refused(*next(iter(refusal.recipients.values()))) from None
    except smtplib.SMTPResponseException as refusal:
        raise _refused(refusal.smtp_code, refusal.smtp_error) from None
    except (smtplib.SMTPNotSupportedError, ssl.SSLCertVerificationError, ValueError) as error:
        raise Undelivered(f"The mail cannot be sent with these settings: {error}", permanent=True) from None
    except OSError as error:
        raise Undelivered(f"The mail server could not be reached: {error.strerror or error}.") from None


def _refused(code: int, words: bytes | str) -> Undelivered:
    words = words.decode(errors="replace") if isinstance(words, bytes) else words
    return Undelivered(f"The mail server answered {code}: {words}", permanent=code >= 500)
