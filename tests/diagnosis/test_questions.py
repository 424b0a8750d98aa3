import pytest

from apps.diagnosis.questions import match
from apps.fleets.spec import FleetSpec

ROLES = ["competitor-watchlist-scan", "competitive-briefing-writer", "slack-question-responder", "qa", "deep-scan"]
SPEC = FleetSpec.model_validate(
    {
        "fleet": "watch",
        "roles": {name: {"prompt": "Work."} for name in ROLES},
        "outcomes": {"briefing": {"role": ROLES[1]}},
    }
)


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("Why is the briefing empty?", ["briefing"]),
        ("Warum ist das Wochenbriefing leer?", ["briefing"]),
        ("なぜＢＲＩＥＦＩＮＧは空ですか", ["briefing"]),
        ("Почему briefing пустой?", ["briefing"]),
        ("where are my breifing", ["briefing"]),
        ("why did competitive-briefing-writer fail", [ROLES[1]]),
        ("why is the responder stuck?", [ROLES[2]]),
        ("What about QA?", ["qa"]),
        ("why did the watchlist scan fail", [ROLES[0]]),
        ("why did the scan fail", [ROLES[0], "deep-scan"]),
        ("Why is the sky blue in Qatar?", []),
        ("\x00 ???", []),
    ],
)
def test_a_question_is_matched_by_the_name_in_it(question, names):
    assert [choice.name for choice in match(SPEC, question)] == names
