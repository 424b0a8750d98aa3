import pytest

from apps.core.errors import Invalid
from apps.provenance.following import follow
from apps.retention import chains
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from tests.support.relay import relay

PAGE = "Acme now asks 1.299,00 €. Bolt moves to Leipzig. Corvid has closed. Bolton is quiet."


@pytest.fixture
def writer(crew, outside):
    return relay(crew, outside, PAGE, "Acme asks EUR 1299. Bolt moves to Leipzig.", "Acme asks €1,299.")[0]


def course(run, text):
    followed = follow(run, text)
    return [step.run.role.name for step in followed.steps], followed.in_answer, followed.lost_in


def test_words_are_followed_to_the_answer_or_to_the_role_that_lost_them(crew, writer):
    for run in (writer, crew.runs("scan")[0]):
        assert course(run, "1299 Euro") == (["scan", "writer"], True, None)
        assert course(run, "moves to LEIPZIG") == (["scan", "writer"], False, "writer")
        assert course(run, "Corvid") == (["scan"], False, "scan")
        assert course(run, "Bolto") == ([], False, None)


def test_no_role_is_blamed_once_the_chain_has_expired(crew, writer):
    with locked_fleet(crew.fleet) as fleet:
        chains.expire_payloads(fleet, [writer.trace_id])
    followed = follow(Run.objects.get(id=writer.id), "Bolt").as_json()
    assert (followed["lost_in"], followed["complete"]) == (None, False)


def test_there_must_be_words(writer):
    for text in ("", " ?! ", "a" * 301):
        with pytest.raises(Invalid, match="at most 300"):
            follow(writer, text)
