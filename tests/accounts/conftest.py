import pytest
from django.test import Client

from apps.accounts.models import User
from apps.vault import keys
from tests.support.signing_in import PASSWORD, sign_in


@pytest.fixture
def owner(db):
    return User.objects.create_user("owner@example.com", PASSWORD)


@pytest.fixture
def administrator(db):
    """A browser in which an administrator has just given their password."""
    User.objects.create_superuser("administrator@example.com", PASSWORD)
    browser = Client(SERVER_NAME="localhost")
    sign_in(browser, "administrator@example.com")
    return browser


@pytest.fixture
def lose_key(settings, tmp_path):
    settings.FLEETDASH_HOME = tmp_path
    return lambda: keys.file().unlink()
