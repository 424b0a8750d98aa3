import threading

from apps.background import calls


def test_calls_one_after_another_share_a_few_threads():
    threads = {calls.start(threading.current_thread).result() for _ in range(100)}
    assert len(threads) < 50


def test_a_thread_ends_when_no_call_comes_and_no_call_is_lost_to_that(monkeypatch):
    monkeypatch.setattr(calls, "IDLE_SECONDS", 0)
    threads = [calls.start(threading.current_thread).result(30) for _ in range(200)]
    for thread in threads:
        thread.join(30)
    assert not any(thread.is_alive() for thread in threads)


def test_a_call_that_hangs_holds_up_no_other():
    release = threading.Event()
    hanging = [calls.start(release.wait) for _ in range(3)]
    assert calls.start(lambda: 2).result(30) == 2
    release.set()
    assert [call.result(30) for call in hanging] == [True] * 3
