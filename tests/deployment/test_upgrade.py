"""Data that the release wrote opens whole, and its unfinished work goes on. `released/record.py` says what is in it.

Each installation is started once and goes through the tests in their order: first those that only look, then those
that act. To check something more, add a test that takes `upgraded`, or a page to `PAGES`.
"""

import gzip
import json
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from tests.deployment.ledger import assert_totals_match_the_ledger
from tests.deployment.released.world import OUTSIDE_TRACE, TOKEN, World, sign_in, spend
from tests.support.product import Product, eventually

RELEASED = Path(__file__).parent / "released"
NEWS = "/fleets/news"
DOWNTIME = timedelta(minutes=10)  # the interrupted run's lease is over by then, and its timeout is not

# Each with something that it must show. {a name} is the id of that run.
PAGES = {
    f"{NEWS}/": "briefing",
    f"{NEWS}/runs/?q=okapi": "{first briefing}",
    f"{NEWS}/traces/?q=quokka": OUTSIDE_TRACE,
    f"{NEWS}/traces/{OUTSIDE_TRACE}/": "lookup",
    f"{NEWS}/queue/": "{queued briefing}",
    f"{NEWS}/approvals/": "Large.",
    f"{NEWS}/handoffs/": "findings",
    f"{NEWS}/memory/entries/watch/acme": "Grüße",
    f"{NEWS}/knowledge/": "help.md",
    f"{NEWS}/knowledge/?q=day": "Within 14",
    f"{NEWS}/knowledge/?q=Refunden": "Within 14",
    f"{NEWS}/conversations/": "branch",
    f"{NEWS}/deliveries/": "news: briefing",
    f"{NEWS}/outcomes/briefing/": "{retry}",
    f"{NEWS}/roles/writer/": "grounded",
    f"{NEWS}/spend/": "checker",
    "/alerts/": "A run of pay",
    "/runs/{first scan}/": "checker",
    "/runs/{trial}/": "Trial",
    "/runs/{failed briefing}/why/": "invalid_request_error",
}


class Upgraded(Product):
    def __init__(self, home, world, *, written_on, database_url):
        super().__init__(home, world.url, DATABASE_URL=database_url, FLEETDASH_PRIVATE_HOSTS="127.0.0.1")
        self.world, self.folder = world, RELEASED / written_on
        self.release = json.loads(self.unpacked("api.json.gz"))
        self.ids = self.release["runs"]
        header = json.loads(self.unpacked("backup.gz").splitlines()[1])
        self.set_clock(datetime.fromisoformat(header["made_at"]) + DOWNTIME)  # so that the data never ages
        self.use_token(TOKEN)

    def unpacked(self, name):
        return gzip.decompress((self.folder / name).read_bytes())

    def load_database(self):
        if url := self.environment["DATABASE_URL"]:
            with psycopg.connect(url) as database:
                database.execute(self.unpacked("database.gz"))
        else:
            (self.home / "db.sqlite3").write_bytes(self.unpacked("database.gz"))

    def approve(self, name):
        pending = self.api("GET", f"{NEWS}/approvals?status=pending")["items"]
        [approval] = [approval for approval in pending if approval["run_id"] == self.ids[name]]
        self.api("POST", f"/approvals/{approval['id']}", {"decision": "approve"})

    def run(self, name):
        return self.api("GET", f"/runs/{self.ids[name]}")


@pytest.fixture(
    scope="module",
    params=[
        ("database", "sqlite", "sqlite"),
        ("database", "postgresql", "postgresql"),
        ("backup", "sqlite", "postgresql"),
        ("backup", "postgresql", "sqlite"),
    ],
    ids=lambda case: "{}-from-{}-on-{}".format(*case),
)
def upgraded(request, tmp_path_factory):
    source, written_on, opened_on = request.param
    url = request.getfixturevalue("postgres").create_database() if opened_on == "postgresql" else ""
    home = tmp_path_factory.mktemp("upgraded")
    with closing(World()) as world, closing(Upgraded(home, world, written_on=written_on, database_url=url)) as product:
        if source == "database":
            product.load_database()
            done = product.command("migrate")
        else:
            done = product.command("restore", product.folder / "backup.gz")
        assert done.returncode == 0, done.stderr
        assert_totals_match_the_ledger(product)  # before any run adds to them
        product.serve()
        sign_in(product)
        yield product
        assert (world.broken_rules, "Traceback" in product.log) == ([], False), product.log


def differences(before, after, path=""):
    """Where `after` lacks or alters something. It may have more fields."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from differences(value, after.get(key, "(missing)"), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif before != after:
        yield f"{path}: {before!r:.200} became {after!r:.200}"


def findings(diagnosis):
    """Its wording may improve, and lesser causes may join the first."""
    return diagnosis["verdict"], [(cause["code"], cause["role"]) for cause in diagnosis["causes"][:1]]


def summed(lines):
    """The release had one line where there is now one for each purpose."""
    sums = Counter()
    for line in lines:
        for column in line.keys() - {"day", "role", "model", "source", "purpose"}:
            sums[line["day"], line["role"], line["model"], line["source"], column] += Decimal(line[column])
    return sums


def test_the_api_answers_as_the_release_did(upgraded):
    changed = []
    for path, before in upgraded.release["answers"].items():
        after = upgraded.api("GET", path)
        if path.endswith("/why"):
            before, after = findings(before), findings(after)
        changed += differences(before, after, path)
    assert changed == []


def test_the_spend_is_the_same(upgraded):
    assert {line["source"] for line in upgraded.release["spend"]} == {"own", "ingested"}
    now = spend(upgraded)
    assert summed(now) == summed(upgraded.release["spend"])
    assert {line["role"] for line in now if line["purpose"] == "trial"} == {"scan", "checker", "writer"}


def test_trials_stay_trials(upgraded):
    runs = upgraded.api("GET", f"{NEWS}/runs?limit=1000")["items"]
    assert {run["role"] for run in runs if run["trial"]} == {"scan", "checker", "writer"}
    assert [upgraded.run(name)["trial"] for name in ("trial", "first scan", "retry")] == [True, False, False]


@pytest.mark.parametrize(
    ("consumer", "producer"),
    [("first briefing", "first scan"), ("failed briefing", "second scan"), ("retry", "second scan")],
)
def test_a_consumer_still_comes_from_its_producer(upgraded, consumer, producer):
    steps = upgraded.api("GET", f"/runs/{upgraded.ids[consumer]}/why")["steps"]
    assert upgraded.ids[producer] in [run_id for step in steps for run_id in step["run_ids"]]


@pytest.mark.parametrize(("path", "shown"), PAGES.items())
def test_a_page_shows_the_old_data(upgraded, path, shown):
    page = upgraded.http.get(path.format_map(upgraded.ids), follow_redirects=True)
    assert page.status_code == 200
    assert shown.format_map(upgraded.ids) in page.text


def test_the_fleet_file_that_the_release_exported_changes_nothing(upgraded):
    applied = upgraded.http.put(f"/api/v1{NEWS}?dry_run=true", content=upgraded.release["fleet file"])
    assert applied.json()["changes"] == []


def test_an_interrupted_sub_agent_and_its_caller_go_on(upgraded):
    assert upgraded.finished(upgraded.run("interrupted"))["output"] == "All counted."
    [request] = upgraded.world.requests["lead"]
    assert "Twelve." in str(request.results)


def test_a_delivery_that_was_refused_is_sent_again(upgraded):
    [visit] = eventually(lambda: upgraded.world.visits["/files"], "the delivery")
    assert b"Filed." in visit.body


def test_a_run_that_waits_for_approval_goes_on(upgraded):
    upgraded.approve("payment")
    assert upgraded.finished(upgraded.run("payment"))["output"] == "Paid."
    assert [visit.json for visit in upgraded.world.visits["/refund"]] == [{"amount": 900}]


def test_a_held_handoff_starts_its_consumer(upgraded):
    upgraded.approve("held draft")
    [printer] = eventually(lambda: upgraded.api("GET", f"{NEWS}/runs?role=printer")["items"], "the consumer")
    assert upgraded.finished(printer)["trace_id"] == upgraded.run("held draft")["trace_id"]
    assert "Wombats" in upgraded.world.requests["printer"][0].text


def test_a_queued_consumer_gets_its_payload_and_the_memory(upgraded):
    upgraded.api("POST", f"{NEWS}/roles/writer/resume")
    briefing = upgraded.finished(upgraded.run("queued briefing"))
    assert (briefing["status"], briefing["trace_id"]) == ("succeeded", upgraded.run("third scan")["trace_id"])
    first, second = upgraded.world.requests["writer"]
    assert ("acme" in first.text, "Grüße" in str(second.results)) == (True, True)
    eventually(lambda: upgraded.world.visits["/briefings"], "the delivery")
    assert len(upgraded.world.visits["/briefings"]) == 1  # and none of the old ones again


def test_an_old_consumer_can_be_retried(upgraded):
    upgraded.api("POST", f"{NEWS}/roles/writer/resume")
    retry = upgraded.finished(upgraded.api("POST", f"/runs/{upgraded.ids['failed briefing']}/retry"))
    assert (retry["status"], retry["input"]) == ("succeeded", upgraded.run("failed briefing")["input"])


@pytest.mark.parametrize(("conversation", "turns"), [("talk", 2), ("branch", 1)])
def test_a_conversation_remembers(upgraded, conversation, turns):
    answer = upgraded.finished(upgraded.start("news", "chat", "Again.", conversation=conversation))
    assert answer["output"] == f"Reply {turns}."
    assert "Grüße, the code word is heron." in upgraded.world.requests["chat"][-1].text


def test_a_new_run_has_the_old_baseline_and_knowledge(upgraded):
    upgraded.world.set_price(69)
    assert upgraded.finished(upgraded.start("news", "scan"))["status"] == "succeeded"
    page, knowledge = map(str, upgraded.world.requests["scan"][1].results)
    assert ("$59" in page, "$69" in page, "Within 14 days" in knowledge) == (True, True, True)
