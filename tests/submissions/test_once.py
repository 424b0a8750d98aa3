import re
import threading
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from datetime import timedelta

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client, RequestFactory
from selectolax.lexbor import LexborHTMLParser

from apps.accounts import sign_in_links
from apps.accounts.models import User
from apps.core import clock
from apps.engine import triggers
from apps.fleets.models import ApiToken
from apps.retention.purge import purge_expired
from apps.runs.models import Run
from apps.submissions import keys, middleware
from apps.submissions.models import Submission
from tests.support.crew import Crew
from tests.support.forms import Form
from tests.support.outside import says
from tests.support.pages import OWNER, post, sign_in
from tests.support.populated import populate
from tests.test_who_may_do_what import PAGES, requests_in

RUN, NEW_TOKEN = "/fleets/crew/roles/a/run/", "/admin/fleets/apitoken/add/"
# They post the editor's own form, with its key. tests/backoffice/test_building.py sends a call twice.
PANELS_OF_THE_TOOL_EDITOR = ("tool_test.html", "operations.html")


@pytest.fixture
def fleet(db, client):
    fleet = Crew().apply({"a": {"prompt": "Hello."}}, owner=OWNER)
    sign_in(client, OWNER)
    client.get("/profile/")
    return fleet


@pytest.fixture
def token_form(fleet, client):
    return Form(client, NEW_TOKEN).values | {"name": "ci", "fleet": fleet.pk}


def same_browser(client):
    """With the cookies that it has now, whatever `client` is answered afterwards."""
    other = Client(enforce_csrf_checks=client.handler.enforce_csrf_checks)
    other.cookies = deepcopy(client.cookies)
    return other


def test_every_form_of_every_page_has_a_key_of_its_own(db, outside, client):
    world, found = populate(outside), []
    for method, url, allowed, _ in requests_in(PAGES, world.ids):
        if method == "GET" and allowed:
            client.cookies.clear()
            headers = world.headers["signed out" if "signed out" in allowed else "administrator"]
            page = LexborHTMLParser(client.get(url, headers=headers).getvalue())
            for form in page.css("form[method=post]"):
                assert form.css("[name=form_key]"), url
                found.append(form.css_first("[name=form_key]").attributes["value"])
    assert len(set(found)) == len(found) > 100


def test_no_template_posts_in_another_way():
    folder = settings.RESOURCES / "templates"
    for path in set(folder.rglob("*.html")) - set(folder.glob("demo/sites/*")):  # those play other people's sites
        text = path.read_text()
        if path.name in PANELS_OF_THE_TOOL_EDITOR:
            text = text.replace('hx-post="{{ request.path }}"', "")
        assert not re.search("hx-(post|put|patch|delete)|formmethod", text), path
        assert all("{% csrf_token %}" in form for form in re.findall(r'(?is)method="post".*?</form>', text)), path


@pytest.mark.parametrize(
    ("first", "second", "runs"),
    [
        ({"form_key": "k"}, {"form_key": "k"}, 1),
        ({"form_key": "k"}, {"form_key": "another"}, 2),
        ({"form_key": "k"}, {"form_key": "k", "input": "Other words"}, 2),
        ({}, {}, 2),
    ],
)
def test_only_the_same_form_with_the_same_content_is_a_repeat(fleet, client, first, second, runs):
    for fields in (first, second):
        assert post(client, RUN, **fields).count("A run of a is on its way.") == 1
    assert Run.objects.count() == runs


def test_an_upload_counts_by_its_content_and_can_still_be_read():
    def fingerprint(content):
        request = RequestFactory().post("/", {"form_key": "k", "files": SimpleUploadedFile("a.md", content)})
        found = keys.fingerprint(request)
        assert request.FILES["files"].read() == content
        return found

    assert fingerprint(b"one") == fingerprint(b"one") != fingerprint(b"two")


def test_a_repeat_waits_for_the_first_and_gets_its_answer(transactional_db, fleet, client, monkeypatch):
    waiting, start_run = threading.Event(), triggers.start_run

    def slowly(*args, **kwargs):
        assert waiting.wait(20)
        return start_run(*args, **kwargs)

    def send():
        try:
            return post(same_browser(client), RUN, form_key="k")
        finally:
            connection.close()

    monkeypatch.setattr(triggers, "start_run", slowly)
    monkeypatch.setattr(middleware, "release_connection", waiting.set)
    with ThreadPoolExecutor() as pool:
        pages = [pool.submit(send) for _ in range(3)]
    assert all("A run of a is on its way." in page.result() for page in pages)
    assert Run.objects.count() == 1


def test_a_form_whose_process_died_is_not_run_again(fleet, client, monkeypatch):
    post(client, RUN, form_key="k")
    Submission.objects.update(finished=False, result="")
    monkeypatch.setattr(middleware, "WAIT_SECONDS", 0)
    assert "It has not finished, or was interrupted." in post(client, RUN, form_key="k")
    assert Run.objects.count() == 1


def test_a_refused_form_can_be_sent_again(fleet, client, monkeypatch):
    fields = {"form_key": "k", "message": "Hello"}
    with monkeypatch.context() as patch:
        patch.setattr(triggers, "MAX_QUEUE_DEPTH", 0)
        assert client.post("/fleets/crew/roles/a/chat/", fields).status_code == 429
    assert client.post("/fleets/crew/roles/a/chat/", fields).status_code == 302


def test_a_reload_shows_the_same_token_which_is_not_stored_in_the_clear(client, token_form):
    first, second = (client.post(NEW_TOKEN, token_form) for _ in range(2))
    assert (first.text, first["Cache-Control"]) == (second.text, second["Cache-Control"])
    prefix, row = ApiToken.objects.get().prefix, Submission.objects.get()
    assert prefix in second.text
    assert prefix.encode() not in urlsafe_b64decode(row.result)
    assert token_form["form_key"][0] not in row.pk


@pytest.mark.parametrize("since", ["another browser", "signed out", "switched off", "two hours"])
def test_a_result_is_not_shown_to_others_or_for_ever(client, token_form, since):
    client.post(NEW_TOKEN, token_form)
    if since == "another browser":
        client = Client()
        sign_in(client, OWNER)
    elif since == "signed out":
        client.post("/sign-out/")
    elif since == "switched off":
        User.objects.update(is_active=False)
    else:
        Submission.objects.update(created_at=clock.now() - timedelta(hours=2))
        purge_expired()
    response = client.post(NEW_TOKEN, token_form)
    assert (response.status_code, "This form was sent already" in response.text) == (409, True)
    assert ApiToken.objects.get().prefix not in response.text


def test_a_form_is_forgotten_once_its_session_must_have_ended(client, token_form):
    client.post(NEW_TOKEN, token_form)
    Submission.objects.update(created_at=clock.now() - timedelta(days=15))
    purge_expired()
    assert not Submission.objects.exists()


@pytest.mark.parametrize("got_the_first_answer", [False, True])
def test_joining_twice_signs_in(db, got_the_first_answer):
    client = Client(enforce_csrf_checks=True)
    link = sign_in_links.password_path_for(User.objects.create_user("new@example.com"))
    values = Form(client, link).values
    values |= {name: "a long enough password" for name in values if "password" in name} | {"name": "New"}
    second = client if got_the_first_answer else same_browser(client)
    assert client.post(link, values).status_code == second.post(link, values).status_code == 302
    assert second.get("/profile/").status_code == 200


@pytest.mark.parametrize("button", [{}, {"try": ""}])
def test_publishing_or_trying_twice_leads_where_once_does(crew, outside, client, button):
    role = crew.apply({"a": outside.role("a", says("Done."))}, owner=OWNER).roles.get()
    crew.run("a")
    sign_in(client, OWNER)
    url = f"/admin/fleets/role/{role.pk}/change/"
    values = Form(client, url).values | {"prompt": "New words."} | button
    assert client.post(url, values).url == client.post(url, values).url
    assert (role.versions.count(), role.trials.count()) == (2, len(button))
