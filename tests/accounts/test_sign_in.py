from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth import get_user
from django.core.management import CommandError
from django.test import Client

from apps.accounts import sign_in_links, throttle, users
from apps.accounts.models import AuditEntry, User
from apps.core import clock
from tests.support.signing_in import PASSWORD, logged, printed_path, sign_in

pytestmark = pytest.mark.django_db


def test_the_address_may_be_typed_in_any_case(client, owner):
    assert sign_in(client, " Owner@Example.com ").status_code == 302
    assert get_user(client) == owner
    client.post("/sign-out/")
    assert not get_user(client).is_authenticated


@pytest.mark.parametrize("email", ["owner@example.com", "stranger@example.com"])
def test_a_wrong_password_and_an_unknown_address_read_the_same(client, owner, email):
    page = sign_in(client, email, "wrong").text
    assert "do not go together" in page
    assert email in page


def test_guessing_stops_at_the_limit_and_may_go_on_after_the_window(client, owner):
    for _ in range(throttle.TRIES_FOR_AN_ACCOUNT):
        assert sign_in(client, password="wrong").status_code == 200
    assert sign_in(Client(), "OWNER@example.com", REMOTE_ADDR="192.0.2.7").status_code == 429
    with clock.travel(throttle.WINDOW):
        assert sign_in(client).status_code == 302


def test_one_client_cannot_try_account_after_account(client, owner, monkeypatch):
    monkeypatch.setattr(throttle, "TRIES_FROM_A_CLIENT", 3)
    for _ in range(5):
        assert sign_in(Client()).status_code == 302, "signing in does not count"
    statuses = [sign_in(client, f"user{number}@example.com").status_code for number in range(4)]
    assert statuses == [200, 200, 200, 429]


@pytest.mark.parametrize(
    ("proxies", "guesser", "colleague", "status"),
    [
        (1, "192.0.2.1", "192.0.2.2", 302),
        (1, "198.51.100.{n}, 192.0.2.1", "198.51.100.1, 192.0.2.2", 302),
        (2, "192.0.2.1, 10.0.0.{n}", "192.0.2.2, 10.0.0.1", 302),
        (1, "192.0.2.1:500{n}", "192.0.2.2:5001", 302),
        (1, "[2001:db8:0:1::{n}]:443", "2001:db8:0:2::1", 302),
        (1, "::ffff:192.0.2.1", "::ffff:192.0.2.2", 302),
        (1, "", "192.0.2.2", 302),
        (0, "192.0.2.{n}", "192.0.2.99", 429),
    ],
)
def test_guesses_are_counted_by_the_client_behind_the_proxies(
    client, owner, monkeypatch, settings, proxies, guesser, colleague, status
):
    monkeypatch.setattr(throttle, "TRIES_FROM_A_CLIENT", 2)
    settings.FLEETDASH_PROXIES = proxies
    guesses = [sign_in(client, f"user{n}@example.com", HTTP_X_FORWARDED_FOR=guesser.format(n=n)) for n in range(3)]
    assert [guess.status_code for guess in guesses] == [200, 200, 429]
    assert sign_in(client, HTTP_X_FORWARDED_FOR=colleague).status_code == status


def test_a_sign_in_link_works_once_and_outlasts_a_link_checker(client, owner):
    path = sign_in_links.path_for(owner, next="/profile/?a=b")
    Client().head(path)
    assert client.get(path).url == "/profile/?a=b"
    assert get_user(client) == owner
    assert Client().get(path).status_code == 404
    assert client.get(path).url == "/profile/?a=b"


@pytest.mark.parametrize("target", ["https://example.com/", "//example.com/", "/\\example.com", "no-such-view"])
def test_a_link_leads_nowhere_else(client, owner, target):
    assert client.get(sign_in_links.path_for(owner, next=target)).url == "/"


def test_a_link_expires_and_serves_one_purpose(client, owner):
    path = sign_in_links.path_for(owner)
    assert client.get(path.replace("sign-in/link", "password")).status_code == 404
    with clock.travel(sign_in_links.SIGN_IN_LIFETIME):
        assert client.get(path).status_code == 404


def test_a_switched_off_account_has_no_way_in(client, owner):
    path = sign_in_links.path_for(owner)
    User.objects.update(is_active=False)
    assert client.get(path).status_code == 404
    assert sign_in(client).status_code == 200


def test_the_first_user_is_an_administrator_and_ends_every_such_link(client):
    named_in_a_file = users.invited("owner@example.com")
    path, other = urlsplit(sign_in_links.welcome().split()[-1]).path, printed_path()
    page = client.post(path, {"name": "First", "email": "owner@example.com", "password": "short"}).text
    assert "too short" in page
    assert 'value="First"' in page
    client.post(path, {"name": "First", "email": "Owner@example.com", "password": PASSWORD})
    assert get_user(client) == named_in_a_file
    assert get_user(client).is_superuser
    assert [Client().get(link).status_code for link in (path, other)] == [404, 404]
    assert sign_in_links.welcome() == ""


def test_a_printed_password_link_lifts_the_throttle_and_signs_other_browsers_out(client, owner):
    elsewhere = Client()
    elsewhere.force_login(owner)
    for _ in range(throttle.TRIES_FOR_AN_ACCOUNT):
        sign_in(client, password="wrong")
    path = printed_path("owner@example.com", "--password")
    assert client.get(path).status_code == 200
    client.post(path, {"password": "another long one"})
    assert not get_user(elsewhere).is_authenticated
    assert sign_in(Client(), password="another long one").status_code == 302


def test_the_command_can_name_an_administrator_when_none_is_left(client, owner):
    client.get(printed_path("owner@example.com", "--administrator"))
    assert get_user(client).is_superuser


def test_the_command_names_the_nearest_address(owner):
    with pytest.raises(CommandError, match=r"Did you mean 'owner@example\.com'"):
        printed_path("ower@example.com")


def test_changing_the_password_needs_the_current_one(client, owner):
    client.force_login(owner)
    refused = client.post("/profile/", {"current_password": "wrong", "new_password": "another long one"})
    assert "not your current password" in refused.text
    client.post("/profile/", {"current_password": PASSWORD, "new_password": "another long one"})
    assert get_user(client).check_password("another long one")


def test_an_away_date_is_logged_and_ends_by_itself(client, owner):
    client.force_login(owner)
    today = clock.now().date()
    assert "That day is over" in client.post("/profile/", {"away_until": today - timedelta(days=1)}).text
    client.post("/profile/", {"away_until": today})
    assert get_user(client).is_away
    assert AuditEntry.objects.get(action="user.edit").after["away_until"] == today.isoformat()
    with clock.travel(timedelta(days=1)):
        assert not get_user(client).is_away


def test_signing_in_and_out_and_wrong_passwords_are_logged_with_the_client(client, owner, settings):
    settings.FLEETDASH_PROXIES = 1
    client.defaults["HTTP_X_FORWARDED_FOR"] = "198.51.100.9, 192.0.2.1"
    sign_in(client, password="wrong")
    sign_in(client, "stranger@example.com")
    sign_in(client)
    client.post("/sign-out/")
    assert logged("user.sign_in_refused") == [(owner.email, "wrong password, from 192.0.2.1")]
    assert logged("user.sign_in") == [(owner.email, "a password, from 192.0.2.1")]
    assert logged("user.sign_out") == [(owner.email, "from 192.0.2.1")]


@pytest.mark.parametrize(("target", "reached"), [("/alerts/?a=b", "/alerts/?a=b"), ("https://example.com/", "/")])
def test_signing_in_leads_to_the_page_that_was_asked_for_if_it_is_ours(client, owner, target, reached):
    assert client.post("/sign-in/", {"email": owner.email, "password": PASSWORD, "next": target}).url == reached
