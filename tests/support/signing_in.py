"""Short ways through the sign-in pages."""

from io import StringIO
from urllib.parse import urlsplit

from django.core.management import call_command

from apps.accounts.models import AuditEntry

PASSWORD = "a long enough one"
SETTINGS = "/sign-in-settings/"


def sign_in(client, email="owner@example.com", password=PASSWORD, **extra):
    return client.post("/sign-in/", {"email": email, "password": password}, **extra)


def is_in(client):
    return client.get("/profile/").status_code == 200


def change(browser, what, to="on"):
    return browser.post(SETTINGS, {"do": what, "to": to}, follow=True, headers={"Referer": SETTINGS}).text


def printed_path(*arguments):
    out = StringIO()
    call_command("link", *arguments, stdout=out)
    return urlsplit(out.getvalue().strip()).path


def logged(action):
    return list(AuditEntry.objects.filter(action=action).order_by("pk").values_list("subject", "note"))
