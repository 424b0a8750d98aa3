import re
from urllib.parse import urlsplit

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.hashers import make_password
from django.test import Client

from apps.accounts import sign_in_links
from apps.accounts.audit import Actor
from apps.accounts.models import AuditEntry, Team, User
from apps.backoffice import members
from apps.core import clock
from apps.fleets import definitions, permissions, tokens
from apps.fleets.models import Fleet
from apps.outbox.models import Message
from tests.support.crew import TESTER, Crew
from tests.support.forms import Form

PEOPLE = "/fleets/crew/people/"


def act(client, do, url=PEOPLE, **fields):
    return client.post(url, {"do": do, **fields}, follow=True)


def remove(client, person, **fields):
    return act(client, "remove", f"{PEOPLE}{person.pk}/", **fields)


def hand_over(client, email, part="owner"):
    question = Form(client, PEOPLE, response=act(client, "add", email=email, part=part))
    return client.post(PEOPLE, question.values, follow=True)


def parts_of(email):
    return members.people_of(Fleet.objects.get()).get(User.objects.get(email=email))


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
    remove(owner, person)
    assert Client().get(first).status_code == 404
    second = link_on(act(owner, "add", email=person.email, part="engineer"))
    join(sign_in_links.password_path_for(person))
    assert Client().get(second).status_code == 404
    levels = AuditEntry.objects.filter(action="fleet.member").order_by("pk").values_list("after", flat=True)
    assert list(levels) == ["viewer", None, "engineer"]


def test_a_fleet_keeps_an_owner_and_its_backup_is_someone_else(owner, editor, fleet):
    assert "would have no owner" in remove(owner, owner.user).text
    assert "must be someone else" in act(owner, "add", email=owner.user.email, part="backup_owner").text
    act(owner, "add", email=editor.user.email, part="backup_owner")
    hand_over(owner, editor.user.email)
    assert Fleet.objects.values_list("owner", "backup_owner").get() == (editor.user.pk, owner.user.pk)


def test_whoever_hands_a_fleet_over_stays_on_as_a_viewer(owner, editor, fleet):
    assert "takes effect at once" in act(owner, "add", email=editor.user.email, part="owner").text
    assert Fleet.objects.get().owner == owner.user
    hand_over(owner, editor.user.email)
    assert permissions.allowed(owner.user, Fleet.objects.get()) == {permissions.Action.VIEW}


def test_a_team_sees_its_fleet_and_only_an_administrator_chooses_it(owner, administrator, fleet):
    team, member = Team.objects.create(name="marketing"), User.objects.create_user("member@example.com", "x")
    team.members.add(member)
    assert "member@example.com" in act(administrator, "team", team=team.pk).text
    assert "only an administrator changes a fleet" in act(owner, "team", team="").text
    assert "Save team" not in owner.get(PEOPLE).text
    assert permissions.allowed(member, Fleet.objects.get()) == {permissions.Action.VIEW}


def test_someone_who_came_by_a_sign_in_link_has_joined(owner, fleet):
    User.objects.filter(pk=fleet.owner_id).update(password=make_password(None), last_login=clock.now())
    owner.force_login(User.objects.get(pk=fleet.owner_id))
    assert "No password yet" in owner.get(PEOPLE).text


def is_dead(path):
    return Client().get(path).status_code == 404


def test_a_new_link_ends_the_one_before_and_removal_ends_all(administrator, fleet):
    first = link_on(act(administrator, "add", email="new@example.com", part="viewer"))
    person = User.objects.get(email="new@example.com")
    second = link_on(act(administrator, "link", person=person.pk))
    from_the_users_page = link_on(administrator.post(f"/admin/accounts/user/{person.pk}/link/", follow=True))
    assert [is_dead(path) for path in (first, second, from_the_users_page)] == [True, False, False]
    remove(administrator, person)
    assert is_dead(second)
    assert is_dead(from_the_users_page)


def test_a_mailed_link_dies_when_a_file_drops_its_person(owner, fleet, mail_server):
    act(owner, "add", email="new@example.com", part="role:scan")
    path = urlsplit(Message.objects.get(purpose="invitation").link).path
    assert not is_dead(path)
    definitions.edit(fleet, lambda definition: definition["roles"]["scan"].pop("owner"), actor=TESTER)
    assert is_dead(path)


def test_a_link_dies_with_the_access_of_whoever_was_shown_it(owner, editor, administrator, fleet):
    passed_on = link_on(act(owner, "add", email="one@example.com", part="viewer"))
    shown = link_on(act(administrator, "add", email="two@example.com", part="viewer"))
    hand_over(owner, editor.user.email)
    assert (is_dead(passed_on), is_dead(shown)) == (True, False)
    User.objects.filter(pk=administrator.user.pk).update(is_superuser=False)
    assert is_dead(shown)


def test_removal_revokes_their_tokens_and_lists_those_of_no_account(owner, editor, fleet):
    act(owner, "add", email=editor.user.email, part="backup_owner")
    makers = {"theirs": Actor.of(editor.user), "older": TESTER, "needed": TESTER, "colleague's": Actor.of(owner.user)}
    made = {name: tokens.create_token(name, access="own", fleet=fleet, actor=by)[0] for name, by in makers.items()}
    page = owner.get(f"{PEOPLE}{editor.user.pk}/").text
    assert [name for name, token in made.items() if token.prefix in page] == ["theirs", "older", "needed"]
    remove(owner, editor.user, revoke=[made["older"].pk, made["colleague's"].pk])
    assert {token.name for token in fleet.tokens.filter(revoked_at=None)} == {"needed", "colleague's"}
    assert parts_of(editor.user.email) is None


@pytest.mark.parametrize(
    ("part", "parts", "words"),
    [("viewer", ["viewer"], "Viewer."), ("engineer", ["role:writer", "engineer"], "Owner of writer, Engineer.")],
)
def test_adding_a_role_owner_again_says_all_that_they_now_are(owner, editor, fleet, part, parts, words):
    assert f"is now: {words}" in act(owner, "add", email=editor.user.email, part=part).text
    assert parts_of(editor.user.email) == parts
    assert permissions.editable_roles(editor.user).exists() == (part != "viewer")


def test_parts_change_in_one_step_and_not_from_a_stale_page(owner, editor, fleet):
    url = f"{PEOPLE}{editor.user.pk}/"
    stale = Form(owner, url, "#parts")
    owner.post(url, stale.values | {"part": "engineer", "roles": ["role:scan"]})
    assert parts_of(editor.user.email) == ["role:scan", "engineer"]
    assert "meanwhile" in stale.send(roles=["role:scan", "role:writer"]).response.text
    assert parts_of(editor.user.email) == ["role:scan", "engineer"]


def test_a_hand_over_waits_until_they_join(owner, fleet):
    assert "check its spelling" in act(owner, "add", email="mistyped@example.con", part="owner").text
    assert not User.objects.filter(email="mistyped@example.con").exists()
    mistyped = link_on(hand_over(owner, "mistyped@example.con"))
    answer = hand_over(owner, "new@example.com")
    assert "owner@example.com stays the owner until new@example.com can sign in" in answer.text
    join(mistyped)
    assert Fleet.objects.get().owner == owner.user
    join(link_on(answer))
    assert (parts_of("new@example.com"), parts_of(owner.user.email)) == (["owner"], ["viewer"])
    assert not fleet.successions.exists()


@pytest.mark.parametrize("meanwhile", ["called off", "another owner", "the asker left"])
def test_a_waiting_hand_over_lapses(owner, editor, administrator, fleet, meanwhile):
    act(owner, "add", email=editor.user.email, part="backup_owner")
    hand_over(editor, "new@example.com")
    person = User.objects.get(email="new@example.com")
    if meanwhile == "called off":
        act(owner, "call_off", person=person.pk)
    elif meanwhile == "another owner":
        definitions.edit(fleet, lambda definition: definition.update(owner=administrator.user.email), actor=TESTER)
    else:
        remove(owner, editor.user)
    join(sign_in_links.password_path_for(person))
    assert parts_of(person.email) == ["viewer"]


def test_the_file_tab_does_not_lock_the_owners_out(owner, fleet):
    form = Form(owner, f"/admin/fleets/fleet/{fleet.pk}/change/?tab=file", "#editor")
    assert "no owner who can sign in" in form.send(file=form["file"].replace("owner@example", "onwer@example")).text
    assert Fleet.objects.get().owner == owner.user


def test_a_bounced_invitation_says_so_until_another_is_sent(owner, editor, administrator, fleet, mail_server):
    act(owner, "add", email="new@example.com", part="viewer")
    person = User.objects.get(email="new@example.com")
    Message.objects.update(status="failed", error="550 No such mailbox.")
    page = owner.get(PEOPLE).text
    assert "Invitation not delivered" in page
    assert "550 No such mailbox." in page
    assert "Has not joined" not in page
    assert "550" in administrator.get(f"/admin/accounts/user/{person.pk}/change/").text
    assert "No such mailbox" not in editor.get(PEOPLE).text
    assert "Has not joined" in act(owner, "mail", person=person.pk).text


def test_the_audit_list_tells_added_from_removed(owner, fleet):
    for part in ("viewer", "engineer"):
        act(owner, "add", email="new@example.com", part=part)
    remove(owner, User.objects.get(email="new@example.com"))
    assert re.findall(r"\w+ new@example.com [\w ]+", owner.get("/admin/accounts/auditentry/").text) == [
        "Removed new@example.com as engineer",
        "Changed new@example.com from viewer to engineer",
        "Added new@example.com as viewer",
    ]
