"""Stored values across separate processes, a rotation and a restore."""

import gzip

import pytest

from tests.support.outside import calls, says, tool
from tests.support.services import Redis

KEY, SECRET = "sk-ant-stored-by-another-process", "only-this-fleet-4711"
STORE_KEY = f"""
from apps.accounts.audit import COMMAND_LINE
from apps.connections import changes
from apps.vault.connections import Setting
changes.store({{Setting.MODEL_KEY: "{KEY}"}}, actor=COMMAND_LINE)
"""


@pytest.fixture
def redis():
    if not Redis.available():
        pytest.skip("Redis is not installed.")
    with Redis() as server:
        yield server


def test_running_processes_take_up_values_and_a_restore_needs_the_key(installation, postgres, redis, outside, tmp_path):
    product = installation(DATABASE_URL=postgres.create_database(), REDIS_URL=redis.url)
    assert product.command("migrate").returncode == 0
    product.serve("web")
    product.spawn("worker")
    product.spawn("scheduler")
    crm = {"http": {"url": outside.serve("/crm", "Fine."), "headers": {"X-Key": "${CRM}"}}}
    product.apply(
        "crew", {"a": outside.role("a", calls(tool("crm")), says("Done."), tools=["crm"])}, tools={"crm": crm}
    )
    product.finished(product.start("crew", "a"))

    product.api("PUT", "/fleets/crew/secrets/CRM", {"value": SECRET})
    assert product.command("shell", "--command", STORE_KEY).returncode == 0
    assert product.command("rekey").returncode == 0
    key = (product.home / "encryption-key").read_text().split()[0]
    (product.home / "encryption-key").write_text(key)
    run = product.finished(product.start("crew", "a", f"Is it {KEY}?"))

    assert (run["status"], run["input"]) == ("succeeded", "Is it ${ANTHROPIC_API_KEY}?")
    assert [visit.headers["X-Key"] for visit in outside.visits["/crm"]] == [SECRET]
    assert outside.requests["a"][-1].headers["Authorization"] == f"Bearer {KEY}"

    product.command("backup", file := tmp_path / "backup")
    saved = gzip.decompress(file.read_bytes()).decode() + product.log
    assert [text for text in (KEY, SECRET, key) if text in saved] == []
    restored = installation()
    assert "need the backup's encryption key: 2" in restored.command("restore", file).stdout
    assert "The model's key; The secret ${CRM} of the fleet crew." in restored.command("doctor").stdout
    restored.environment["FLEETDASH_ENCRYPTION_KEY"] = key
    assert "ok      Encryption" in restored.command("doctor").stdout
