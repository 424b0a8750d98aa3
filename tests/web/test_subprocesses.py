import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.web import subprocesses
from tests.support.reading import fetch_page, reason


def test_a_child_is_kept_and_replaced_once_it_has_died():
    first = subprocesses.call(os.getpid, seconds=20)
    assert subprocesses.call(os.getpid, seconds=20) == first != os.getpid()
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert subprocesses.call(os.getpid, seconds=20) != first


def test_a_child_that_overruns_is_stopped():
    child = subprocesses.call(os.getpid, seconds=20)
    with pytest.raises(subprocesses.OutOfTime):
        subprocesses.call(time.sleep, 600, seconds=0.1)
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_child_cannot_take_100_mb():
    with pytest.raises(subprocesses.OutOfMemory):
        subprocesses.call(bytearray, 85 * 1024 * 1024, seconds=20)


def test_a_child_is_not_given_the_secrets(monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_CRM", "hunter22")
    assert subprocesses.call_once(os.getenv, "FLEETDASH_SECRET_CRM", seconds=20) is None


def test_a_page_that_is_stopped_harms_no_other(site):
    bomb = site.serve("/bomb", "".join(f"<p><font size={n}>x</p>" for n in range(3000)))
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(reason, bomb)
        texts = list(pool.map(lambda n: fetch_page(site.serve(f"/{n}", f"<p>Page {n}")).text, range(3)))
    assert (stopped.result(), texts) == ("too complex to read", ["Page 0", "Page 1", "Page 2"])


def test_a_large_ordinary_page_fits(site):
    row = '<div class="row"><h3><a href="/item/%d">Item</a></h3><p class="text">Costs 49 € with ten seats.</p></div>'
    page = fetch_page(site.serve("/", "".join(row % n for n in range(10_000))))
    assert len(page.lines) == 20_000
