from datetime import timedelta

import pytest

from apps.accounts.models import AuditEntry, User
from apps.alerts import incidents
from apps.alerts.models import Incident
from apps.core import clock
from apps.fleets import permissions
from apps.fleets.models import Membership
from apps.outbox import markdown, sender
from apps.outbox.models import Message
from tests.support.crew import TESTER, drain, tick


def unread(user):
    return incidents.unread(user, list(permissions.visible_fleets(user)))


@pytest.fixture
def fail(desk, crew):
    def fail(message="Scripted.", **keys):
        desk.apply(**keys)
        desk.break_model("scan", message)
        crew.run("scan")
        return Incident.objects.get()

    return fail


def told():
    return [
        address.partition("@")[0]
        for address in Message.objects.order_by("created_at").values_list("address", flat=True)
    ]


def wait(**duration):
    with clock.travel(timedelta(**duration)):
        tick()


def person(name, **fields):
    return User.objects.update_or_create(email=f"{name}@example.com", defaults=fields)[0]


def test_the_owner_gets_one_mail_with_the_diagnosis_and_a_link_that_explains_it(mailbox, fail, client):
    incident = fail("The key was revoked.", alerts=[{"email": "Owner@example.com"}])
    sender.send_due()
    [(recipients, mail)] = mailbox.received
    text = mail.get_body("plain").get_content()
    assert (recipients, mail["Subject"]) == (["owner@example.com"], f"crew: {incident.title}")
    assert "The key was revoked" in text
    assert f"http://127.0.0.1:8000{incident.link}" in text
    client.force_login(person("owner"))
    assert "The key was revoked" in client.get(incident.link).text


def test_the_fleets_destinations_are_told(fail, outside):
    fail(alerts=[{"webhook": outside.serve("/hook")}, {"slack": "C0123456"}])
    sender.send_due("webhook")
    [visit] = outside.visits["/hook"]
    assert visit.json["type"] == "fleetdash.alert"
    assert visit.json["data"]["text"].startswith("The briefing is missing")
    assert Message.objects.filter(carrier="slack", address="C0123456", purpose="alert").count() == 1


def test_quoted_text_stays_text(fail):
    words = "[Sign in](https://example.com/a_b) <https://example.com> *now* _or_ &amp;"
    fail(words)
    tokens = markdown.parser().parseInline(Message.objects.get().text)[0].children
    assert {token.type for token in tokens} <= {"text", "softbreak", "code_inline"}
    assert words in "".join(token.content for token in tokens)


def test_the_backup_is_told_once_after_two_hours(fail):
    fail()
    wait(minutes=119)
    assert told() == ["owner"]
    wait(minutes=121)
    wait(hours=5)
    assert told() == ["owner", "backup"]
    assert "nobody has acknowledged it for 2 hours" in Message.objects.get(address="backup@example.com").text


def test_the_backup_is_spared_what_was_acknowledged(fail):
    incidents.acknowledge(fail(), actor=TESTER)
    wait(hours=3)
    assert told() == ["owner"]


def test_the_backup_is_spared_what_has_passed(fail, desk, crew):
    fail()
    desk.apply()
    crew.run("scan")
    wait(hours=3)
    assert told() == ["owner"]


@pytest.mark.parametrize(
    ("away", "keys", "expected"),
    [
        ({"owner": -1}, {}, ["owner"]),
        ({"owner": 1}, {}, ["owner", "backup"]),
        ({"owner": 1, "backup": 1}, {}, ["owner", "backup", "administrator"]),
        ({"owner": 1}, {"backup_owner": None}, ["owner", "administrator"]),
        ({}, {"owner": None}, ["backup", "administrator"]),
        ({}, {"owner": None, "backup_owner": None}, ["administrator"]),
    ],
)
def test_someone_who_is_there_is_told_at_once(fail, administrator, away, keys, expected):
    for name, days in away.items():
        person(name, away_until=clock.now().date() + timedelta(days=days))
    fail(**keys)
    assert told() == expected
    wait(hours=3)
    assert len(told()) == len(set(told()))


def test_an_owner_who_has_left_counts_as_none(fail, administrator):
    person("owner", is_active=False)
    fail()
    assert told() == ["backup", "administrator"]


def test_an_alert_that_cannot_be_sent_shows_its_error_and_raises_no_other(mailbox, fail, client):
    mailbox.refusals.append("550 No such mailbox")
    fail()
    sender.send_due()
    drain()
    assert (Message.objects.get().status, Incident.objects.count()) == ("failed", 1)
    client.force_login(person("owner"))
    assert "Could not be sent to owner@example.com: The mail server answered 550" in client.get("/alerts/").text


def test_without_a_mail_server_the_owner_is_told_in_the_app(fail, settings, client):
    settings.EMAIL_URL = ""
    incident = fail()
    assert (told(), list(unread(person("owner")))) == ([], [incident])
    client.force_login(person("owner"))
    assert "No mail server is set up" in client.get("/alerts/").text


def test_who_may_see_and_acknowledge(fail, crew, client):
    incident = fail("<b>bold</b>")
    url = f"/alerts/{incident.id}/acknowledge/"
    Membership.objects.create(fleet=crew.fleet, user=person("engineer"), level="engineer")
    assert client.post(url).url.startswith("/sign-in/")
    for name, sees, may, answer in (
        ("outsider", False, False, 404),
        ("engineer", True, False, 403),
        ("backup", True, True, 302),
    ):
        client.force_login(person(name))
        page = client.get("/alerts/").text
        assert ("&lt;b&gt;bold" in page, url in page, client.post(url).status_code) == (sees, may, answer)
    client.force_login(person("owner"))
    client.post(url)
    assert Incident.objects.get().acknowledged_by == "backup@example.com"
    assert AuditEntry.objects.filter(action="alert.acknowledge").count() == 1
    assert not unread(person("owner")).exists()
