import pytest
from django.urls import reverse
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from tests.support.outside import says
from tests.support.relay import relay

PAGE = "The Pro plan now costs 59 EUR a month. <script>alert(1)</script> Bolt has 412 staff, says jo@bolt.example."


@pytest.fixture
def reader(client, db):
    client.force_login(User.objects.create_superuser("reader@example.com"))
    return client


def page_of(response):
    assert response.status_code == 200
    return LexborHTMLParser(response.content.decode())


def test_each_figure_opens_its_passage(crew, outside, reader, settings):
    settings.FLEETDASH_MASK = ("email",)
    answer = "The Pro plan now costs **95 EUR** a month. Bolt has 412 staff."
    writer, url = relay(crew, outside, PAGE, answer, answer)
    for address in ("/fleets/crew/outcomes/briefing/", f"/runs/{writer.id}/"):
        page = page_of(reader.get(address, follow=True))
        wrong, right = page.css(".prose button.figure")
        assert wrong.attributes["aria-label"] == "95 EUR: no source, first written by scan"
        source = page.css_first("#" + right.attributes["popovertarget"])
        assert url in source.text()
        assert "<script>alert(1)</script> Bolt has 412 staff, says [email]" in source.css_first(".passage").text()
        assert [role.text() for role in source.css(".carriers li")] == ["scan", "writer"]
        assert "does not show that it was used rightly" in page.text()
    assert "fetch_page" in page_of(reader.get(source.css_first("a").attributes["href"], follow=True)).text()


def test_marks_leave_the_document_as_it_was(crew, outside, reader):
    answer = (
        "1. [Up 12%](https://a.example/2?b=1&c=3) and <https://b.example/4>, \\$59, `7 GB`, &#8364;\n"
        '2. "it is **very** 15 good" <b onclick="x">6</b> &#xE000;0&#xE001;fake&#xE002;\n\n'
        "| a | b |\n|---|---|\n| 1.299,00 € | 14. März |"
    )
    relay(crew, outside, PAGE, "Nothing.", answer)
    prose = page_of(reader.get("/fleets/crew/outcomes/briefing/")).css_first(".document .prose")
    assert [link.attributes["href"] for link in prose.css("a")] == [
        "https://a.example/2?b=1&c=3",
        "https://b.example/4",
    ]
    assert [button.attributes["aria-label"].partition(": ")[0] for button in prose.css("button")] == [
        *("https://a.example/2?b=1&c=3", "12%", "https://b.example/4", "$59", "7"),
        *("15", "it is **very** 15 good", "6", "0", "1.299,00 €", "14. März"),
    ]
    assert "Up 12% and https://b.example/4, $59, 7 GB, €" in prose.text()
    assert not prose.css("b, a button")
    assert len(prose.css("ol > li")) == len(prose.css("td")) == 2


def test_a_held_answer_shows_its_marks_to_whoever_decides(crew, outside, reader):
    deliver = [{"webhook": outside.serve("/team"), "approval": True}]
    crew.apply({"a": outside.role("a", says("The Pro plan now costs 95 EUR a month."), deliver=deliver)})
    approval = crew.run("a", PAGE).approvals.get()
    page = page_of(reader.get(reverse("dashboard:approval", args=["crew", approval.id])))
    assert page.css_first(".held-answer button.unsourced").text() == "95 EUR"


def test_the_box_and_the_why_page_follow_words(crew, outside, reader):
    writer, _ = relay(crew, outside, PAGE, "Bolt has 412 staff.", "No news.")
    box, question = f"/runs/{writer.id}/follow/?text=", "Why+is+Bolt+not+in+it"
    for address in (f"{box}bolt", f"{box}{question}%3F", f"/fleets/crew/why/?q={question}"):
        page = page_of(reader.get(address))
        assert "writer had it, and did not pass it on" in page.text()
        assert [mark.text() for mark in page.css(".sightings mark")] == ["Bolt", "Bolt"]
