"""Has the released commit write the data in this folder: `python -m tests.deployment.released.record`.

It needs git's history and PostgreSQL's programs. The tests need only what it leaves, for each kind of database: the
database itself, the release's backup of it, and what the release's API answered.
"""

import gzip
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import chdir, closing
from datetime import UTC, datetime
from pathlib import Path

from tests.deployment.released.world import (
    OUTSIDE_TRACE,
    OWNER,
    PASSWORD,
    TOKEN,
    World,
    otlp_export,
    sign_in,
    spend,
)
from tests.support.outside import api_error, by_turn, says
from tests.support.product import FINISHED, Product, eventually
from tests.support.services import Postgres

RELEASE = "51ad908fc5e517109516ec5afd9495da5297695f"
HERE = Path(__file__).resolve().parent
BEGAN = datetime(2026, 12, 16, 9, tzinfo=UTC)  # far from the end of a day, a week and a month
NEWS = "/fleets/news"
LISTS = ("runs", "handoffs", "memory/entries", "memory/events", "approvals", "conversations", "evals", "knowledge/faq")

# What the API does not offer. The token's text is fixed, so that no real secret is written down.
BY_SHELL = f"""
from unittest import mock
from apps.accounts.audit import COMMAND_LINE
from apps.accounts.models import User
from apps.fleets.tokens import create_token
User.objects.create_user({OWNER!r}, {PASSWORD!r})
with mock.patch("secrets.token_urlsafe", return_value={TOKEN.removeprefix("fd_")!r}):
    create_token("script", access="own", fleet=None, actor=COMMAND_LINE)
"""
TRY_A_DRAFT = """
from apps.accounts.audit import COMMAND_LINE
from apps.evals import trials
from apps.fleets.models import Role
writer = Role.objects.get(name="writer")
trials.start(writer, writer.current.spec.as_written() | {"prompt": "You play writer. Be brief."}, actor=COMMAND_LINE)
"""


def succeed(product, *arguments):
    result = product.command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def runs(product, query):
    return product.api("GET", f"{NEWS}/runs?{query}")["items"]


def scan(product):
    """Returns it and the writer's run that follows."""
    known = len(runs(product, "role=writer"))
    producer = product.finished(product.start("news", "scan"))
    eventually(lambda: len(runs(product, "role=writer")) > known, "the writer")
    return producer, runs(product, "role=writer")[0]


def finished_work(product, world):
    """Returns the runs that the tests ask for by name."""
    named = {}
    product.apply("news", **world.news)
    faq = {"files": ("help.md", b"# Refunds\nWithin 14 days.")}
    assert product.http.post(f"/api/v1{NEWS}/knowledge/faq", files=faq).is_success

    world.set_price(49)
    named["first scan"], named["first briefing"] = scan(product)
    product.finished(named["first briefing"])

    world.set_price(59)
    working, world.scripts["writer"] = world.scripts["writer"], by_turn(api_error(400, "invalid_request_error"))
    named["second scan"], named["failed briefing"] = scan(product)
    product.finished(named["failed briefing"])
    eventually(lambda: world.visits["/alerts"], "the alert")
    world.scripts["writer"] = working
    named["retry"] = product.finished(product.api("POST", f"/runs/{named['failed briefing']['id']}/retry"))

    named["trial"] = product.finished(product.start("news", "scan", trial=True))
    succeed(product, "shell", "--command", TRY_A_DRAFT)
    for text in ("Grüße, the code word is heron.", "Thanks."):
        named["chat"] = product.finished(product.start("news", "chat", text, conversation="talk"))
    product.api("POST", f"{NEWS}/conversations/talk/fork", {"name": "branch", "turn": 1})

    token = product.api("POST", f"{NEWS}/tokens", {"name": "collector", "access": "ingest"})["token"]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    assert product.http.post("/v1/traces", content=otlp_export(BEGAN), headers=headers).is_success
    eventually(lambda: all(run["status"] in FINISHED for run in runs(product, "limit=1000")), "the trials")
    eventually(lambda: len(world.visits["/briefings"]) == 2, "the deliveries")
    return named


def unfinished_work(product, world, held):
    named = {"payment": product.start("news", "pay")}
    eventually(lambda: product.fresh(named["payment"])["status"] == "waiting", "the payment to wait")
    named["held draft"] = product.finished(product.start("news", "author"))
    eventually(lambda: len(world.visits["/alerts"]) == 3, "the alerts about both")
    product.api("POST", f"{NEWS}/roles/writer/pause")
    named["third scan"], named["queued briefing"] = scan(product)

    product.apply("shop", **world.shop)
    world.serve("/files", status=503)
    named["undelivered"] = product.finished(product.start("shop", "clerk"))
    eventually(lambda: world.visits["/files"], "the first attempt")
    world.scripts["counter"] = by_turn(says("Twelve.", hold=held))
    named["interrupted"] = product.start("shop", "lead")
    eventually(lambda: world.requests["counter"], "the sub-agent's request")
    return named


def paths(product):
    """Everything that the API tells of the fleet `news`."""
    yield from (f"{NEWS}/{name}?limit=1000" for name in LISTS)
    for entry in product.api("GET", f"{NEWS}/memory/entries")["items"]:
        yield f"{NEWS}/memory/entries/{entry['key']}"
    ended = [run for run in runs(product, "limit=1000") if run["status"] in FINISHED]
    for run in ended:
        yield from (f"/runs/{run['id']}/spans?limit=1000", f"/runs/{run['id']}/why")
    for trace in sorted({run["trace_id"] for run in ended} | {OUTSIDE_TRACE}):
        yield f"{NEWS}/traces/{trace}"
    yield f"{NEWS}/traces/{OUTSIDE_TRACE}/spans"


def contents(product):
    """SQLite's file, or PostgreSQL's dump."""
    if not (url := product.environment["DATABASE_URL"]):
        with closing(sqlite3.connect(product.home / "db.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(product.home / "copy")])
        return (product.home / "copy").read_bytes()
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", url])
    # Only psql, or only newer servers, know these lines.
    return re.sub(rb"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n", b"", dump)


def record(kind, source, database_url):
    (home := source / kind).mkdir()
    held = threading.Event()
    environment = {"DJANGO_SECRET_KEY": PASSWORD, "FLEETDASH_PRIVATE_HOSTS": "127.0.0.1", "PYTHONPATH": str(source)}
    with closing(World()) as world, closing(Product(home, world.url, DATABASE_URL=database_url, **environment)) as old:
        old.set_clock(BEGAN)
        succeed(old, "migrate")
        assert str(source) in succeed(old, "shell", "--command", f"{BY_SHELL}\nimport apps; print(apps.__file__)")
        old.use_token(TOKEN)
        server = old.serve()
        named = finished_work(old, world) | unfinished_work(old, world, held)
        settled = "from apps.evals.models import Grade; print(Grade.objects.filter(status='pending').exists())"
        eventually(lambda: "False" in succeed(old, "shell", "--command", settled), "the judge")
        sign_in(old)
        said = {
            "runs": {name: run["id"] for name, run in named.items()},
            "answers": {path: old.api("GET", path) for path in paths(old)},
            "spend": spend(old),
            "fleet file": old.http.get(f"/api/v1{NEWS}").text,
        }
        server.kill()
        server.wait()
        held.set()
        succeed(old, "backup", home / "backup")
        files = {
            "database.gz": contents(old),
            "backup.gz": gzip.decompress((home / "backup").read_bytes()),
            "api.json.gz": json.dumps(said, indent=1).encode(),
        }
    (HERE / kind).mkdir(exist_ok=True)
    for name, content in files.items():
        for private in (tempfile.gettempdir() + os.sep, sys.prefix, str(HERE), f"{socket.gethostname()}:"):
            assert private.encode() not in content, f"{name} holds {private}"
        (HERE / kind / name).write_bytes(gzip.compress(content, mtime=0))


def main():
    with tempfile.TemporaryDirectory() as source, Postgres() as postgres:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parents[2])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        with chdir(source):  # Python looks there first
            record("sqlite", Path(source), "")
            record("postgresql", Path(source), postgres.create_database())


if __name__ == "__main__":
    main()
