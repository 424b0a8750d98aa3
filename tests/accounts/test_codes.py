import json

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client

from apps.accounts import sessions, sign_in_links, throttle
from apps.accounts.models import AuditEntry, CacheEntry, SignInSettings, User
from apps.core import clock
from apps.vault.models import Entry
from tests.support.authenticator import set_up_codes
from tests.support.pages import queries
from tests.support.signing_in import PASSWORD, SETTINGS, change, is_in, logged, printed_path, sign_in

CODE, ON, OFF, RECOVERY = "/sign-in/code/", "/profile/codes/on/", "/profile/codes/off/", "/profile/codes/recovery/"


@pytest.fixture
def phone(client, owner):
    """The owner's, whose browser `client` stays signed in."""
    sign_in(client)
    return set_up_codes(client)


@pytest.fixture
def required(administrator):
    set_up_codes(administrator)
    assert "Saved" in change(administrator, "codes_required")


def with_code(code, email="owner@example.com"):
    browser = Client()
    assert sign_in(browser, email).url == CODE
    browser.answer = browser.post(CODE, {"code": code})
    return browser


def test_a_password_alone_opens_nothing_and_the_code_leads_on(phone):
    browser = Client()
    browser.post("/sign-in/", {"email": "owner@example.com", "password": PASSWORD, "next": "/alerts/"})
    for page in ("/", "/admin/", "/admin/login/", ON, OFF, RECOVERY):
        assert browser.get(page, follow=True).request["PATH_INFO"] == CODE
    assert "Enter a code" in browser.post(CODE, follow=True, headers={"Referer": CODE}).text
    assert "That code is wrong" in browser.post(CODE, {"code": phone.code(-120)}).text
    assert browser.post(CODE, {"code": phone.code()}).url == "/alerts/"
    assert is_in(browser)
    assert logged("user.sign_in")[-1] == ("owner@example.com", "a password and a code, from 127.0.0.1")
    assert logged("user.sign_in_refused") == [("owner@example.com", "wrong code, from 127.0.0.1")]


def test_a_session_that_gave_a_code_costs_no_more_queries(phone):
    with_a_code, without = with_code(phone.code()), Client()
    without.force_login(User.objects.create_user("other@example.com"))
    assert queries(with_a_code, "/jump/") == queries(without, "/jump/")


def test_a_code_works_once_for_every_process(phone):
    code = phone.code()
    assert is_in(with_code(code))
    assert CacheEntry.objects.count() == 1
    assert not is_in(with_code(code))


def test_a_recovery_code_works_once_and_until_there_are_new_ones(client, phone):
    first, second, *others = phone.recovery_codes
    assert len(others) == 8
    assert [is_in(with_code(first)) for _ in range(2)] == [True, False]
    assert len(logged("user.recovery_code")) == 1
    assert second not in client.post(RECOVERY + "new/", follow=True).text
    assert not is_in(with_code(second))


def test_the_right_password_buys_no_more_guesses_at_the_code(phone):
    for _ in range(throttle.TRIES_FOR_AN_ACCOUNT):
        assert with_code("wrong").answer.status_code == 200
    assert with_code(phone.code()).answer.status_code == 429
    with clock.travel(throttle.WINDOW):
        assert is_in(with_code(phone.code()))


def test_a_new_password_from_a_link_still_needs_the_code(client, owner, phone):
    for browser in (Client(), client):
        assert browser.post(sign_in_links.password_path_for(owner), {"password": "another long one"}).url == CODE
        assert not is_in(browser)
    browser.post(CODE, {"code": phone.code()})
    assert is_in(browser)


def test_only_an_administrator_s_link_from_the_server_skips_the_code(client, phone):
    assert Client().get(printed_path("owner@example.com")).url == CODE
    rescued = Client()
    assert (
        "If you lost your phone" in rescued.get(printed_path("owner@example.com", "--administrator"), follow=True).text
    )
    assert logged("user.sign_in")[-1][1] == "a link from the server, without a code, from 127.0.0.1"


def test_the_secrets_are_stored_encrypted_outlive_a_new_key_and_go_with_the_codes(client, lose_key, phone):
    stored = [*Authenticator.objects.values(), *Entry.objects.values(), *AuditEntry.objects.values()]
    assert phone.key not in json.dumps([stored, [each.get_decoded() for each in Session.objects.all()]], default=str)
    call_command("rekey")
    assert is_in(with_code(phone.code()))
    client.post(OFF)
    assert not Entry.objects.exists()
    assert is_in(client)
    assert sign_in(Client()).url == "/"


def test_later_changes_ask_who_is_at_the_browser(client, owner):
    sign_in(client)
    with clock.travel(sessions.RECENT):
        asked = client.get(ON).url
        assert "not your current password" in client.post(asked, {"password": "wrong"}).text
        assert client.post(asked, {"password": PASSWORD}).url == ON
        phone = set_up_codes(client)
    browser = with_code(phone.code())
    with clock.travel(sessions.RECENT):
        assert browser.get(RECOVERY).url == f"/profile/confirm/code/?next={RECOVERY.replace('/', '%2F')}"
        assert browser.post(OFF).url.startswith("/profile/confirm/code/")
        assert Authenticator.objects.exists()
        assert (
            phone.recovery_codes[0]
            in browser.post(browser.get(RECOVERY).url, {"code": phone.code(30)}, follow=True).text
        )


def test_an_administrator_needs_codes_before_requiring_them(administrator):
    assert "for yourself first" in change(administrator, "codes_required")
    assert not SignInSettings.current().codes_required


def test_once_required_every_page_leads_to_setting_them_up(client, owner, administrator):
    sign_in(client)
    set_up_codes(administrator)
    change(administrator, "codes_required")
    assert AuditEntry.objects.get(action="sign_in.rules").after == {"codes_required": True}
    assert {client.get(page).url for page in ("/", "/admin/", "/profile/", "/jump/?q=a")} == {ON}
    assert client.post("/profile/", {"name": "Changed"}).url == ON
    assert client.get("/alerts/", headers={"HX-Request": "true"})["HX-Redirect"] == ON
    assert client.get("/api/v1/fleets").status_code == 401
    assert not User.objects.filter(name="Changed").exists()
    set_up_codes(client)
    assert is_in(client)
    assert client.post(OFF, follow=True).request["PATH_INFO"] == ON


def test_once_required_a_session_that_never_gave_a_code_ends(client, owner, required):
    earlier = Client()
    earlier.force_login(owner)
    sign_in(client)
    set_up_codes(client)
    assert earlier.get("/").url.startswith("/sign-in/")


def test_a_reset_signs_the_lost_phone_out_and_lets_its_owner_begin_again(client, owner, phone, administrator):
    page = f"/admin/accounts/user/{owner.pk}/"
    assert "Reset their codes" in administrator.get(page + "change/").text
    administrator.post(page + "reset-codes/")
    assert not is_in(client)
    assert sign_in(client).url == "/"
    assert is_in(client)
    assert logged("user.codes_reset") == [(owner.email, "")]


def test_without_the_encryption_key_the_page_says_so_and_the_link_rescues(lose_key, required):
    lose_key()
    assert "encryption key is missing or wrong" in with_code("123456", "administrator@example.com").answer.text
    rescued = Client()
    rescued.get(printed_path("administrator@example.com"))
    assert rescued.get(SETTINGS).status_code == 200
    assert rescued.get(RECOVERY).status_code == 409
    rescued.post(OFF)
    assert is_in(with_code(set_up_codes(rescued).code(), "administrator@example.com"))


def test_a_rescue_is_exempt_from_codes_for_an_hour(required):
    rescued = Client()
    rescued.get(printed_path("administrator@example.com"))
    assert is_in(rescued)
    with clock.travel(sessions.RESCUE_LASTS):
        assert not is_in(rescued)
