import pytest

from apps.diagnosis.explain import answer, explain_outcome
from tests.support.outside import Raw, calls, says, tool
from tests.support.relay import NOTES, relay

PAGE = "The Pro plan now costs 59 EUR a month. Bolt moves to Leipzig. Diese Woche: ein Umzug. Acme has 412 staff."
SUMMARY = "The Pro plan now costs 95 EUR a month. Bolt moves to Leipzig. Acme has 412 staff."
BRIEFING = "The Pro plan now costs 95 EUR a month. Acme has 412 staff."


def test_a_question_about_words_is_answered_from_the_chain(crew, outside):
    _, url = relay(crew, outside, PAGE, SUMMARY, BRIEFING)
    lost = "“Bolt” is not in the answer: writer had it, and did not pass it on"
    expected = {
        "Why is Bolt not in it?": lost,
        "Warum fehlt Bolt im Briefing?": lost,
        "Pourquoi Bolt manque-t-il ?": lost,
        "Warum fehlt der Umzug?": "“Umzug” is not in the answer: scan had it",
        "why is „moves to leipzig“ missing": "“moves to leipzig” is not in the answer: writer had it",
        "Where does 95 EUR come from?": f"“95 EUR” has no source: scan first wrote it, where {url} says 59 EUR.",
        "Woher kommen die 95 €?": "“95 EUR” has no source: scan first wrote it",
        "Where is 412 in the briefing from?": f"“412” comes from {url}, which scan read.",
        "What became of 59 EUR?": "“59 EUR” is not in the answer: scan had it",
        "Where does 77 EUR come from?": "No role of this chain was given “77 EUR”",
        "Why is Acme in the briefing?": f"“Acme” is in the answer. scan had it first, from {url}.",
    }
    said = {question: answer(crew.fleet, question).summary[: len(start)] for question, start in expected.items()}
    assert said == expected


def test_a_question_that_names_only_an_outcome_is_about_the_outcome(crew, outside):
    relay(crew, outside, PAGE, SUMMARY, BRIEFING)
    plain = explain_outcome(crew.fleet, "briefing").summary
    for question in ("Warum ist das Briefing diese Woche leer?", 'Why is the "briefing" late on Monday, 14 March?'):
        assert answer(crew.fleet, question).summary == plain
    assert answer(crew.fleet, "Why is the sky blue in Qatar?").choices


@pytest.mark.parametrize(
    ("name", "reason"),
    [("bolt", "nothing had changed there"), ("corvid", "and that failed"), ("dune", "but nothing that was read")],
)
def test_a_source_that_is_missing_may_be_unchanged_down_or_unread(crew, outside, name, reason):
    bolt = outside.serve("/bolt", "Prices.", content_type="text/plain")
    corvid, dune = outside.serve("/corvid", lambda _: Raw("Down", 403, "text/plain")), outside.serve("/dune")
    watch = calls(tool("watch_page", url=bolt), tool("watch_page", url=corvid))
    script = watch, calls(tool("handoff_notes", items=[])), says("Done.")
    scan = outside.role("scan", *script, tools=["watch_page"], sources=[bolt, corvid, dune])
    roles = {"scan": scan, "writer": outside.role("writer", says("No news."))}
    crew.apply(roles, handoffs=[NOTES], outcomes={"briefing": {"role": "writer"}})
    crew.run("scan")
    crew.run("scan")
    assert reason in answer(crew.fleet, f"why is {name} not in it").inquiry.headline
