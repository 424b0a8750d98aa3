import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import User
from apps.core import clock
from apps.fleets.spec import Destination
from apps.outbox import claims
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.outbox.sender import send_due
from tests.support.crew import Crew
from tests.support.outside import says

PAGE = "/fleets/crew/deliveries/"


@pytest.fixture
def failed(crew, outside, client):
    deliver = [{"webhook": outside.serve("/hook/its-password", status=404), "secret": "its-key"}]
    writer = outside.role("writer", says("<b>Bold</b> claim"), deliver=deliver, owner="writer@example.com")
    fleet = crew.apply({"writer": writer}, owner="owner@example.com")
    fleet.memberships.create(user=User.objects.create_user("viewer@example.com"))
    Crew("other").apply({"idle": {"prompt": "Wait."}}, owner="outsider@example.com")
    run = crew.run("writer")
    send_due()
    sign_in(client, "owner")
    return run.messages.get(purpose="delivery")


def sign_in(client, name):
    client.force_login(User.objects.get(email=f"{name}@example.com"))


def test_it_shows_the_text_and_each_attempt_but_no_credential(failed, client):
    html = client.get(PAGE).text
    assert all(text in html for text in ("&lt;b&gt;Bold", "Attempt 1", "The webhook answered HTTP 404."))
    assert not any(secret in html for secret in ("its-password", "its-key"))
    found = [str(failed.id) in client.get(PAGE, {"status": status}).text for status in ("failed", "sent", "\x00")]
    assert found == [True, False, True]


@pytest.mark.parametrize(("who", "status"), [("owner", 302), ("writer", 302), ("viewer", 403), ("outsider", 404)])
def test_whoever_may_run_the_role_may_send_again(failed, client, who, status):
    sign_in(client, who)
    assert ("Send again" in client.get(PAGE).text) == (status == 302)
    assert client.post(f"{PAGE}{failed.id}/send-again/").status_code == status
    assert client.post(f"/fleets/other/deliveries/{failed.id}/send-again/").status_code == 404
    assert Message.objects.get(pk=failed.pk).status == ("pending" if status == 302 else "failed")


def test_only_an_administrator_sees_a_stuck_invitation_and_nobody_its_link(failed, client):
    to = Destination(email="new@example.com")
    enqueue(None, to, subject="Join", text="Open /one-time/", link="/one-time/", purpose="invitation", key="invite")
    send_due()
    assert "new@example.com" not in client.get(PAGE).text
    client.force_login(User.objects.create_superuser("administrator@example.com", "a long password"))
    html = client.get(PAGE).text
    assert ("new@example.com" in html, "one-time" in html) == (True, False)


def test_more_messages_cost_no_more_queries(failed, crew, client, django_assert_num_queries):
    with CaptureQueriesContext(connection) as few:
        client.get(PAGE)
    queries = len(few)
    for _ in range(3):
        crew.run("writer")
    send_due()
    with django_assert_num_queries(queries):
        client.get(PAGE)


def test_no_next_attempt_is_named_during_one(failed, client):
    Message.objects.filter(pk=failed.pk).update(status="pending", due_at=clock.now())
    assert "Next attempt" in client.get(PAGE).text
    assert claims.claim(failed)
    page = client.get(PAGE).text
    assert ("Next attempt" in page, "Attempt 2 is under way." in page) == (False, True)
