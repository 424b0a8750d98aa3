import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.services import Postgres, Redis


@pytest.mark.skipif(not Postgres.available(), reason="PostgreSQL is not installed")
def test_postgres_keeps_its_data_across_a_restart():
    with Postgres() as server:
        url = server.create_database()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE notes AS SELECT 'Größe' AS note")
        server.stop()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url)
        server.start()
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT note, length(note) FROM notes").fetchall() == [("Größe", 5)]
    assert not server.folder.exists()


@pytest.mark.skipif(not Redis.available(), reason="Redis is not installed")
def test_redis_comes_back_empty():
    with Redis() as server:
        with redis.Redis.from_url(server.url) as client:
            client.set("key", 1)
        server.restart()
        with redis.Redis.from_url(server.url) as client:
            assert client.get("key") is None


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_skip_fails_only_in_ci(tmp_path, ci, summary):
    (tmp_path / "test_one.py").write_text("import pytest\ndef test(): pytest.skip('no browser')")
    (tmp_path / "test_module.py").write_text("import pytest\npytest.skip('no Redis', allow_module_level=True)")
    env = os.environ | {"CI": ci, "PYTHONPATH": str(Path(__file__).parents[2]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.no_skips", "--continue-on-collection-errors"]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert summary in result.stdout
    assert result.returncode == bool(ci)
