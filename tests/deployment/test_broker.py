"""A real Redis, with TLS or frozen."""

import subprocess
import sys

import pytest
import redis
from celery import Celery

from apps.background import tasks
from tests.support.product import MANAGE, eventually
from tests.support.services import Redis, RedisWithTls

pytestmark = pytest.mark.skipif(not Redis.available(), reason="Redis is not installed.")

ENQUEUE_AND_EXIT = """
import django
django.setup()
from apps.background import tasks
tasks.FLUSH_SECONDS = 60
tasks.enqueue("a task", 1)
"""

app = Celery(set_as_current=False, fixups=[])


def queued(server):
    with redis.Redis.from_url(server.url) as client:
        return client.llen("fleetdash")


@pytest.mark.parametrize(
    ("url", "system_trusts_it", "complaint"),
    [
        ("rediss://127.0.0.1:{port}/0", False, "certificate verify failed"),
        ("rediss://localhost:{port}/0", True, "Hostname mismatch"),
        ("rediss://127.0.0.1:{port}/0", True, ""),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={path}", False, ""),
        ("rediss://localhost:{port}/0?ssl_ca_certs={path}", False, "Hostname mismatch"),
    ],
)
def test_rediss_verifies_the_certificate_and_its_name(installation, url, system_trusts_it, complaint):
    with RedisWithTls() as server:
        path = str(server.certificate.path)
        environment = installation(REDIS_URL=url.format(port=server.tls_port, path=path)).environment
        if system_trusts_it:
            environment["SSL_CERT_FILE"] = path
        command = [sys.executable, "-c", ENQUEUE_AND_EXIT]
        done = subprocess.run(command, env=environment, cwd=MANAGE.parent, capture_output=True, text=True, check=True)
        assert complaint in done.stderr
        assert queued(server) == (0 if complaint else 1)


def test_nothing_waits_for_a_frozen_redis_and_repeated_messages_do_not_pile_up(settings, monkeypatch, transactional_db):
    monkeypatch.setattr(tasks, "publisher", tasks.Publisher())
    monkeypatch.setattr(tasks, "import_string", lambda _: app)
    with Redis() as server:
        settings.REDIS_URL = server.url
        app.conf.update(broker_url=server.url, task_default_queue="fleetdash")  # with no timeout, a wait is for ever
        with server.frozen():
            for _ in range(100):
                tasks.enqueue("a task", 1)
        eventually(lambda: queued(server))
        tasks.publisher.flush()
        assert queued(server) <= 2
        app.close()
