import pytest

from apps.worker.solo import one_at_a_time


def test_work_under_way_is_not_begun_again_and_a_failure_leaves_it_free():
    began = []

    @one_at_a_time
    def work():
        began.append(True)
        work()
        raise RuntimeError

    for times in (1, 2):
        with pytest.raises(RuntimeError):
            work()
        assert len(began) == times
