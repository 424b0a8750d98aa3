"""Real processes under real faults. `make chaos` runs it, with RUNS, FAULTS and SEED."""

import json
import os
import random
import re
import time
from collections import Counter, defaultdict

import pytest

from tests.chaos import workload
from tests.chaos.cluster import Cluster
from tests.support.product import eventually
from tests.support.services import Postgres, Redis

RUNS = int(os.environ.get("CHAOS_RUNS", 40))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 8))
SEED = int(os.environ.get("CHAOS_SEED", 1))
IN_THE_FLEET = "fleet_id = (SELECT id FROM fleets_fleet WHERE slug = 'chaos')"  # the frozen Redis brings another
REAL = "replay_id IS NULL"

pytestmark = [
    pytest.mark.skipif(not (Postgres.available() and Redis.available()), reason="needs PostgreSQL and Redis installed"),
    pytest.mark.timeout(300 + 30 * FAULTS + RUNS),
]


@pytest.fixture
def cluster(tmp_path, outside):
    with Postgres() as database, Redis() as broker:
        cluster = Cluster(tmp_path, outside, database, broker, random.Random(SEED))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.product.close()


def test_nothing_is_lost_or_repeated(cluster, outside):
    workload.define(cluster.product, outside)
    users, began = workload.Users(cluster.product), time.monotonic()
    users.start()
    try:
        faults = hurt(cluster)
        eventually(lambda: len(set(users.replays.values())) == 2, "a replay of each kind", 180)
        users.enough.set()
        eventually(
            lambda: not cluster.count("runs_run WHERE ended_at IS NULL OR NOT followed_up"), "the queue to drain", 180
        )
    finally:
        users.done.set()
        users.join()
    assert users.surprises == []
    assert all(process.poll() is None for process in cluster.workers + cluster.schedulers), cluster.product.log[-4000:]

    check_no_run_is_lost(cluster, users)
    check_no_step_is_repeated(cluster, outside)
    check_each_hand_off_is_delivered_once(cluster)
    joins = check_each_item_and_each_join_ran_once(cluster)
    replayed = check_each_replay_kept_to_its_record(cluster, users)
    peak = check_the_limits_held(cluster)
    assert cluster.count("runs_run r JOIN fleets_role o ON o.id = role_id WHERE name = 'clock'") == cluster.count(
        "engine_tick WHERE result = 'fired'"
    )
    runs = cluster.query("SELECT status, crashes FROM runs_run")
    repeats = cluster.count("approvals_approval WHERE kind = 'repeat'")
    print(
        f"\n{len(runs)} runs in {time.monotonic() - began:.0f} s: {dict(Counter(run['status'] for run in runs))}"
        f"\n{faults.total()} faults: {dict(faults)}; {joins} joins"
        f"\n{len(users.replays)} replays, {sum(users.replays.values())} of them changed, with {replayed} of the runs"
        f"\n{sum(run['crashes'] for run in runs)} takeovers, {repeats} interrupted calls put to a person, peak {peak}"
    )


def hurt(cluster):
    """Every kind of fault in turn, in a shuffled order, spread over the work."""
    done, bag = Counter(), []
    for number in range(1, FAULTS + 1):
        eventually(lambda n=number: cluster.count("runs_run") >= RUNS * n / FAULTS, "the work to get on", 180)
        bag = bag or cluster.dice.sample(cluster.faults, len(cluster.faults))
        fault = bag.pop()
        time.sleep(cluster.dice.random())
        fault()
        done[fault.__name__] += 1
    return done


def check_no_run_is_lost(cluster, users):
    runs = cluster.query(
        "SELECT id::text, status, fault, crashes, parent_id FROM runs_run"
        f" WHERE trigger != 'cron' AND {IN_THE_FLEET} AND {REAL}"
    )
    assert {run_id for _, run_id in users.jobs} <= {run["id"] for run in runs}
    # The only other way to end is the documented one: a run whose worker died three times, and its sub-agents.
    given_up = [run for run in runs if run["status"] != "succeeded"]
    assert all(run["crashes"] == 3 or (run["status"] == "cancelled" and run["parent_id"]) for run in given_up), given_up
    assert users.expected_runs - 4 * len(given_up) <= len(runs) <= users.expected_runs
    assert (
        cluster.count("traces_span s JOIN runs_run r ON r.id = run_id WHERE s.status = 'running' AND trigger != 'cron'")
        == 0
    )


def check_no_step_is_repeated(cluster, outside):
    stamps = defaultdict(set)
    for role, requests in outside.requests.items():
        for request in requests if role in workload.ROLES_WITH_JOBS else []:
            job = re.search(r"job-\d+(-\w)?", request.text)[0]
            for turn, message in enumerate(request.messages[1::2]):
                stamps[role, job, turn].add(message["content"][0]["text"])
    assert [step for step, versions in stamps.items() if len(versions) > 1] == []
    assert cluster.count("budgets_spend") == cluster.count("runs_step WHERE kind = 'reply' AND copied_from IS NULL")

    payments = Counter(visit.json["job"] for visit in outside.visits["/pay"])
    assert set(payments.values()) == {1}
    assert {visit.json["amount"] for visit in outside.visits["/pay"]} == {5, 900}  # and no replay's
    confirmed = cluster.query(
        "SELECT input, item FROM runs_toolcall c JOIN runs_run r ON r.id = run_id"
        f" WHERE name = 'pay' AND state = 'ok' AND {REAL}"
    )
    assert {row["item"] or row["input"] for row in confirmed} <= payments.keys()
    assert (
        cluster.count("runs_toolcall WHERE state = 'error' AND fault NOT IN ('not_approved', 'sub_agent_failed', '')")
        == 0
    )


def check_each_hand_off_is_delivered_once(cluster):
    consumers = cluster.query(
        "SELECT p.status, (SELECT count(*) FROM handoffs_handoff_consumer_runs c"
        " JOIN handoffs_handoff h ON h.id = c.handoff_id WHERE h.producer_run_id = p.id) AS started"
        f" FROM runs_run p JOIN fleets_role o ON o.id = p.role_id WHERE o.name = 'producer' AND {REAL}"
    )
    assert all(row["started"] == (row["status"] == "succeeded") for row in consumers)


def check_each_item_and_each_join_ran_once(cluster):
    chains = defaultdict(lambda: defaultdict(list))
    for run in cluster.query(
        "SELECT trace_id, name, status, input, item FROM runs_run r JOIN fleets_role o ON o.id = role_id"
        f" WHERE name IN ('splitter', 'branch', 'joiner') AND {REAL} ORDER BY branch"
    ):
        chains[run["trace_id"]][run["name"]].append(run)
    split = [chain for chain in chains.values() if chain["splitter"][0]["status"] == "succeeded"]
    for chain in split:
        [splitter], [joiner], branches = chain["splitter"], chain["joiner"], chain["branch"]
        assert [run["item"] for run in branches] == [f"{splitter['input']}-{part}" for part in workload.PARTS[:-1]]
        done, given = [run["item"] for run in branches if run["status"] == "succeeded"], json.loads(joiner["input"])
        assert [payload["part"] for payload in given["handoffs"]["paid"]] == done
        assert len(given["missing"]) == len(branches) - len(done)
    assert split
    return len(split)


def check_each_replay_kept_to_its_record(cluster, users):
    """One without a change gives its chain's answers again, unless a run of either lost three workers."""
    by_trace = defaultdict(list)
    for run in cluster.query(
        "SELECT trace_id, name, status, output, crashes FROM runs_run r JOIN fleets_role o ON o.id = role_id"
        " ORDER BY name, output"
    ):
        by_trace[run.pop("trace_id")].append(run)
    traces = cluster.query(
        "SELECT DISTINCT p.id::text, r.trace_id, o.trace_id AS original FROM runs_replay p"
        " JOIN runs_run r ON r.replay_id = p.id JOIN runs_run o ON o.id = p.original_id"
    )
    assert users.replays.keys() <= {row["id"] for row in traces}
    for row in traces:
        replayed, original = by_trace[row["trace_id"]], by_trace[row["original"]]
        if any(run["crashes"] == 3 for run in replayed + original):
            continue
        if users.replays.get(row["id"]) is False:
            assert answers(replayed) == answers(original), row
    return cluster.count(f"runs_run WHERE NOT {REAL}")


def answers(runs):
    return [(run["name"], run["status"], run["output"]) for run in runs]


def check_the_limits_held(cluster):
    [peak] = cluster.query(f"SELECT max(in_fleet) AS fleet, max(in_role) AS role FROM chaos_peak WHERE {IN_THE_FLEET}")
    assert peak == {"fleet": workload.FLEET_LIMIT, "role": workload.ROLE_LIMIT}
    return peak
