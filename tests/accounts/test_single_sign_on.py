import json

import pytest
from django.contrib.auth import get_user
from django.contrib.sessions.models import Session
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.test import Client

from apps.accounts import issuers, openid, providers, sign_in_links, users
from apps.accounts.models import AuditEntry, OneTimeLink, SignInSettings, User
from apps.backoffice import invitations
from apps.core.errors import Refused
from apps.outbox.models import Message
from apps.vault.models import Entry
from fleetdash import environment
from tests.support.authenticator import set_up_codes
from tests.support.openid import CALLBACK, running_provider
from tests.support.pages import MARKUP, shows_as_text
from tests.support.services import free_port
from tests.support.signing_in import PASSWORD, SETTINGS, change, is_in, logged, printed_path, sign_in
from tests.support.website import Website

pytestmark = pytest.mark.django_db

START, ADMINISTRATOR = "/sign-in/oidc/", "administrator@example.com"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def client():
    return Client(SERVER_NAME="localhost")


@pytest.fixture
def arrive(provider, settings, client):
    """With the provider in the environment: someone goes there, and comes back."""
    settings.FLEETDASH_OIDC = provider.register()
    return lambda email, **claims: client.get(provider.way_back(client.post(START), email, **claims))


@pytest.fixture
def save(provider, administrator):
    def save(values, email=ADMINISTRATOR):
        response = administrator.post(SETTINGS, {"do": "save", **values})
        return administrator.get(provider.way_back(response, email), follow=True).text

    return save


@pytest.fixture
def only_way_in(provider, administrator, save):
    save(values := provider.register())
    assert "Saved" in change(administrator, "provider_only")
    return values


def test_a_verified_address_signs_in_and_the_password_goes_on_working(provider, arrive, client, owner):
    assert "Continue with single sign-on" in client.get("/sign-in/").text
    going = client.post(START, {"next": "/alerts/"})
    assert "code_challenge=" in going.url
    assert client.get(provider.way_back(going, "Owner@Example.com")).url == "/alerts/"
    assert get_user(client) == owner
    assert logged("user.sign_in") == [(owner.email, "single sign-on, from 127.0.0.1")]
    assert sign_in(Client()).status_code == 302


@pytest.mark.parametrize(
    ("email", "claims", "said", "note"),
    [
        ("owner@example.com", {"email_verified": False}, "is verified", "not verified by the provider"),
        ("owner@example.com", {"email_verified": "false"}, "is verified", "not verified by the provider"),
        ("owner@example.com", {"email_verified": None}, "is verified", "not verified by the provider"),
        ("stranger@example.com", {}, "has no account here", "no such account"),
        ("\N{KELVIN SIGN}im@example.com", {}, "has no account here", "no such account"),
        ("left@example.com", {}, "is switched off", "switched off"),
    ],
)
def test_anyone_else_is_told_why_not(arrive, client, owner, email, claims, said, note):
    User.objects.create_user("left@example.com", is_active=False)
    User.objects.create_user("kim@example.com")
    refusal = arrive(email, **claims)
    assert (refusal.status_code, said in refusal.text, is_in(client)) == (403, True, False)
    assert logged("user.sign_in_refused") == [(email, f"{note}, from 127.0.0.1")]
    assert User.objects.count() == 3


def test_the_address_decides_each_time_and_stays_text(arrive, client, owner):
    arrive(owner.email)
    client.post("/sign-out/")
    assert shows_as_text(arrive(MARKUP).text)
    assert "gave no email address" in arrive(None).text


def test_someone_invited_joins_and_no_inviter_can_be_shown_a_link_for_them(arrive, client, owner):
    person = users.invited("new@example.com")
    earlier = sign_in_links.password_path_for(person)
    arrive(person.email, name="New Colleague")
    person = get_user(client)
    assert (person.name, person.is_invited) == ("New Colleague", False)
    assert "already has an account" in invitations.why_no_link(person, by=owner)
    assert Client().get(earlier).status_code == 404
    assert len(set_up_codes(client).recovery_codes) == 10, "they have no password to confirm"


def test_the_address_s_owner_takes_an_account_back_from_whoever_passed_its_link_on(arrive, client, owner):
    User.objects.update(vouched_for_by="inviter@example.com")
    inviter = Client()
    sign_in(inviter)
    arrive(owner.email)
    assert get_user(client).vouched_for_by == ""
    assert not is_in(inviter)
    assert sign_in(inviter).status_code == 200


def test_codes_are_asked_for_after_the_provider_too(arrive, client, owner):
    arrive(owner.email)
    phone = set_up_codes(client)
    client.post("/sign-out/")
    assert arrive(owner.email).url == "/sign-in/code/"
    assert not is_in(client)
    client.post("/sign-in/code/", {"code": phone.code()})
    assert logged("user.sign_in")[-1][1] == "single sign-on and a code, from 127.0.0.1"


def test_a_way_back_works_only_in_the_browser_that_set_out(provider, arrive, client, owner):
    way_back = provider.way_back(client.post(START), owner.email)
    assert "begun in another browser" in Client().get(way_back).text
    assert [client.get(way_back).url for _ in range(2)] == ["/", "/"]


def test_cancelling_at_the_provider_is_no_fault(arrive, client):
    state = client.post(START).url.split("state=")[1].split("&")[0]
    assert "was cancelled" in client.get(CALLBACK, {"state": state, "error": "access_denied"}).text


def test_a_wrong_secret_is_named(arrive, settings, owner):
    settings.FLEETDASH_OIDC["client_secret"] = "not the secret"
    refusal = arrive(owner.email)
    assert (refusal.status_code, "does not accept the client ID and secret" in refusal.text) == (502, True)


def test_a_provider_that_is_down_is_named(arrive, settings, client):
    settings.FLEETDASH_OIDC["issuer"] = f"http://127.0.0.1:{free_port()}"
    refusal = client.post(START)
    assert (refusal.status_code, "does not answer at" in refusal.text) == (502, True)


@pytest.mark.parametrize(
    ("discovery", "token", "said"),
    [
        (None, None, "answered 404"),
        ("<h1>Welcome</h1>", None, "is not OpenID Connect"),
        ({"issuer": "https://other.example"}, None, "calls itself https://other.example"),
        ({"token_endpoint": None}, None, "no https address as token_endpoint"),
        ({}, {"error": "invalid_grant"}, "200 (invalid_grant)"),
        ({}, {}, "gave no code or no token"),
        ({}, {"access_token": "a"}, "sent no ID token"),
        ({}, {"access_token": "a", "id_token": "b"}, "ID token is not valid"),
        ({}, {"access_token": "a", "expires_in": "soon"}, "is not OpenID Connect"),
    ],
)
def test_a_provider_that_answers_nonsense_is_named(settings, client, owner, discovery, token, said):
    with Website() as site:
        settings.FLEETDASH_OIDC = {"issuer": site.url, "client_id": "fleetdash", "client_secret": "a secret"}
        if isinstance(discovery, dict):
            discovery = json.dumps(
                {"issuer": site.url} | {name: f"{site.url}/{name}" for name in openid.ENDPOINTS} | discovery
            )
        if discovery:
            site.serve(issuers.DISCOVERY, discovery)
        person = {"sub": "1", "email": owner.email, "email_verified": True}
        site.serve("/token_endpoint", json.dumps(token), content_type="application/json")
        site.serve("/userinfo_endpoint", json.dumps(person))
        refusal = client.post(START)
        if token is not None:
            refusal = client.get(CALLBACK, {"state": refusal.url.split("state=")[1].split("&")[0], "code": "c"})
    assert (refusal.status_code, said in refusal.text, is_in(client)) == (502, True, False)


def test_an_administrator_sets_it_up_in_the_browser_and_the_secret_is_never_seen_again(provider, save, client, owner):
    values = provider.register()
    page = save(values | {"issuer": provider.issuer + issuers.DISCOVERY})
    assert "Single sign-on works" in page
    client.get(provider.way_back(client.post(START), owner.email))
    assert is_in(client)
    stored = [*SignInSettings.objects.values(), *Entry.objects.values(), *AuditEntry.objects.values()]
    assert values["client_secret"] not in f"{page}{stored}{[each.get_decoded() for each in Session.objects.all()]}"
    assert logged("sign_in.provider") == [(provider.issuer, "")]


def test_the_browser_s_provider_wins_over_the_environment_s_which_is_tested_without_being_stored(
    provider, arrive, save, administrator, settings
):
    administrator.get(provider.way_back(administrator.post(SETTINGS, {"do": "test"}), ADMINISTRATOR))
    assert "the only way in</button>" in administrator.get(SETTINGS).text
    assert not Entry.objects.exists()
    assert "wins over the environment" in save(values := provider.register())
    assert vars(providers.current()) == values
    change(administrator, "remove")
    assert vars(providers.current()) == settings.FLEETDASH_OIDC


def test_an_empty_secret_keeps_the_present_one_but_not_for_another_issuer(provider, save, administrator):
    save(values := provider.register())
    assert "Single sign-on works" in save(values | {"client_secret": ""})
    elsewhere = {"do": "save", "issuer": "http://127.0.0.1:1", "client_id": "a"}
    assert "Enter the secret" in administrator.post(SETTINGS, elsewhere).text
    assert "Give an https address" in administrator.post(SETTINGS, elsewhere | {"issuer": "http://id.example"}).text
    change(administrator, "remove")
    assert (providers.public_part(), Entry.objects.count()) == ({}, 0)


def test_it_becomes_the_only_way_in_only_once_it_has_let_the_administrator_in(provider, save, administrator):
    assert "with your own address first" in change(administrator, "provider_only")
    assert "not your address here" in save(provider.register(), "other@example.com")
    assert "with your own address first" in change(administrator, "provider_only")
    administrator.get(provider.way_back(administrator.post(SETTINGS, {"do": "test"}), ADMINISTRATOR))
    assert "Saved" in change(administrator, "provider_only")
    assert is_in(administrator)


def test_the_only_way_in_cannot_be_broken_or_removed(provider, only_way_in, save, administrator):
    assert "nothing was changed" in save(only_way_in | {"client_secret": "a slip"})
    assert "must let in your own address" in save(provider.register(), "other@example.com")
    assert "Allow passwords first" in change(administrator, "remove")
    assert vars(providers.current()) == only_way_in


def test_as_the_only_way_in_it_shuts_every_way_with_a_password(provider, save, administrator, client, owner, port):
    earlier, link = Client(), sign_in_links.password_path_for(owner)
    sign_in(earlier)
    save(provider.register())
    change(administrator, "provider_only")
    assert not is_in(earlier)
    assert 'type="password"' not in client.get("/admin/login/", follow=True).text
    assert sign_in(client).status_code == 403
    assert client.post("/forgotten-password/", {"email": owner.email}).status_code == 403
    assert client.post(link, {"password": "another long one"}).url == "/sign-in/"
    assert not is_in(client)
    assert (
        administrator.post("/profile/", {"current_password": PASSWORD, "new_password": "a new long one"}).status_code
        == 403
    )
    with pytest.raises(CommandError, match="Passwords are switched off"):
        printed_path(owner.email, "--password")
    with pytest.raises(Refused, match="needs no link"):
        invitations.link_to_pass_on(owner, by=get_user(administrator))
    invitations.mail(users.invited("new@example.com"), by=owner)
    assert Message.objects.get().link.endswith("/sign-in/")
    assert OneTimeLink.objects.count() == 1


def test_the_link_rescues_an_administrator_without_provider_key_or_phone(lose_key, only_way_in, administrator, client):
    set_up_codes(administrator)
    change(administrator, "codes_required")
    lose_key()
    assert "encryption key is missing" in client.post(START).text
    client.get(printed_path(ADMINISTRATOR))
    assert "Saved" in change(client, "provider_only", "off")
    assert sign_in(Client(), ADMINISTRATOR).url == "/sign-in/code/"


def test_no_first_account_link_works_once_someone_has_come_by_the_provider(arrive):
    link = sign_in_links.first_user_path()
    arrive(users.invited("owner@example.com").email)
    assert Client().get(link).status_code == 404


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"ISSUER": "https://id.example", "CLIENT_ID": "a"}, "also needs FLEETDASH_OIDC_CLIENT_SECRET"),
        ({"ISSUER": "id.example", "CLIENT_ID": "a", "CLIENT_SECRET": "b"}, "must be an https address"),
    ],
)
def test_half_a_provider_in_the_environment_is_refused_at_the_start(monkeypatch, values, said):
    for name, value in values.items():
        monkeypatch.setenv(f"FLEETDASH_OIDC_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=said):
        environment.openid_provider()
