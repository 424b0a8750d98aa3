import threading
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from apps.accounts.models import Team
from apps.core.db import going_first, thread_lock, write_transaction


def test_more_writers_than_pooled_connections_all_get_their_turn(transactional_db):
    writers, have_read = 30, threading.Semaphore(0)

    def read_then_write(number):
        try:
            Team.objects.count()
            have_read.release()
            with write_transaction("one fleet"):
                Team.objects.create(name=str(number))
        finally:
            connection.close()

    with ThreadPoolExecutor(writers) as pool, write_transaction("one fleet"):
        for number in range(writers):
            pool.submit(read_then_write, number)
        everyone_is_in_line = all(have_read.acquire(timeout=30) for _ in range(writers))
    assert (everyone_is_in_line, Team.objects.count()) == (True, writers)


def test_going_first_passes_all_in_line_but_the_one_at_the_front():
    order = []

    def take_a_turn(name):
        with thread_lock("a fleet"):
            order.append(name)
            time.sleep(0.01)

    threads = [threading.Thread(target=take_a_turn, args=["in line"]) for _ in range(20)]
    threads.append(threading.Thread(target=going_first()(take_a_turn), args=["first"]))
    with thread_lock("a fleet"):
        for thread in threads:
            thread.start()
        time.sleep(0.1)
    for thread in threads:
        thread.join()
    assert order.index("first") < 10
