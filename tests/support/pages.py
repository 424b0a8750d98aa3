"""Short ways to look at pages as one person or another."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import User

OWNER, ROLE_OWNER, VIEWER = "owner@example.com", "role-owner@example.com", "viewer@example.com"
MARKUP = "<img src=x onerror=alert(1)>"


def sign_in(client, email):
    client.force_login(User.objects.get(email=email))


def sign_in_as_viewer(client, fleet):
    fleet.memberships.create(user=User.objects.create_user(VIEWER))
    sign_in(client, VIEWER)


def queries(client, path):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(path).status_code == 200
    return len(captured)


def post(client, path, back="/", **fields):
    """The page that the browser shows afterwards, with its message."""
    return client.post(path, fields, follow=True, headers={"Referer": back}).text


def shows_as_text(html):
    return "&lt;img src=x" in html and MARKUP not in html
