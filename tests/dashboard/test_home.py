from apps.accounts.models import User
from apps.fleets.models import Membership
from tests.support.crew import Crew
from tests.support.newsroom import OWNER, links, texts


def test_the_worst_fleet_comes_first_and_those_of_others_do_not_show(newsroom, outside, client):
    for slug, owner in (("a-calm-one", OWNER), ("a-secret-one", "other@example.com")):
        Crew(slug).apply({"solo": outside.role("solo")}, owner=owner, outcomes={"note": {"role": "solo"}})
        Crew(slug).run("solo")
    newsroom.bad_week()
    page = client.get("/")

    assert texts(page, ".fleet-card h2") == ["crew", "a-calm-one"]
    assert texts(page, ".outcome-state") == ["Empty", "Good"]
    assert "2 runs in 7 days 1 with errors" in texts(page, ".fleet-card header")[0]
    assert texts(page, "#alerts p") == ["1 alert that nobody has acknowledged"]
    assert "a-secret-one" not in page.text


def test_an_approval_waits_only_for_those_who_may_decide_it(newsroom, crew, client):
    crew.run("desk")
    page = client.get("/")
    assert "A refund is disputed." in texts(page, "#waiting li")[0]
    assert links(page, "#waiting a")[0].startswith("/fleets/crew/approvals/")

    engineer = User.objects.create_user("engineer@example.com")
    Membership.objects.create(fleet=crew.fleet, user=engineer, level="engineer")
    client.force_login(engineer)
    assert texts(client.get("/"), "#waiting") == []


def test_without_a_fleet_it_says_what_to_do_next(db, client):
    client.force_login(User.objects.create_user("new@example.com"))
    assert texts(client.get("/"), ".empty-title") == ["No fleet has been shared with you"]
    client.force_login(User.objects.create_superuser("admin@example.com"))
    [create] = links(client.get("/"), ".empty a")
    assert client.get(create).status_code == 200
