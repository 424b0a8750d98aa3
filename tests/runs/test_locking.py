import pytest

from apps.engine import endings
from apps.runs.locking import locked_fleet, locked_run
from apps.runs.states import Ending, Status
from tests.support.crew import Crew


def test_a_run_cannot_be_ended_without_its_own_fleets_lock(crew, outside):
    crew.apply({"a": outside.role("a")})
    other = Crew("other").apply({"a": outside.role("a")})
    run, ending = crew.start("a"), Ending(Status.CANCELLED)
    with pytest.raises(AssertionError, match="locked_fleet"):
        endings.end(run, ending)
    with locked_fleet(other), pytest.raises(AssertionError, match="locked_fleet"):
        endings.end(run, ending)
    with locked_run(run) as run:
        endings.end(run, ending)
    assert crew.runs("a")[0].status == Status.CANCELLED
