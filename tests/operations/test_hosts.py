import runpy
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from fleetdash import environment


def test_hosts_are_read_as_compose_writes_them(monkeypatch):
    monkeypatch.setenv("FLEETDASH_HOSTS", "web, Fleetdash.internal,[::2],")
    assert environment.internal_hosts() == ["web", "fleetdash.internal", "[::2]"]


@pytest.mark.parametrize("host", ["web:8000", "http://web", "*"])
def test_a_host_that_could_never_match_or_always_would_is_refused(monkeypatch, host):
    monkeypatch.setenv("FLEETDASH_HOSTS", host)
    with pytest.raises(ImproperlyConfigured, match="no scheme, port or wildcard"):
        environment.internal_hosts()


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("agents.example.com", "https://agents.example.com", 302),  # the proxy ended TLS, and did not say so
        ("web:8000", "https://agents.example.com", 302),
        ("web:8000", "http://web:8000", 302),
        ("web:8000", "https://other.example.com", 403),
    ],
)
def test_a_form_is_accepted_from_each_of_the_hosts(db, monkeypatch, settings, host, origin, status):
    monkeypatch.setenv("FLEETDASH_HOSTS", "web,agents.example.com")
    read = runpy.run_path(Path(environment.__file__).with_name("settings.py"))
    settings.ALLOWED_HOSTS, settings.CSRF_TRUSTED_ORIGINS = read["ALLOWED_HOSTS"], read["CSRF_TRUSTED_ORIGINS"]
    client = Client(enforce_csrf_checks=True, headers={"Host": host, "Origin": origin})
    token = client.get("/sign-in/").cookies["csrftoken"].value
    assert client.post("/sign-out/", {"csrfmiddlewaretoken": token}).status_code == status
