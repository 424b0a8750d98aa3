import re
from urllib.parse import urlsplit

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.hashers import make_password
from django.test import Client

from apps.accounts import sign_in_links
from apps.accounts.models import AuditEntry, Team, User
from apps.core import clock
from apps.fleets import permissions
from apps.fleets.models import Fleet
from apps.outbox.models import Message
from tests.support.crew import Crew

PEOPLE = "/fleets/crew/people/"


def act(client, do, url=PEOPLE, **fields):
    return client.post(url, {"do": do, **fields}, follow=True)


def link_on(response):
    found = re.search(r"/password/[\w-]+/", response.text)
    return found and found[0]


def join(path):
    client = Client()
    assert client.post(path, {"name": "New", "password": "a long password"}).status_code == 302
    return client


def sees(client):
    return sorted(map(str, permissions.visible_fleets(get_user(client))))


def other_fleet(**keys):
    return Crew("other").apply({"clerk": {"prompt": "File."}}, **keys)


@pytest.fixture
def mail_server(settings):
    settings.EMAIL_URL = "smtp://127.0.0.1"


def test_a_role_owner_joins_by_a_link_that_is_shown_once(owner, fleet):
    path = link_on(act(owner, "add", email="New@example.com", part="role:scan"))
    assert not link_on(owner.get(PEOPLE))
    joined = join(path)
    assert [role.name for role in permissions.editable_roles(get_user(joined))] == ["scan"]
    assert Client().get(path).status_code == 404


def test_with_a_mail_server_the_inviter_never_sees_the_link(owner, fleet, mail_server):
    other_fleet(owner="new@example.com")
    assert not link_on(act(owner, "add", email="new@example.com", part="viewer"))
    message = Message.objects.get(address="new@example.com", purpose="invitation")
    assert sees(join(urlsplit(message.link).path)) == ["crew", "other"]


@pytest.mark.parametrize("elsewhere", ["account", "fleet", "team", "administrator"])
def test_an_inviter_gets_no_link_to_an_account_with_access_elsewhere(owner, fleet, elsewhere):
    password = "a long password" if elsewhere == "account" else None
    person = User.objects.create_user("new@example.com", password, is_superuser=elsewhere == "administrator")
    if elsewhere == "fleet":
        other_fleet(owner=person.email)
    if elsewhere == "team":
        Team.objects.create(name="finance").members.add(person)
    act(owner, "add", email=person.email, part="viewer")
    assert not link_on(act(owner, "link", person=person.pk))
    assert not person.links.exists()


def test_an_account_opened_with_a_passed_on_link_gains_nothing_elsewhere_unasked(owner, administrator, fleet):
    path = link_on(act(owner, "add", email="new@example.com", part="viewer"))
    other = other_fleet(owner="new@example.com")
    User.objects.filter(email="new@example.com").update(is_superuser=True)
    joined = join(path)
    assert sees(joined) == ["crew"]
    assert not permissions.allowed(get_user(joined), other)
    assert "address is not confirmed" in administrator.get("/fleets/other/people/").text
    act(administrator, "accept", "/fleets/other/people/", person=get_user(joined).pk)
    assert sees(joined) == ["crew", "other"]


def test_the_owner_of_the_address_can_take_such_an_account_back(owner, fleet, mail_server):
    act(owner, "add", email="new@example.com", part="viewer")
    person = User.objects.get(email="new@example.com")
    squatter = join(link_on(act(owner, "link", person=person.pk)))
    other_fleet(owner=person.email)
    for email in (person.email, "nobody@example.com"):
        assert "a link is on its way" in Client().post("/forgotten-password/", {"email": email}).text
    assert sees(join(urlsplit(Message.objects.latest("created_at").link).path)) == ["crew", "other"]
    assert not get_user(squatter).is_authenticated


def test_a_passed_on_link_dies_when_its_person_has_joined_or_is_removed(owner, fleet):
    first = link_on(act(owner, "add", email="new@example.com", part="viewer"))
    person = User.objects.get(email="new@example.com")
    act(owner, "remove", person=person.pk, part="viewer")
    assert Client().get(first).status_code == 404
    second = link_on(act(owner, "add", email=person.email, part="engineer"))
    join(sign_in_links.password_path_for(person))
    assert Client().get(second).status_code == 404
    levels = AuditEntry.objects.filter(action="fleet.member").order_by("pk").values_list("after", flat=True)
    assert list(levels) == ["viewer", None, "engineer"]


def test_a_fleet_keeps_an_owner_and_its_backup_is_someone_else(owner, editor, fleet):
    assert "would have no owner" in act(owner, "remove", person=owner.user.pk, part="owner").text
    assert "must be someone else" in act(owner, "add", email=owner.user.email, part="backup_owner").text
    act(owner, "add", email=editor.user.email, part="backup_owner")
    act(owner, "add", email=editor.user.email, part="owner")
    assert Fleet.objects.values_list("owner", "backup_owner").get() == (editor.user.pk, owner.user.pk)


def test_whoever_hands_a_fleet_over_stays_on_as_a_viewer(owner, editor, fleet):
    act(owner, "add", email=editor.user.email, part="owner")
    assert permissions.allowed(owner.user, Fleet.objects.get()) == {permissions.Action.VIEW}


def test_a_team_sees_its_fleet(owner, fleet):
    team, member = Team.objects.create(name="marketing"), User.objects.create_user("member@example.com", "x")
    team.members.add(member)
    assert "member@example.com" in act(owner, "team", team=team.pk).text
    assert permissions.allowed(member, Fleet.objects.get()) == {permissions.Action.VIEW}


def test_someone_who_came_by_a_sign_in_link_has_joined(owner, fleet):
    User.objects.filter(pk=fleet.owner_id).update(password=make_password(None), last_login=clock.now())
    owner.force_login(User.objects.get(pk=fleet.owner_id))
    assert "No password yet" in owner.get(PEOPLE).text
