"""Celery only wakes workers: queue state, due times and results all live in the database."""

import os
import ssl

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleetdash.settings")

_REDIS_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5}
_TLS_OPTIONS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}  # by default, kombu checks neither
_MEMORY_OPTIONS = {"polling_interval": 0.02}  # at the default, each hand-off could wait a second

# No Django fix-up: it runs the system checks at start, and closes the connection pool around tasks.
app = Celery("fleetdash", include=["apps.worker.tasks"], fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else _MEMORY_OPTIONS,
    broker_use_ssl=_TLS_OPTIONS if settings.REDIS_URL.lower().startswith("rediss:") else None,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="fleetdash",
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,  # a task that finds no free thread returns at once, so messages never pile up
    worker_cancel_long_running_tasks_on_connection_loss=False,
)
app.set_default()  # or the pool's threads would each fall back to an unconfigured app
