import ssl
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from django.core.exceptions import ImproperlyConfigured

from apps.core import clock
from apps.outbox.sender import send_due
from fleetdash import environment
from tests.support.mail import Mailbox
from tests.support.services import Certificate


def test_a_mail_arrives_as_text_and_as_html(mailbox, post):
    message = post("Prüfung: **59** <script>x</script> ![](http://a.example/p)", email="a@example.com", link="/runs/1/")
    send_due()
    [(recipients, mail)] = mailbox.received
    html = mail.get_body("html").get_content()
    assert (recipients, mail["Subject"]) == (["a@example.com"], "Briefing")
    assert str(message.id) in mail["Message-ID"]
    assert "Prüfung: **59**" in mail.get_body("plain").get_content()
    assert "<strong>59</strong> &lt;script&gt;" in html
    assert 'href="http://127.0.0.1:8000/runs/1/"' in html
    assert "<img" not in html


def test_a_subject_cannot_add_a_header(mailbox, post):
    post(subject="Hello\r\nBcc: b@example.com\u2028x", email="a@example.com")
    send_due()
    [(recipients, mail)] = mailbox.received
    assert (recipients, mail["Bcc"], mail["Subject"]) == (["a@example.com"], None, "Hello Bcc: b@example.com x")


@pytest.mark.parametrize("address", ["a@example.com\nBcc: b@example.com", "a@example.com, b@example.com"])
def test_an_address_cannot_add_a_recipient(mailbox, post, address):
    message = post(email=address)
    send_due()
    message.refresh_from_db()
    assert (message.status, mailbox.received) == ("failed", [])
    assert "is not an email address" in message.error


def test_without_a_mail_server_it_fails_once_and_says_what_to_set(post):
    message = post(email="a@example.com")
    send_due()
    message.refresh_from_db()
    assert (message.status, message.attempts.count()) == ("failed", 1)
    assert "EMAIL_URL" in message.error


@pytest.mark.parametrize(("refusal", "status"), [("451 Try later", "sent"), ("550 No such user", "failed")])
def test_only_a_retryable_refusal_is_tried_again(mailbox, post, refusal, status):
    mailbox.refusals = [refusal]
    message = post(email="a@example.com")
    send_due()
    with clock.travel(timedelta(seconds=2)):
        send_due()
    message.refresh_from_db()
    assert message.status == status
    assert refusal[4:] in message.attempts.first().error


def test_a_mail_server_that_is_down_is_tried_again(port, post):
    message = post(email="a@example.com")
    send_due()
    message.refresh_from_db()
    assert message.status == "pending"
    assert "could not be reached" in message.error


def test_an_invitation_is_erased_once_sent(mailbox, post):
    message = post("Welcome", email="a@example.com", purpose="invitation", link="/join/one-time/")
    send_due()
    message.refresh_from_db()
    assert "/join/one-time/" in mailbox.received[0][1].get_body("plain").get_content()
    assert (message.status, message.text, message.link) == ("sent", "", "")


@pytest.mark.parametrize("url", ["mail.example.com", "smtp://user:hunter2@host:port"])
def test_a_bad_email_url_is_named_without_its_password(url):
    with pytest.raises(ImproperlyConfigured, match=r"^EMAIL_URL must look like \S+$"):
        environment.mail_server(url)


@pytest.mark.parametrize(
    ("url", "port", "from_the_start"),
    [("smtps://host", 465, True), ("smtp+ssl://host", 465, True), ("smtps://host:587", 587, False)],
)
def test_the_port_and_the_kind_of_tls(url, port, from_the_start):
    config = environment.mail_server(url)
    assert (config["EMAIL_PORT"], config.get("EMAIL_USE_SSL", False)) == (port, from_the_start)
    assert config.get("EMAIL_USE_TLS", False) is not from_the_start


@pytest.mark.parametrize("trusted", [True, False])
def test_smtps_is_tls_from_the_start_with_a_verified_certificate(port, post, settings, tmp_path, monkeypatch, trusted):
    certificate, context = Certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.path, certificate.key)
    for name, value in environment.mail_server(f"smtps://127.0.0.1:{port}").items():
        setattr(settings, name, value)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port, server_hostname="test", ssl_context=context)
    server.start()
    try:
        post(email="a@example.com")
        send_due()
    finally:
        server.stop()
    assert len(server.handler.received) == trusted
