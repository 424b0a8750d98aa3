import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from apps.accounts.models import User


class Reader:
    """Someone who is signed in, and reads pages."""

    def __init__(self, client):
        self.client = client

    def html(self, url, status=200, /, **query):
        response = self.client.get(url, query or None)
        assert response.status_code == status
        return response.text

    def text(self, url, status=200, /, **query):
        return " ".join(html.unescape(strip_tags(self.html(url, status, **query))).split())

    def ids(self, prefix, url, **query):
        return re.findall(rf'id="{prefix}-([0-9a-f-]+)"', self.html(url, **query))

    def link(self, url, words, **query):
        return html.unescape(re.search(rf'(?:href|hx-get)="([^"]*)"[^>]*>{words}', self.html(url, **query))[1])

    def queries(self, url):
        self.html(url)
        with CaptureQueriesContext(connection) as made:
            self.html(url)
        return len(made)


@pytest.fixture
def reader(client, db):
    client.force_login(User.objects.create_superuser("engineer@example.com", None))
    return Reader(client)


@pytest.fixture
def fleet(crew, outside):
    return crew.apply({"a": outside.role("a"), "b": outside.role("b")})
