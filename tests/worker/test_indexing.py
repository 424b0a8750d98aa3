import pytest

from apps.background import tasks
from apps.engine import presence
from apps.traces.models import SearchBacklog, SpanWords
from apps.worker import indexing


@pytest.fixture
def look(crew, outside, monkeypatch):
    """One turn of the job, with a worker that answers at once. Says how many spans are indexed."""
    crew.apply({"a": outside.role("a")})
    presence.report("worker", "worker")
    monkeypatch.setattr(tasks, "enqueue", lambda task, _: task == indexing.INDEX_TASK and indexing.catch_up())
    debouncer = indexing.Debouncer()
    return lambda: debouncer() or SpanWords.objects.count()


def test_indexing_waits_until_spans_stop_arriving(look, crew):
    for _ in range(2):
        crew.start("a")
        assert look() == 0
    assert (look(), SearchBacklog.objects.count()) == (2, 0)


def test_it_does_not_wait_for_ever(look, crew, monkeypatch):
    monkeypatch.setattr(indexing, "LONGEST_DELAY_SECONDS", 0)
    crew.start("a")
    assert look() == 1
