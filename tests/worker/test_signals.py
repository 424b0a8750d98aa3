import signal
import threading

from apps.worker import components


def test_a_signal_that_comes_while_the_event_is_locked_still_stops_the_process(monkeypatch):
    handlers = {}
    monkeypatch.setattr(components, "shutdown", threading.Event())
    with monkeypatch.context() as patch:
        patch.setattr(signal, "signal", handlers.__setitem__)
        components.shut_down_on_signals()

    with components.shutdown._cond:  # as it is inside `wait`, or inside the handler of an earlier signal
        handlers[signal.SIGTERM](signal.SIGTERM, None)

    assert components.shutdown.wait(30)
