import pytest

from apps.background.threads import at_most


def test_work_under_way_is_not_begun_again_and_a_failure_leaves_it_free():
    began = []

    @at_most(threads=1)
    def work():
        began.append(True)
        work()
        raise RuntimeError

    for times in (1, 2):
        with pytest.raises(RuntimeError):
            work()
        assert len(began) == times
