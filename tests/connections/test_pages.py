"""The model's key, Slack and mail, as an administrator sets them."""

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.apps import apps

from apps.accounts.models import AuditEntry, User
from apps.fleets.spec import Destination
from apps.operations.checkup import examine
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.vault import keys, loaded
from apps.vault.connections import Setting
from apps.vault.models import Entry
from tests.support.mail import Mailbox
from tests.support.outside import api_error, says
from tests.support.pages import post
from tests.support.services import free_port
from tests.support.slack import refusal

KEY, WRONG = "sk-ant-the-right-key", "sk-ant-a-wrong-key"
MODEL, SLACK, MAIL = "/connections/model/", "/slack/", "/connections/mail/"


@pytest.fixture
def press(db, client, settings, tmp_path):
    """Opens a page as an administrator, and presses one of its buttons."""
    settings.FLEETDASH_HOME = tmp_path
    client.force_login(User.objects.create_superuser("administrator@example.com", "a long password"))

    def press(page, do="save", **fields):
        return post(client, page, page, **{"do": do, "seen": client.get(page).context["connection"].version, **fields})

    return press


@pytest.fixture
def anthropic(outside):
    def answer(request):
        key = key_of(request)
        return api_error(401, "authentication_error", f"{key} is unknown") if key == WRONG else says("OK")

    outside.scripts[""] = answer


def key_of(request):
    return request.headers["Authorization"].removeprefix("Bearer ")


def everything_stored():
    return repr([list(model.objects.values_list()) for model in apps.get_models()])


def send(**destination):
    message = queueing.enqueue(None, Destination(**destination), subject="Hi", text="Hi.", purpose="test", key="hi")
    send_due()
    return Message.objects.get(pk=message.pk)


def test_a_key_is_tested_then_wins_over_the_environment_until_it_is_removed(press, crew, outside, anthropic, client):
    crew.apply({"a": outside.role("a")})

    refused = press(MODEL, key=WRONG)
    assert ("The key was not accepted" in refused, WRONG in refused, Entry.objects.count()) == (True, False, 0)
    saved = press(MODEL, key=f" {KEY}\n", workspace="wrkspc_01")
    assert ("answered" in saved, "The environment has one too" in saved, KEY in saved) == (True, True, False)
    assert "answered" in press(MODEL, "test", setting="ANTHROPIC_API_KEY")
    crew.run("a", f"My key is {KEY}")
    assert "The environment&#x27;s applies again" in press(MODEL, "remove", setting="ANTHROPIC_API_KEY")
    crew.run("a")

    used = [(key_of(each), each.headers["anthropic-workspace-id"]) for each in outside.requests["a"]]
    assert used == [(KEY, "wrkspc_01"), ("scripted", None)]
    assert KEY not in everything_stored()
    actions = AuditEntry.objects.filter(subject="The model's key").order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["connection.set", "connection.remove"]


def test_a_key_can_be_saved_while_the_service_is_down(press, outside):
    outside.scripts[""] = lambda _: api_error(529, "overloaded_error")

    assert all(words in press(MODEL, key=KEY) for words in ("says nothing about the key", "Save even if"))
    assert "Saved, though the test failed" in press(MODEL, key=KEY, anyway="on")
    assert Setting.MODEL_KEY.read() == KEY


def test_an_older_page_neither_replaces_nor_removes_a_newer_key(press, anthropic, client):
    older = client.get(MODEL).context["connection"].version
    press(MODEL, key=KEY)

    assert "changed since" in press(MODEL, key="sk-ant-another-key", seen=older)
    assert "changed since" in press(MODEL, "remove", setting="ANTHROPIC_API_KEY", seen=older)
    assert Setting.MODEL_KEY.read() == KEY


def test_with_no_key_everything_leads_to_the_page(press, crew, outside, client, monkeypatch):
    assert client.get("/connections/welcome/").url == "/"
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    crew.apply({"a": outside.role("a")})

    run = crew.run("a")

    assert "under Connections" in run.error
    assert client.get(f"/runs/{run.id}/why/").text.count(f'href="{MODEL}"') == 2  # the strip, and the cause's button
    assert MODEL in next(each.remedy for each in examine() if each.subject == "Model key")
    assert "Skip for now" in client.get("/connections/welcome/").text


def test_under_another_encryption_key_each_connection_says_so(
    press, crew, outside, anthropic, slack, mailbox, port, client, settings, monkeypatch
):
    crew.apply({"a": outside.role("a")})
    press(MODEL, key=KEY)
    press(SLACK, slack_bot_token="xoxb-from-the-browser")
    press(MAIL, host="127.0.0.1", port=port, security="none", sender="fleet@example.com")
    keys.file().write_text("another")

    assert (crew.run("a").status, key_of(outside.requests["a"][0])) == ("succeeded", "scripted")
    assert "Until then the environment’s is used" in client.get(MODEL).text
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    settings.SLACK_BOT_TOKEN = settings.EMAIL_URL = ""

    assert "The model's key was stored under another encryption key" in crew.run("a").error
    assert "another encryption key" in send(slack="C1").error
    found = {each.subject: each for each in examine()}
    assert {found[subject].state for subject in ("Encryption", "Model key", "Slack", "Mail")} == {"fault"}
    assert found["Encryption"].text.endswith("Slack's bot token; The mail server; The model's key.")
    for page in ("/connections/", MODEL, SLACK, "/slack/identity/", MAIL):
        assert "another encryption key" in client.get(page).text

    press(MODEL, key=KEY)
    assert crew.run("a").status == "succeeded"


def test_the_demo_neither_takes_nor_uses_a_stored_key(press, crew, outside, anthropic, settings):
    crew.apply({"a": outside.role("a")})
    press(MODEL, key=KEY)
    settings.FLEETDASH_DEMO = True

    assert "takes no real keys" in press(MODEL, key="sk-ant-another-key")
    crew.run("a")

    assert (len(outside.requests[""]), key_of(outside.requests["a"][0])) == (1, "scripted")


def test_slacks_tokens_are_tested_and_replaced_one_by_one(press, slack, outside):
    outside.serve("/slack/apps.connections.open", lambda _: refusal("invalid_auth"))
    typed = {"slack_bot_token": "xoxb-from-the-browser", "slack_app_token": "xapp-from-the-browser"}

    assert "one of Slack&#x27;s other tokens" in press(SLACK, slack_bot_token=typed["slack_app_token"])
    assert "app-level token does not work" in press(SLACK, **typed)
    assert not Entry.objects.exists()
    outside.serve("/slack/apps.connections.open", {"ok": True, "url": "ws://127.0.0.1:1/"})
    assert "good for Acme" in press(SLACK, **typed)
    assert "from-the-browser" not in press(SLACK, slack_signing_secret="8f742231b10e-from-the-browser")

    assert send(slack="C1").status == "sent"
    assert outside.visits["/slack/chat.postMessage"][0].headers["Authorization"] == "Bearer xoxb-from-the-browser"
    assert outside.visits["/slack/apps.connections.open"][-1].headers["Authorization"] == "Bearer xapp-from-the-browser"
    assert "from-the-browser" not in everything_stored()


@pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning")  # the server's, about its own attribute
def test_the_mail_password_goes_only_to_the_server_it_was_typed_for(press):
    def check(server, session, envelope, mechanism, data):
        return AuthResult(success=(data.login, data.password) == (b"fleet", b"a mail password"), handled=False)

    options = {"hostname": "127.0.0.1", "server_hostname": "test", "authenticator": check, "auth_require_tls": False}
    server = Controller(Mailbox(), port=free_port(), **options)
    typed = {
        "host": "127.0.0.1",
        "port": server.port,
        "security": "none",
        "username": "fleet",
        "sender": "a@example.com",
    }
    server.start()
    try:
        assert "answered 535" in press(MAIL, **typed, password="a wrong password")
        assert "with these settings" in press(MAIL, **typed | {"security": "starttls"}, password="a mail password")
        assert "took a test mail" in press(MAIL, **typed, password="a mail password")
        assert "Enter the password" in press(MAIL, **typed | {"host": "localhost"})
        assert "a mail password" not in press(MAIL, **typed | {"sender": "Fleet <b@example.com>"})
        assert send(email="reader@example.com").status == "sent"
    finally:
        server.stop()

    assert [(to, mail["From"]) for to, mail in server.handler.received] == [
        (["administrator@example.com"], "a@example.com"),
        (["administrator@example.com"], "Fleet <b@example.com>"),
        (["reader@example.com"], "Fleet <b@example.com>"),
    ]
    assert "a mail password" not in everything_stored()
    press(MAIL, "remove", setting="EMAIL_URL")
    assert loaded.current() == {}
