import pytest
from django.core.exceptions import ImproperlyConfigured

from fleetdash import environment


def test_hosts_are_read_as_compose_writes_them(monkeypatch):
    monkeypatch.setenv("FLEETDASH_HOSTS", "web, Fleetdash.internal,[::2],")
    assert environment.internal_hosts() == ["web", "fleetdash.internal", "[::2]"]


@pytest.mark.parametrize("host", ["web:8000", "http://web", "*"])
def test_a_host_that_could_never_match_or_always_would_is_refused(monkeypatch, host):
    monkeypatch.setenv("FLEETDASH_HOSTS", host)
    with pytest.raises(ImproperlyConfigured, match="no scheme, port or wildcard"):
        environment.internal_hosts()
