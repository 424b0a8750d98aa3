import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from apps.accounts.models import Team
from apps.core.db import write_transaction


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
