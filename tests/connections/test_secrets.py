"""A fleet's own secrets, and the environment's when they are confined."""

import pytest

from apps.accounts.models import AuditEntry, User
from apps.fleets import secret_values, tokens
from apps.fleets.models import Fleet
from apps.operations.checkup import examine
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.privacy import secrets
from apps.vault import keys, loaded, store
from apps.vault.models import Entry
from tests.support.crew import TESTER, Crew
from tests.support.outside import Raw, calls, says, tool
from tests.support.pages import post

FIRST, SECOND = "first-value-4711", "second-value-0815"
PAGE, API = "/fleets/crew/secrets/", "/api/v1/fleets/crew/secrets"


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    settings.FLEETDASH_HOME = tmp_path


@pytest.fixture
def administrator(db, client):
    client.force_login(User.objects.create_superuser("administrator@example.com", "a long password"))
    return client


def calling(crew, outside, *, key="${KEY}", echo="", **role):
    url = outside.serve("/crm", lambda visit: Raw({"said": echo or visit.headers["X-Key"]}))
    crew.apply(
        {"a": outside.role("a", calls(tool("crm")), says("Done."), tools=["crm"], **role)},
        tools={"crm": {"http": {"url": url, "headers": {"X-Key": key}}}},
    )
    return crew


def sent(outside):
    return [visit.headers["X-Key"] for visit in outside.visits["/crm"]]


def put(crew, value):
    secret_values.put(crew.fleet, "KEY", value, actor=TESTER)


def as_a_new_process():
    loaded._snapshot = loaded._Snapshot()
    secrets._hidden.clear()


def test_an_input_is_masked_for_a_value_that_another_process_has_just_stored(crew, outside):
    calling(crew, outside)
    put(crew, FIRST)
    as_a_new_process()

    assert crew.start("a", f"Is it {FIRST}?").input == "Is it ${KEY}?"


def test_the_api_sets_replaces_lists_and_removes_one(crew, outside, client, monkeypatch):
    calling(crew, outside)
    token = tokens.create_token("ci", access="own", fleet=crew.fleet, actor=TESTER)[1]

    def call(method, path="", **body):
        return getattr(client, method)(
            API + path, body, "application/json", headers={"Authorization": f"Bearer {token}"}
        )

    def listed():
        [item] = client.get(API, headers={"Authorization": f"Bearer {token}"}).json()["items"]
        return item["name"], item["source"], bool(item["problem"]), bool(item["set_at"])

    assert listed() == ("KEY", None, True, False)
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "from-the-environment")
    for value in (FIRST, f"{SECOND}\n"):
        answer = call("put", "/KEY", value=value)
        assert (answer.status_code, "value-" in answer.text) == (200, False)
        crew.run("a")
    assert listed() == ("KEY", "fleet", False, True)
    assert [call("delete", "/KEY").status_code for _ in range(2)] == [204, 404]
    crew.run("a")

    assert sent(outside) == [FIRST, SECOND, "from-the-environment"]
    log = AuditEntry.objects.filter(action__startswith="secret.").order_by("pk")
    assert list(log.values_list("action", "subject")) == [
        (f"secret.{did}", "KEY") for did in ("set", "replace", "remove")
    ]
    assert "value-" not in repr(list(log.values()))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("A-B", FIRST, "letters, digits"),
        ("KEY", " ", "This field is required"),
        ("KEY", "a\nb", "line break"),
        ("KEY", "x" * 9000, "8192"),
    ],
)
def test_what_cannot_be_a_secret_is_refused(crew, outside, administrator, name, value, words):
    calling(crew, outside)
    page = post(administrator, PAGE, PAGE, do="set", name=name, value=value)
    assert (words in page, Entry.objects.count()) == (True, 0)


def test_it_serves_no_other_fleet_even_if_a_service_echoes_it_there(crew, outside):
    put(calling(crew, outside), FIRST)
    as_a_new_process()

    assert "has no value" in calling(Crew("other"), outside).run("a").calls.get().error
    calling(Crew("other"), outside, key="none", echo=FIRST).run("a")

    assert sent(outside) == ["none"]
    assert FIRST not in outside.requests["a"][-1].text


def test_a_replaced_value_stays_masked_after_a_restart(crew, outside):
    put(calling(crew, outside, echo=f"{FIRST} became {SECOND}"), FIRST)
    put(crew, SECOND)
    as_a_new_process()

    crew.run("a")

    assert "${KEY} became ${KEY}" in outside.requests["a"][-1].text


def test_a_short_value_is_masked_in_its_own_fleet_and_cuts_nothing_out_of_another(crew, outside):
    put(calling(crew, outside, echo="Sales in europe"), "europe")

    assert crew.run("a", "Try europe").input == "Try ${KEY}"
    assert "Sales in ${KEY}" in outside.requests["a"][-1].text
    calling(Crew("other"), outside, key="none", echo="Sales in europe").run("a")
    assert "Sales in europe" in outside.requests["a"][-1].text


def test_a_later_fleet_of_the_same_name_inherits_nothing(crew, outside):
    fleet = Fleet.objects.create(slug="gone", definition={"fleet": "gone", "roles": {}})
    secret_values.put(fleet, "KEY", FIRST, actor=TESTER)
    put(calling(crew, outside), SECOND)

    fleet.delete()

    assert [entry.label for entry in Entry.objects.all()] == ["The secret ${KEY} of the fleet crew"]


def test_without_the_encryption_key_only_what_needs_the_secret_fails(crew, outside, administrator, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "from-the-environment")
    put(calling(crew, outside, deliver=[{"webhook": outside.serve("/hook"), "secret": "${KEY}"}]), FIRST)
    keys.file().unlink()

    run = crew.run("a")
    send_due()

    assert (run.status, sent(outside)) == ("succeeded", [])
    for text in (run.calls.get().error, Message.objects.get().error, administrator.get(PAGE).text):
        assert "The secret ${KEY} of the fleet crew cannot be read, as the encryption key is missing" in text
    assert f"{PAGE} again" in next(each.remedy for each in examine() if each.subject == "Secrets")
    put(crew, SECOND)
    crew.run("a")
    assert (sent(outside), store.unreadable()) == ([SECOND], [])


def test_the_page_lists_what_is_lacking_and_an_older_page_undoes_nothing(crew, outside, administrator):
    calling(crew, outside)
    page = administrator.get(PAGE)
    [lacking] = page.context["secrets"]
    assert all(text in page.text for text in ("${KEY}", "No value", "tools.crm.http.headers.X-Key", "Try crm"))

    assert FIRST not in post(administrator, PAGE, PAGE, do="set", name="KEY", value=FIRST, seen=lacking.version)
    for stale in ({"do": "set", "value": SECOND}, {"do": "remove"}):
        assert "changed since" in post(administrator, PAGE, PAGE, name="KEY", seen=lacking.version, **stale)
    assert "already" in post(administrator, PAGE, PAGE, do="set", name="${KEY}", value=SECOND)
    assert crew.fleet.load_secrets().value_of("KEY") == FIRST

    [stored] = administrator.get(PAGE).context["secrets"]
    assert "No value" in post(administrator, PAGE, PAGE, do="remove", name="KEY", seen=stored.version)


def test_an_administrator_confines_a_secret_of_the_environment(crew, outside, administrator, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", FIRST)
    calling(crew, outside)
    other, page = calling(Crew("other"), outside), "/connections/secrets/KEY/"

    def choose(**fields):
        return post(administrator, page, page, seen=administrator.get(page).context["form"].initial["seen"], **fields)

    assert "Choose “Only these”" in choose(serves="all", fleets=["crew"])
    assert "Serves only crew" in choose(serves="some", fleets=["crew"])
    assert "confined to other fleets" in other.run("a").calls.get().error
    crew.run("a")
    put(other, SECOND)
    other.run("a")
    assert sent(outside) == [FIRST, SECOND]
    assert AuditEntry.objects.get(action="secret.confine").after == {"fleets": ["crew"]}

    assert "changed since" in post(administrator, page, page, serves="all", seen="older")
    assert "Serves every fleet" in choose(serves="all", fleets=["crew"])
