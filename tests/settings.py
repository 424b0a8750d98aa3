"""The real settings, kept away from the data, keys and services of whoever runs the tests."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(50_000)  # with the default of 700, collecting takes a seventh of the time

_home = tempfile.mkdtemp(prefix="fleetdash-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in [
    name for name in os.environ if name.startswith(("ANTHROPIC_", "FLEETDASH_", "SLACK_", "OTEL_", "EMAIL_"))
]:
    del os.environ[_name]
os.environ |= {
    "FLEETDASH_HOME": _home,
    "FLEETDASH_PRIVATE_HOSTS": "127.0.0.1",
    "DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "REDIS_URL": "",
    "SLACK_API_URL": "http://127.0.0.1:1/",  # no test can reach the real one by forgetting to set it
    "NO_PROXY": "127.0.0.1,localhost",
}

from fleetdash.settings import *  # noqa: E402, F403
from fleetdash.settings import DATABASE_URL, DATABASES  # noqa: E402

# A file and not SQLite's in-memory database, so that threads lock and wait as they do in the product.
DATABASES["default"]["TEST"] = {"NAME": f"test_fleetdash_{os.getpid()}" if DATABASE_URL else f"{_home}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test's client would first list every static file
if not DATABASE_URL:
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 4000  # one connection runs every query of the product
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # it need not outlive a power cut
